import math

import pytest
import torch

from metaqa.modeling.model import MASKED
from metaqa.training import losses


def peaked(*positions):
    return 20 * torch.nn.functional.one_hot(torch.tensor(positions), 12).float()


def test_the_length_penalty_and_its_gradient_equal_the_double_sum():
    torch.manual_seed(0)
    logits = torch.randn(2, 4, 9, dtype=torch.float64, requires_grad=True)
    thresholds = [0, 2, 6, 50]
    start, end = logits.softmax(-1)
    wanted = torch.stack(
        [
            sum(start[b, i] * end[b, j] for i in range(9) for j in range(9) if j < i or j > i + k)
            for b, k in enumerate(thresholds)
        ]
    )
    found = losses.length_penalty(*logits, torch.tensor(thresholds))
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(x.sum(), logits) for x in (found, wanted)))


def test_padding_takes_no_probability():
    torch.manual_seed(0)
    logits, labels = torch.randn(2, 3, 7), torch.tensor([1, 2, 3])
    padded = torch.nn.functional.pad(logits, (0, 5), value=MASKED)
    for loss in (
        lambda x: losses.span_loss(*x, labels, labels),
        lambda x: losses.length_penalty(*x, labels),
    ):
        torch.testing.assert_close(loss(padded), loss(logits))


@pytest.mark.parametrize(
    ("predicted", "gold", "factor"),
    [
        ((2, 9), (3, 4), math.exp(1 - 2 / 8)),
        ((2, 3), (3, 4), 1),
        ((2, 2), (3, 8), 1),
        ((9, 2), (3, 4), 1),
        ((2, 9), (0, 0), 1),
    ],
    ids=["longer", "as long", "shorter", "backwards", "no answer"],
)
def test_the_brevity_factor(predicted, gold, factor):
    logits = [peaked(position).requires_grad_() for position in predicted]
    found = losses.brevity_factor(*logits, *torch.tensor(gold)[:, None])
    assert found.item() == pytest.approx(factor)
    assert not found.requires_grad


def test_the_adversarial_loss_is_the_kl_from_uniform():
    logits = torch.tensor([[0.0, 0.0, 0.0], [3.0, -1.0, 0.5]])
    uniform, guess = (torch.distributions.Categorical(logits=x) for x in (logits * 0, logits))
    wanted = torch.distributions.kl_divergence(uniform, guess)
    torch.testing.assert_close(losses.uniform_kl(logits), wanted)
