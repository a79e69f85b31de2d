"""Training the top layers on cached outputs of the lower ones."""

import pytest
import torch

import metaqa
from metaqa.modeling import lower_layers
from metaqa.modeling import model as span_model
from metaqa.modeling.batching import collate
from metaqa.modeling.model import SpanModel
from tests import tiny, toy


@pytest.mark.parametrize("kind", sorted(span_model._PACKED))
def test_the_cached_path_gives_the_whole_models_logits(kind):
    own = {"embedding_size": 16} if kind == "electra" else {}
    model = SpanModel(tiny.qa_model(kind, initializer_range=0.2, **own)).eval()
    batch = collate(toy.windows(kind), toy.CPU.device)
    whole = model(batch)
    model.train_top(1)
    for _ in ("computed", "cached"):
        torch.testing.assert_close(model(batch), whole, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_training_from_the_cache_equals_training_with_those_layers_frozen(name):
    options = {"dropout": 0, "optimiser": "sgd", "outer_optimiser": "sgd", "lr": 0.1}
    cached, frozen = (toy.algorithm(name, **options, top_layers=1) for _ in range(2))
    start, frozen.model.lower_cache = cached.model.weights(), None
    end = toy.train(cached, 4)
    torch.testing.assert_close(end, toy.train(frozen, 4), atol=1e-5, rtol=1e-4)
    moved = [key for key in start if not torch.equal(start[key], end[key])]
    assert moved and all("layer.1." in key or "qa_outputs" in key for key in moved)
    assert cached.model.lower_cache._kept  # clones fill the one cache


def test_a_full_cache_changes_nothing_but_the_time(monkeypatch):
    roomy = toy.train(toy.algorithm("multitask", top_layers=1), 20)
    monkeypatch.setattr(lower_layers, "_MOST_BYTES", 5000)
    learner = toy.algorithm("multitask", top_layers=1)
    assert toy.same(toy.train(learner, 20), roomy)
    assert 0 < sum(output.nbytes for output in learner.model.lower_cache._kept.values()) <= 5000


def test_scored_windows_do_not_crowd_out_training_windows(monkeypatch):
    model = SpanModel(tiny.qa_model("distilbert"))
    model.train_top(1)
    windows = toy.windows("distilbert")
    trained, scored = (collate(part, toy.CPU.device) for part in (windows[:1], windows[1:]))
    with model.evaluating():
        model(scored)
    monkeypatch.setattr(lower_layers, "_MOST_BYTES", model.lower_cache._bytes)
    calls, compute = [], SpanModel._frozen_part
    monkeypatch.setattr(SpanModel, "_frozen_part", lambda *a: calls.append(1) or compute(*a))
    model(trained)
    with model.evaluating():
        model(scored)
    calls.clear()
    model(trained)
    assert not calls
    kept = sum(output.nbytes for output in model.lower_cache._kept.values())
    assert kept == model.lower_cache._bytes <= lower_layers._MOST_BYTES


def test_epochs_and_folds_compute_each_window_once(tiny_model, monkeypatch):
    monkeypatch.setattr("metaqa.runs.forecast.announce_time", lambda *_: None)
    calls, compute = [], SpanModel._frozen_part
    monkeypatch.setattr(SpanModel, "_frozen_part", lambda *a: calls.append(1) or compute(*a))
    rows, settings = toy.examples(count=12), {"device": "cpu", "precision": "fp32"}
    tuned = metaqa.finetune(rows, model=tiny_model, top_layers=1, folds=2, epochs=3, **settings)
    assert len(calls) == len(rows)

    start = tuned.network.weights()
    end = metaqa.finetune(
        rows, model=tuned, epochs=1, top_layers=None, **settings
    ).network.weights()
    assert all(not torch.equal(start[key], end[key]) for key in start if "embeddings" in key)
