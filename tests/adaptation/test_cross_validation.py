"""Cross-validation, and its verdict."""

import signal
from dataclasses import replace
from pathlib import Path

import pytest

from metaqa import Reader
from metaqa.adaptation.cross_validation import _advice
from metaqa.adaptation.gradient import GradientTuning
from metaqa.data.writing.rows import write_rows
from metaqa.training.algorithms import MultiTask
from tests import toy

LEARN = ["--train", "rows.jsonl", "--max-questions", 99, "--lr", 5e-3, "--blend", 1]


@pytest.fixture(autouse=True)
def rows(smoke):
    write_rows(Path("rows.jsonl"), toy.examples(count=60))


def test_a_real_gain_is_found_and_the_final_model_is_as_without_folds(smoke):
    results = smoke("finetune", *LEARN, "--steps", 40, "--folds", 3)
    found = results["cross_validation"]
    gain = found["scores"]["all"]["f1"] - found["before"]["all"]["f1"]
    assert found["scores"]["all"]["n"] == 60
    assert (
        0
        < found["difference"]["f1"]["low"]
        < gain
        == pytest.approx(found["difference"]["f1"]["difference"])
    )
    assert f"F1 gain: {gain:+.2f} (95% interval" in results["stdout"]
    assert "Tuning helps" in results["stdout"]
    smoke("finetune", *LEARN, "--steps", 40, out="plain")
    ours, plain = (Path(run, "model/model.safetensors").read_bytes() for run in ("run", "plain"))
    assert ours == plain


def test_neither_a_fold_nor_its_teacher_trains_on_what_it_answers(smoke, tiny_model, monkeypatch):
    seen, adapt = [], GradientTuning.adapt

    def noting(self, reader, support):
        seen.append({example.context for example in support})
        return adapt(self, reader, support)

    monkeypatch.setattr(GradientTuning, "adapt", noting)
    write_rows(Path("rows.jsonl"), toy.examples(count=12, seed=7))
    smoke("finetune", *LEARN, "--folds", 2, "--teacher", tiny_model, "--seed", 7)
    everything, _, first, its_teacher, second, _ = seen
    assert first == its_teacher and first.isdisjoint(second) and first | second == everything


def test_more_folds_than_passages_are_refused(smoke):
    assert "separate passages" in smoke("finetune", *LEARN, "--folds", 31, status=2)


@pytest.mark.parametrize(
    ("low", "high", "said"),
    [
        (None, None, "too few passages"),
        (1, 9, "helps"),
        (-9, -1, "does harm"),
        (-1, 1, "little or nothing"),
        (-5, 15, "about 90 more"),
        (-15, 15, "several times"),
    ],
)
def test_the_advice_follows_the_interval(low, high, said):
    gain = {"low": low, "high": high, "difference": 0, "detectable": False}
    if low:
        gain |= {"difference": (low + high) / 2, "detectable": low * high > 0}
    assert said in _advice(gain, 30)


def test_weights_that_the_folds_show_to_be_worse_are_not_saved(smoke):
    smoke("finetune", *LEARN, "--steps", 40, out="good")
    harm = ["--model", "good", "--lr", 3, "--keep", "best"]
    results = smoke("finetune", *LEARN, *harm, "--folds", 3)
    assert "does harm" in results["stdout"] and "Kept the starting weights" in results["stdout"]
    good, kept = Reader.load("good"), Reader.load("run")
    assert toy.same(good.network.weights(), kept.network.weights())
    assert (
        list(kept.models[0].settings.calibration)
        == results["cross_validation"]["start"]["calibration"]
    )


def test_learning_to_leave_blanks_is_no_gain_and_blanks_are_calibrated_on(smoke):
    smoke("finetune", *LEARN, "--steps", 40, out="good")
    rows = [
        replace(e, answers=()) if number % 10 < 8 else e
        for number, e in enumerate(toy.examples(count=40, seed=3))
    ]
    write_rows(Path("rows.jsonl"), rows)
    results = smoke("finetune", *LEARN, "--model", "good", "--steps", 20, "--folds", 2)
    found = results["cross_validation"]
    assert found["before"]["all"]["f1"] >= 80  # what leaving every answer blank scores
    assert "Tuning helps" not in found["advice"] and "answerable questions fell" in found["advice"]
    assert results["calibration"] == {"on": "folds", "questions": 40}


def test_a_stop_in_a_folds_last_step_keeps_the_finished_folds(smoke, monkeypatch):
    steps, update = [], MultiTask.update

    def counting(self, step, total):
        update(self, step, total)
        steps.append(step)
        if len(steps) == 4 and not Path("run/results.json").exists():
            signal.raise_signal(signal.SIGTERM)

    flags = [*LEARN, "--steps", 2, "--folds", 3]
    unbroken = smoke("finetune", *flags, out="unbroken")
    monkeypatch.setattr(MultiTask, "update", counting)
    assert "stopped in fold 2" in smoke("finetune", *flags, status=130)
    resumed = smoke("finetune", *flags, "--resume")
    assert len(steps) == 4 + 3 * 2  # the second and third folds, and the final model
    assert resumed["cross_validation"] == unbroken["cross_validation"]
