from types import SimpleNamespace

import pytest
import torch
from torch import nn

from metaqa.errors import UserError
from metaqa.modeling.model import SpanModel
from metaqa.modeling.quantising import Int8Linear, quantise
from tests import tiny


def test_a_few_huge_tokens_and_features_do_not_blur_the_rest():
    torch.manual_seed(0)
    layer, values = nn.Linear(256, 64), torch.randn(1, 40, 256)
    ordinary = layer(values).std()
    values[:, 0] *= 50
    values[:, :, [3, 77]] *= 50
    with torch.no_grad():
        error = (Int8Linear(layer)(values) - layer(values))[:, 1:]
    assert 0 < error.std() < 0.03 * ordinary


def test_an_engine_is_chosen_where_torch_starts_with_none(monkeypatch):
    backend = SimpleNamespace(engine="none", supported_engines=["none", "qnnpack"])
    monkeypatch.setattr(torch.backends, "quantized", backend)
    quantise(SpanModel(tiny.qa_model()))
    assert backend.engine == "qnnpack"


@pytest.mark.parametrize("lacking", ["engines", "functions"])
def test_int8_is_refused_where_torch_has_none(monkeypatch, lacking):
    if lacking == "engines":
        backend = SimpleNamespace(engine="none", supported_engines=["none"])
    else:
        backend = SimpleNamespace(engine="x86", supported_engines=["x86"])
        monkeypatch.delattr(torch, "quantize_per_channel")
    monkeypatch.setattr(torch.backends, "quantized", backend)
    with pytest.raises(UserError, match="no int8 engine"):
        quantise(SpanModel(tiny.qa_model()))
