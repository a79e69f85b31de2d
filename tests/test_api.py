"""Training, scoring and saving from Python."""

import json
import sys
import tomllib
from dataclasses import asdict, replace
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest

import metaqa
from metaqa import Answer, Example, Reader, UserError
from metaqa.data import cache
from metaqa.data.layout import SAMPLE
from metaqa.settings import MetaSettings
from metaqa.settings.layers import resolve
from runners import cli
from tests import toy

EXAMPLES = toy.examples(count=6)
ROWS = [
    {"id": e.id, "context": e.context, "question": e.question, "answer": e.golds[0].upper()}
    for e in EXAMPLES
]
SQUAD_ROWS = [
    {key: row[key] for key in ("id", "context", "question")}
    | {"answers": {"text": [e.golds[0]], "answer_start": [e.answers[0].start + 1]}}
    for row, e in zip(ROWS, EXAMPLES, strict=True)
]
FORMS = {
    "dicts": lambda: ROWS,
    "a generator": lambda: iter(ROWS),
    "columns": lambda: {key: np.array([row[key] for row in ROWS]) for key in ROWS[0]},
    "examples": lambda: [replace(e, answers=(Answer(e.golds[0], 0),)) for e in EXAMPLES],
    "a frame": lambda: pd.DataFrame(ROWS, index=range(10, 16)).rename(columns=str.title),
    "a dataset": lambda: datasets.Dataset.from_list(SQUAD_ROWS),
    "a dataset's frame": lambda: datasets.Dataset.from_list(SQUAD_ROWS).to_pandas(),
    "domains": lambda: {"one": ROWS[:2], "two": pd.DataFrame(ROWS[2:])},
    "a file": lambda: pd.DataFrame(ROWS).to_csv("rows.csv", index=False) or Path("rows.csv"),
}
TRAINERS = [metaqa.finetune, metaqa.meta_train, metaqa.multitask]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("metaqa.runs.plots.plot_run", lambda *_: None)


@pytest.fixture
def quick(tiny_model):
    return {"model": tiny_model, "preset": "smoke", "device": "cpu", "precision": "fp32"}


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, device="cpu")


def weights(reader):
    return reader.network.weights()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_data_is_aligned_answered_and_scored_alike(form, reader):
    loaded = metaqa.load_examples(FORMS[form]())
    assert [replace(example, domain="town") for example in loaded] == EXAMPLES
    assert list(reader.answer_all(FORMS[form]())) == list(reader.answer_all(EXAMPLES))
    assert reader.evaluate(FORMS[form]())["all"] == reader.evaluate(EXAMPLES)["all"]


def test_a_frames_empty_cells_and_numbers_are_read_as_a_sheets(caplog):
    columns = {"Body": ["in 1990", "never"], "question": ["when?"] * 2}
    frame = pd.DataFrame(columns | {"answer": pd.array([1990, None], "Int64")})
    dated, blank = metaqa.load_examples(
        frame, columns={"context": "Body"}, blank_answers="unanswerable"
    )
    assert (dated.answers, blank.unanswerable) == ((Answer("1990", 3),), True)
    assert "blank answer" in caplog.text


def test_every_row_is_answered_even_if_it_repeats(reader):
    assert len(list(reader.answer_all(pd.DataFrame([ROWS[0]] * 3).rename(columns=str.title)))) == 3


@pytest.mark.parametrize("train", TRAINERS)
def test_training_gives_a_reader_and_writes_nothing(train, quick, tmp_path, monkeypatch, reader):
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_WORTH_KEEPING", 0)
    trained = train({"town": ROWS, "talk": toy.examples("talk")}, **quick)
    assert [task["name"] for task in trained.results["tasks"]] == ["town", "talk"]
    assert (trained.results["scores"], trained.results["built_in_sample"]) == ({}, False)
    assert not toy.same(weights(trained), weights(reader))
    assert trained.answer("what?", "red").text == "red"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("train", "command"), list(zip(TRAINERS, ["finetune", "meta", "multitask"], strict=True))
)
def test_python_and_the_command_train_the_same_weights(train, command, quick):
    flags = [part for key, value in quick.items() for part in (f"--{key}", str(value))]
    assert cli.main([command, *flags, "--out", "shell"]) == 0
    trained = train(**quick, out="python")
    assert toy.same(weights(trained), weights(Reader.load("shell", device="cpu")))
    ours, theirs = (Path(out, "config.toml").read_text() for out in ("python", "shell"))
    assert tomllib.loads(ours) == tomllib.loads(theirs)
    assert trained.results == json.loads(Path("python/results.json").read_text())


def test_the_settings_class_has_the_commands_outer_step():
    assert asdict(MetaSettings()) == asdict(resolve("meta", {}).meta)


def test_a_folder_of_splits_is_the_data_folder(quick):
    assert list(metaqa.multitask(SAMPLE, **quick).results["scores"])[-1] == "oodomain_val"


def test_a_reader_can_be_the_start_and_is_left_as_it_was(quick, reader):
    before = weights(reader)
    tuned = metaqa.finetune(ROWS, **quick | {"model": reader}, val=toy.examples("talk"))
    assert toy.same(weights(reader), before)
    assert toy.same(weights(tuned), weights(metaqa.finetune(ROWS, **quick)))
    assert tuned.results["before"]["val"]["all"]["n"] == 3


