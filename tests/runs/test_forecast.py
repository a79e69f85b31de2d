"""Saying how long a run will take."""

import pytest

from metaqa.data.layout import SAMPLE
from metaqa.data.windows import Window
from metaqa.modeling.hardware import Hardware
from metaqa.progress import duration
from metaqa.runs import forecast
from metaqa.runs.inputs import read_run_data
from metaqa.settings.layers import flatten, resolve
from metaqa.storage.pretrained import Pretrained
from metaqa.training.setup import windows_a_step
from tests import toy


@pytest.mark.parametrize("command", ["meta", "multitask", "finetune"])
def test_the_time_is_said_before_any_scoring_and_a_long_one_names_a_preset(
    smoke, command, monkeypatch
):
    said = smoke(command, "--val", "oodomain_val")["stderr"]
    assert said.index("will take under a minute") < said.index("Scoring") and "--preset" not in said
    monkeypatch.setattr(forecast, "measured_pace", lambda *_: forecast.Pace(0, 100, 100, 0))
    said = smoke(command, out="slow")["stderr"]
    assert f"--preset {'quick' if command == 'finetune' else 'laptop'} is sized" in said


@pytest.mark.parametrize(
    ("command", "settings"),
    [("meta", {"episodes": 3}), ("multitask", {"epochs": 1, "augment": "repeat", "copies": 2})],
)
def test_the_planned_tokens_are_about_those_that_are_trained_on(metaqa, smoke, command, settings):
    flags = [str(x) for key, value in settings.items() for x in (f"--{key}", value)]
    trained = smoke(command, "--max-questions", "None", *flags)["trained_on"]["tokens"]
    config = resolve(command, {"data": SAMPLE, "max_questions": None, **settings}, "smoke")
    work, _ = forecast.planned_work(
        config, read_run_data(config), toy.windower(settings=config.windows)
    )
    assert work.trained == pytest.approx(trained, rel=0.25)


@pytest.mark.parametrize("batch_size", [2, 8])
def test_short_windows_are_timed_in_whole_batches(tiny_model, monkeypatch, batch_size):
    start, sizes = Pretrained.load(tiny_model, for_training=True), []
    cut = start.windower()(toy.examples())
    monkeypatch.setattr(forecast.Objective, "backward", lambda *given: sizes.append(given[-1]))
    config, sample = resolve("multitask", {"batch_size": batch_size}), range(len(cut))
    forecast.measured_pace(config, start, [Window(cut, n) for n in sample], Hardware.choose("cpu"))
    assert set(sizes) == {batch_size}


def test_the_laptop_pair_differs_in_the_algorithm_alone():
    meta, multitask = (resolve(command, {}, "laptop") for command in ("meta", "multitask"))
    ours, theirs = flatten(meta), flatten(multitask)
    differing = {key for key in ours.keys() & theirs.keys() if ours[key] != theirs[key]}
    assert differing == {"batch_size", "lr", "beta1", "schedule"}  # those of Reptile's inner steps
    assert ours["episodes"] * windows_a_step(meta) == theirs["steps"] * windows_a_step(multitask)


def test_durations_are_rounded_words():
    assert [duration(s) for s in (20, 130, 7900)] == [
        "under a minute",
        "about 2 minutes",
        "about 2 hours and 10 minutes",
    ]


def test_scoring_the_starting_model_shows_its_progress(smoke, monkeypatch):
    monkeypatch.setattr("metaqa.progress._SECONDS_BETWEEN_LINES", 0)
    said = smoke("meta")["stderr"]
    assert said.index("Scoring the starting model") < said.index("6 of 6 windows done")
    assert said.index("6 of 6 windows done") < said.index("1 of 2 episodes done")
