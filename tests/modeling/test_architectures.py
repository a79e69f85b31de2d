"""Each architecture that the manual names trains by every algorithm, and others are safe."""

import re
from pathlib import Path

import pytest
import torch

from metaqa.data.windows import Window
from metaqa.examples import Example
from metaqa.modeling import model as span_model
from metaqa.modeling.batching import collate
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.settings import WindowSettings
from tests import tiny, toy

TRIED = sorted(span_model._PACKED | span_model._PADDED)
UNTRIED = ["convbert", "fnet", "funnel", "nystromformer", "xlm"]


def test_the_manual_names_those_that_are_tried():
    page = (Path(__file__).parents[2] / "docs/concepts/methods.md").read_text("utf-8")
    section = page.partition("## Models")[2].partition("\n## ")[0]
    rows = [line.split("|")[1] for line in section.splitlines() if line.startswith("| `")]
    assert sorted(re.findall(r"`([a-z2-]+)`", "".join(rows))) == TRIED


@pytest.mark.parametrize("name", toy.ALGORITHMS)
@pytest.mark.parametrize("kind", TRIED)
def test_every_algorithm_takes_a_step(kind, name):
    """With no dropout, where fused attention is chosen, which has no second derivative."""
    options = {"tasks_per_episode": 1, "inner_steps": 1, "batch_size": 2}
    options |= {"adapted_layers": 1} if "maml" in name else {}
    learner = toy.algorithm(name, kind=kind, dropout=0, **options, **toy.EVERY_LOSS)
    start, end = learner.model.weights(), toy.train(learner, 1)
    assert all(weight.isfinite().all() for weight in end.values())
    assert sum(not torch.equal(start[key], end[key]) for key in start) > 10


@pytest.mark.parametrize("kind", [kind for kind in TRIED if kind != "bart"])
def test_a_heads_prior_takes_a_step_on_the_frozen_states(kind):
    learner = toy.algorithm("head", kind=kind, tasks_per_episode=1, adversary="off")
    start, end = learner.model.weights(), toy.train(learner, 1)
    moved = [key for key in start if not torch.equal(start[key], end[key])]
    assert moved and all(
        key.startswith("head_prior.") and end[key].isfinite().all() for key in moved
    )


@pytest.mark.parametrize("kind", TRIED + UNTRIED)
def test_logits_do_not_depend_on_the_other_windows(kind, caplog):
    model, windows = SpanModel(tiny.qa_model(kind, initializer_range=0.2)), toy.windows(kind, 5)
    assert ("untried" in caplog.text) == (kind in UNTRIED)
    with model.evaluating():
        together = model(collate(windows, toy.CPU.device))
        assert len(together.hidden) == sum(window.length for window in windows)
        for logits, window in zip(together.start_logits, windows, strict=True):
            (alone,) = model(collate([window], toy.CPU.device)).start_logits
            torch.testing.assert_close(logits[: window.length], alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("kind", TRIED)
def test_half_precision_gives_about_the_same_logits(kind, precision):
    model, batch = SpanModel(tiny.qa_model(kind)), collate(toy.windows(kind, 3), toy.CPU.device)
    with model.evaluating():
        exact = model(batch).start_logits
        with Hardware(toy.CPU.device, precision).autocast():
            torch.testing.assert_close(model(batch).start_logits, exact, atol=0.02, rtol=0)


@pytest.mark.parametrize("kind", TRIED)
def test_a_window_of_the_most_tokens_that_the_model_claims_runs(kind):
    model = SpanModel(tiny.qa_model(kind, max_position_embeddings=66))
    after_padding = ("roberta", "xlm-roberta", "camembert", "mpnet", "longformer", "luke")
    assert model.max_tokens == (64 if kind in after_padding else 66)
    windower = toy.windower(kind, WindowSettings(model.max_tokens, 8, 8))
    window = Window(windower([Example("long", "red " * 99, "what?")]), 0)
    with model.evaluating():
        assert model(collate([window], toy.CPU.device)).start_logits.shape == (1, model.max_tokens)


def test_a_model_with_no_limit_on_positions_takes_any_window():
    assert SpanModel(tiny.qa_model("xlnet")).max_tokens > 100_000
