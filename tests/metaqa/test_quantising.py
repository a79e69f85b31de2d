import torch
from torch import nn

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
    assert 0 < error.std() < 0.05 * ordinary


def test_int8_needs_none_of_torchs_quantised_types(monkeypatch):
    monkeypatch.delattr(torch, "quantize_per_channel")
    monkeypatch.delattr(torch, "qint8")
    quantise(model := SpanModel(tiny.qa_model()))
    assert sum(isinstance(layer, Int8Linear) for layer in model.modules()) == 6 * tiny.LAYERS
