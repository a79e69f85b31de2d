"""Choosing the blend on held-out folds of the labels."""

import random
from dataclasses import replace

import pytest

import metaqa
from metaqa import Reader
from metaqa.adaptation import gradient
from metaqa.adaptation.blend import blend_folds
from metaqa.errors import StoppedError
from metaqa.examples import Answer
from tests import toy

LABELS = toy.examples(count=80, seed=1)
TUNE = {"adapter": "gradient", "device": "cpu", "precision": "fp32", "lr": 0.01, "steps": 60}
TUNE |= {"top_layers": None}


def at_random(labels, share):
    """The labels, with a random word of the passage as the answer of some."""
    draw, made = random.Random(0), []
    for label in labels:
        word = draw.choice(label.context.split())
        wrong = replace(label, answers=(Answer(word, label.context.index(word)),))
        made.append(wrong if draw.random() < share else label)
    return made


@pytest.fixture(scope="module")
def learned(tiny_model):
    return metaqa.finetune(LABELS, model=tiny_model, **TUNE)


@pytest.fixture
def trained_on(monkeypatch):
    """The labels of each trainer that is built."""
    seen, trainer = [], gradient.Trainer

    def spy(config, start, sets, *rest):
        seen.append({example for part in sets for example in part.examples})
        return trainer(config, start, sets, *rest)

    monkeypatch.setattr(gradient, "Trainer", spy)
    return seen


def test_tuning_that_helps_on_other_passages_is_kept(learned):
    recipe = learned.results["recipe"]
    assert recipe["blend"] >= 0.7
    assert recipe["expected_f1_by_blend"][-1] > recipe["expected_f1_by_blend"][0] + 30


def test_tuning_that_only_memorises_is_blended_away(learned):
    noisy = at_random(toy.examples(count=80, seed=2), 0.4)
    by_folds = metaqa.finetune(noisy, model=learned, **TUNE).results["recipe"]
    by_count = metaqa.finetune(noisy, model=learned, blend_folds=0, **TUNE).results["recipe"]
    assert by_folds["blend"] <= 0.3
    assert by_count == {"blend": round(80 / 96, 2), "start_f1": by_folds["start_f1"]}


def test_folds_leave_no_trace_in_the_model_but_its_blend(learned, tiny_model):
    blend = learned.results["recipe"]["blend"]
    fixed = metaqa.finetune(LABELS, model=tiny_model, blend=blend, **TUNE)
    assert toy.same(learned.network.weights(), fixed.network.weights())


def test_each_label_is_held_out_once_with_its_whole_passage(tiny_model, trained_on):
    Reader.load(tiny_model, device="cpu").adapt(LABELS, adapter="gradient", steps=2, blend_folds=3)
    whole, *folds = trained_on
    held_out = [whole - fold for fold in folds]
    assert len(folds) == 3 and sum(map(len, held_out)) == len(set().union(*held_out)) == 80
    for kept, out in zip(folds, held_out, strict=True):
        assert not {e.context for e in kept} & {e.context for e in out}


def test_a_start_that_makes_no_mistake_keeps_its_weights(learned, trained_on):
    right = [e for e in LABELS if learned.answer(e.question, e.context).text == e.golds[0]]
    assert len(right) >= 64
    assert metaqa.finetune(right, model=learned, **TUNE).results["recipe"]["blend"] == 0
    assert len(trained_on) == 1


@pytest.mark.parametrize(
    "labels",
    [
        LABELS[:63],
        toy.examples(count=257),
        [replace(LABELS[0], id=str(n), question=f"{n}?") for n in range(80)],  # one passage
        LABELS + toy.examples("talk", 2),  # a fold would take all of one domain
    ],
)
def test_labels_that_cannot_be_split_well_get_no_folds(labels):
    assert blend_folds(labels, 2, 0) == []


def test_one_fold_is_refused(tiny_model):
    with pytest.raises(metaqa.UserError, match="2 or more"):
        metaqa.finetune(LABELS, model=tiny_model, blend_folds=1)


def test_a_resumed_run_does_not_tune_the_folds_again(tiny_model, tmp_path, trained_on, monkeypatch):
    class Stop(metaqa.Callback):
        def on_step(self, loop):
            if loop.step == 3:
                raise StoppedError

    monkeypatch.setattr("metaqa.runs.plots.plot_run", lambda *_: None)
    settings = TUNE | {"model": tiny_model, "steps": 4, "checkpoint_every": 1}
    whole = metaqa.finetune(LABELS, **settings)
    with pytest.raises(StoppedError):
        metaqa.finetune(LABELS, out=tmp_path / "run", callbacks=[Stop()], **settings)
    trained_on.clear()
    resumed = metaqa.finetune(LABELS, out=tmp_path / "run", resume=True, **settings)
    assert len(trained_on) == 1 and resumed.results["recipe"] == whole.results["recipe"]
    assert toy.same(whole.network.weights(), resumed.network.weights())
