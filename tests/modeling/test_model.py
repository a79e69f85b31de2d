"""Speed must not change what is learned."""

import pytest
import torch

from metaqa.errors import UserError
from metaqa.modeling import kernels
from metaqa.modeling.batching import collate
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.settings import ObjectiveSettings
from metaqa.training.objective import Objective
from tests import tiny, toy

SHARP = {"initializer_range": 0.2}  # large enough for attention and positions to matter


@pytest.mark.parametrize("kind", ["distilbert", "bert", "roberta", "electra", "megatron-bert"])
@pytest.mark.parametrize("dropout", [0, 1e-9], ids=["fused", "written out"])
def test_loss_and_gradients_equal_the_plain_padded_models(kind, dropout):
    plain = tiny.qa_model(kind, 0, **SHARP)
    model = SpanModel(tiny.qa_model(kind, dropout, **SHARP))
    assert model.packed == (kind != "megatron-bert")
    windows = toy.windows(kind)
    wanted = toy.plain_loss(windows, plain)
    wanted.backward()
    objective = Objective(ObjectiveSettings(), toy.CPU)
    objective.backward(model, windows, len(windows))
    assert objective.report()["loss"] == pytest.approx(wanted.item(), rel=1e-5)
    torch.testing.assert_close(toy.gradients(model.qa), toy.gradients(plain), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("adversary", ["cls", "sequence"])
@pytest.mark.parametrize(("micro_batch_size", "order"), [(1, 1), (4, 1), (None, -1)])
def test_every_loss_is_the_same_however_a_batch_is_split(adversary, micro_batch_size, order):
    def gradients(size, order):
        options = toy.EVERY_LOSS | {"adversary": adversary, "adversary_weight": 1}
        learner = toy.algorithm("multitask", dropout=0, **options)
        toy.train(learner, 2)  # so that the discriminator has classes
        learner.objective.report()
        learner.objective.accumulator.micro_batch_size = size
        learner.objective.backward(learner.model, toy.windows()[::order], 9)
        return toy.gradients(learner.model), learner.objective.report()

    (found, said), (wanted, expected) = gradients(micro_batch_size, order), gradients(None, 1)
    assert expected["adversarial_loss"] > 0
    assert said == pytest.approx(expected, rel=1e-4)
    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-4)


def test_the_encoder_sees_no_padding():
    model, windows, shapes = SpanModel(tiny.qa_model()), toy.windows(), []
    layer = model.qa.base_model.transformer.layer[0].ffn
    layer.register_forward_hook(lambda _module, _in, out: shapes.append(out.shape[:-1].numel()))
    model(collate(windows, toy.CPU.device))
    assert shapes == [sum(window.length for window in windows)]


def test_dropout_drops_its_share_keeps_the_mean_and_follows_the_seed():
    def draw(seed):
        torch.manual_seed(seed)
        ones = torch.ones(301, 997, requires_grad=True)
        out = kernels.dropout(ones, 0.1)
        out.sum().backward()
        torch.testing.assert_close(ones.grad, out.detach())
        return out.detach()

    out = draw(0)
    assert (out == 0).float().mean().item() == pytest.approx(0.1, abs=0.003)
    assert out.mean().item() == pytest.approx(1, abs=0.003)
    assert torch.equal(out, draw(0))
    assert not torch.equal(out, draw(1))


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_bf16_is_chosen_only_where_it_is_native(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert Hardware.choose("cpu").precision == precision


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "cuda:x"])
def test_an_unknown_device_is_refused(device):
    with pytest.raises(UserError, match=f"device={device!r}"):
        Hardware.choose(device)
