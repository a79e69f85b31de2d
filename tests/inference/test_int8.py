import numpy as np
import pytest
import torch
from torch import nn

from metaqa import Reader
from metaqa.inference.backends.int8 import Int8Linear, quantise
from metaqa.modeling.model import SpanModel
from metaqa.storage.quantising import rounded_weights
from tests import tiny, toy


def test_a_few_huge_tokens_do_not_blur_the_rest():
    torch.manual_seed(0)
    layer, values = nn.Linear(256, 64), torch.randn(1, 40, 256)
    ordinary = layer(values).std()
    values[:, 0] *= 50
    with torch.no_grad():
        error = (Int8Linear(layer)(values) - layer(values))[:, 1:]
    assert 0 < error.std() < 0.03 * ordinary


def test_int8_needs_none_of_torchs_quantised_types(monkeypatch):
    monkeypatch.delattr(torch, "quantize_per_channel")
    monkeypatch.delattr(torch, "qint8")
    quantise(model := SpanModel(tiny.qa_model()))
    assert sum(isinstance(layer, Int8Linear) for layer in model.modules()) == 6 * tiny.LAYERS


def test_an_architecture_with_no_tested_export_runs_its_linear_layers_in_int8(tmp_path):
    folder, question = tiny.save_model(tmp_path, "albert"), ("what?", "the red mill by a tower")
    exact, rounded = (Reader.load(folder, device="cpu", int8=int8) for int8 in (False, True))
    assert any(isinstance(layer, Int8Linear) for layer in rounded.models[0].network.modules())
    confidence = exact.answer(*question).confidence
    assert rounded.answer(*question).confidence == pytest.approx(confidence, rel=0.05)


def test_a_windows_int8_answer_does_not_depend_on_its_neighbours(tmp_path):
    reader = Reader.load(tiny.save_model(tmp_path, "albert"), batch_size=7, int8=True)
    questions = toy.examples(count=8)
    alone = [reader.answer(e.question, e.context).confidence for e in questions]
    assert [answer.confidence for answer in reader.answer_all(questions)] == alone


def test_a_few_large_features_do_not_cost_the_others_their_bits():
    torch.manual_seed(0)
    layer, values = torch.nn.Linear(256, 256), torch.randn(1, 40, 256)
    values[..., [7, 200]] *= 100
    with torch.no_grad():
        layer.weight[:, [7, 200]] = 0  # so that all of the error is the other features'
        exact = layer(values)
        assert 0 < (Int8Linear(layer)(values) - exact).std() < 0.02 * exact.std()


def test_no_two_neighbouring_weights_overflow_a_16_bit_sum():
    weight = np.random.default_rng(0).standard_t(3, (64, 500)).astype(np.float32)
    weight[:, 0], weight[:, 1] = 1, 0
    whole, steps = rounded_weights(weight)
    assert 255 * np.abs(whole[1:].astype(int) + whole[:-1]).max() < 2**15
    assert (np.abs(whole * steps - weight) <= 0.501 * steps).all()
    assert np.median(np.abs(whole).max(0)) > 100  # halving the range would be safe too, but coarse