def test_evaluate_gives_what_the_command_prints(reader, tiny_model, capsys):
    path = FORMS["a file"]()
    assert cli.main(["evaluate", "--gold", str(path), "--model", str(tiny_model), "--json"]) == 0
    assert reader.evaluate(path) == json.loads(capsys.readouterr().out)


def test_a_saved_reader_answers_as_before_and_replaces_only_a_reader(quick, reader):
    tuned = metaqa.finetune(ROWS, **quick, max_answer_tokens=2)
    reader.save("saved")
    Path("saved/README.md").write_text("mine")
    with pytest.raises(UserError, match="overwrite=True"):
        tuned.save("saved")
    tuned.save("saved", overwrite=True)
    assert list(Reader.load("saved", device="cpu").answer_all(ROWS)) == list(tuned.answer_all(ROWS))
    assert Path("saved/README.md").read_text() == "mine"
    with pytest.raises(UserError, match="something other than a reader"):
        tuned.save(".", overwrite=True)


class Recorder(metaqa.Callback):
    def __init__(self, stop_at=None, fail_at=None):
        self.calls, self.stop_at, self.fail_at = [], stop_at, fail_at

    def on_train_begin(self, loop):
        self.calls.append(f"begin {loop.step}")

    def on_step(self, loop):
        if loop.step == self.fail_at:
            raise KeyboardInterrupt
        if loop.step == self.stop_at:
            loop.stop()

    def on_log(self, loop, line):
        self.calls.append(f"{'loss' if 'loss' in line else 'val'} {line['step']}")

    def on_train_end(self, loop):
        self.calls.append(f"end {loop.step}")


def test_a_callback_sees_the_log_and_can_end_the_run(quick):
    options = {"steps": 50, "log_every": 2, "val": toy.examples("talk"), **quick}
    tuned = metaqa.finetune(ROWS, callbacks=[seen := Recorder(stop_at=3)], **options)
    assert seen.calls == ["begin 0", "val 0", "loss 2", "loss 3", "val 3", "end 3"]
    assert tuned.results["steps"] == tuned.results["kept"]["step"] == 3


def test_a_run_on_rows_resumes_from_python_alone(quick, capsys):
    with pytest.raises(KeyboardInterrupt):
        metaqa.finetune(ROWS, **quick, out="run", checkpoint_every=1, callbacks=Recorder(fail_at=3))
    assert cli.main(["finetune", "--resume", "--out", "run"]) == 2
    assert "came from Python" in capsys.readouterr().err
    resumed = metaqa.finetune(ROWS, out="run", resume=True, callbacks=[seen := Recorder()])
    assert seen.calls[0] == "begin 2"
    for again in (metaqa.finetune(ROWS, **quick), metaqa.finetune(ROWS, out="run", resume=True)):
        assert toy.same(weights(again), weights(resumed))


@pytest.mark.parametrize("in_notebook", [True, False])
def test_a_bar_shows_in_a_notebook_and_not_in_a_log(quick, capsys, monkeypatch, in_notebook):
    if in_notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    metaqa.finetune(ROWS, **quick)
    assert ("3/3" in capsys.readouterr().err) == in_notebook


@pytest.mark.parametrize(
    ("data", "settings", "said"),
    [
        (42, {}, "cannot read questions from a int"),
        (b"context", {}, "from a bytes"),
        (["a passage"], {}, "a row is a str"),
        ([], {}, "holds no questions"),
        ({}, {}, "holds no questions"),
        ([{"question": "q"}], {}, "row 1: no `context`.*columns="),
        ([ROWS[0] | {"context": ["a"]}], {}, "`context` is a list"),
        ({"context": ["a"], "question": []}, {}, "differ in length"),
        (datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)), {}, "pass one of them"),
        (ROWS, {"lr": "high"}, "lr='high'"),
        (ROWS, {"epoch": 2}, "did you mean epochs"),
        (ROWS, {"model": 7}, "model=7"),
        (ROWS, {"val": 0.3}, "from a float"),
        (ROWS, {"val": ROWS, "holdout": 0.3}, "`val` or `holdout`"),
        (ROWS, {"preset": 3}, "pass a TOML file"),
        (ROWS, {"callbacks": [print]}, "metaqa.Callback"),
        (ROWS, {"per_domain": True}, "domains=NAME"),
        (ROWS, {"resume": True}, "`out`"),
    ],
)
def test_a_mistake_gets_a_user_error_that_names_no_flag(quick, data, settings, said):
    with pytest.raises(UserError, match=said) as caught:
        metaqa.finetune(data, **quick | settings)
    assert " --" not in str(caught.value).replace(" --help", "")


@pytest.mark.parametrize(
    "call",
    [
        lambda reader: reader.answer(["who?"], "red"),
        lambda reader: reader.answer_all(None),
        lambda reader: list(reader.answer_all([("who?", "red")])),
        lambda reader: list(reader.answer_all([{"question": "who?"}])),
        lambda reader: reader.evaluate([Example("1", "red", "who?", labelled=False)]),
        lambda reader: reader.evaluate(ROWS, colums={}),
        lambda reader: reader.save(None),
        lambda reader: Reader(reader.models * 2, reader.hardware).save("two"),
        lambda reader: Reader.load(None),
        lambda reader: Reader.load("any", max_answer_tokens="long"),
    ],
)
def test_a_reader_refuses_wrong_types(reader, call):
    with pytest.raises(UserError):
        call(reader)
