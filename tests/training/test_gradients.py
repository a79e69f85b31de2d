"""Loss scaling for fp16."""

import torch

from metaqa.modeling.hardware import Hardware
from metaqa.training.gradients import GradientAccumulator
from tests import toy


def test_a_backward_pass_that_overflows_is_repeated_and_leaves_the_true_gradient():
    weight, tiny = torch.ones(2, requires_grad=True), torch.ones(1, requires_grad=True)
    accumulator = GradientAccumulator(Hardware(toy.CPU.device, "fp16"), micro_batch_size=2)

    def loss(batch):  # scaled by 2 ** 16, the first overflows; unscaled, the second rounds to 0
        value = 100 * weight.half().float().sum() + 1e-8 * tiny.half().float()
        return value.expand(len(batch))

    accumulator.backward(loss, toy.windows(count=4), 4)
    assert weight.grad.tolist() == [100, 100] and accumulator.scale < 2**16
    torch.testing.assert_close(tiny.grad, torch.tensor([1e-8]), rtol=0.01, atol=0)
