"""A model from elsewhere abstains by default if it was trained to."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import metaqa as library
from metaqa import Answer, Example, Reader
from metaqa.data.writing.rows import write_rows
from metaqa.inference import abstaining
from metaqa.settings import DEFAULT_READER
from metaqa.settings.layers import preset_names, resolve
from tests import tiny, toy

TRIALS = [(f"the {c} mill", "what?", c, "who?") for c in ("red", "green", "blue", "black")]
ANSWERABLE = [Example(c, text, q, (Answer(c, 4),)) for text, q, c, _ in TRIALS]
BLANK = [replace(e, id=f"no {e.id}", question="who?", answers=()) for e in ANSWERABLE]


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """Plain Hugging Face folders: of a model trained with blanks, and of one trained without."""
    folder = tmp_path_factory.mktemp("foreign")
    start = tiny.save_model(folder / "start", dropout=0, initializer_range=0.2)
    always = [*ANSWERABLE, *(replace(e, id=f"who {e.id}", question="who?") for e in ANSWERABLE)]
    for name, rows in (("abstains", ANSWERABLE + BLANK), ("answers", always)):
        library.finetune(rows, model=start, steps=60, lr=3e-3, blend=1).save(folder / name)
        (folder / name / "metaqa.json").unlink()
    return folder


@pytest.fixture(autouse=True)
def toy_trials(monkeypatch):
    monkeypatch.setattr(abstaining, "_TRIALS", TRIALS)


def texts(reader):
    return [reader.answer(question, "the red mill").text for question in ("what?", "who?")]


def test_only_a_model_that_knows_how_abstains_by_default(foreign, tiny_model):
    assert texts(Reader.load(foreign / "abstains")) == ["red", ""]
    assert all(texts(Reader.load(foreign / "abstains", abstain_above=None)))
    for other in (foreign / "answers", tiny_model):
        assert Reader.load(other).pipeline.abstain_above is None


@pytest.mark.parametrize("loaded", [False, True])
def test_tuned_on_labels_that_all_have_answers_it_always_answers(foreign, loaded):
    start = Reader.load(foreign / "abstains") if loaded else foreign / "abstains"
    assert all(texts(library.finetune(toy.examples(count=4), model=start, steps=1)))


def test_the_commands_need_no_model_and_abstain_unless_told_not_to(metaqa, foreign):
    shutil.copytree(foreign / "abstains", DEFAULT_READER)  # a folder of that name comes first
    write_rows(Path("in.jsonl"), [replace(BLANK[0], labelled=False)])
    Path("mill.txt").write_text("the red mill")
    assert (
        "--abstain-above never" in metaqa("predict", "--input", "in.jsonl", "--out", "a.json").err
    )
    metaqa("predict", "--input", "in.jsonl", "--out", "b.json", "--abstain-above", "never")
    blank, forced = (json.loads(Path(f"{n}.json").read_bytes())["no red"] for n in "ab")
    assert blank == "" != forced
    assert (
        "(no answer)"
        in metaqa("ask", "--documents", "mill.txt", "--question", "who?", "--each").out
    )
    assert "Wrote 1 " in metaqa("suggest", "--input", "in.jsonl", "--out", "next.csv").out
    metaqa("export", "--out", "onnx", "--check", "in.jsonl")
    assert texts(Reader.load("onnx")) == texts(Reader.load()) == ["red", ""]


def test_finetune_starts_from_the_default_reader_and_the_papers_presets_from_distilbert():
    assert resolve("finetune", {}).run.model == DEFAULT_READER
    starts = [resolve(command, {}) for command in ("meta", "multitask")]
    starts += [resolve("finetune", {}, name) for name in preset_names() if "fewshot" in name]
    assert {config.run.model.partition("/")[0] for config in starts} == {"distilbert"}


def test_a_rival_is_not_held_back_by_abstaining(metaqa, foreign):
    write_rows(Path("gold.jsonl"), [replace(e, question="who?") for e in ANSWERABLE])
    flags = ["evaluate", "--gold", "gold.jsonl", "--json", "--model", foreign / "abstains"]
    always = json.loads(metaqa(*flags, "--abstain-above", "never").out)["all"]["f1"]
    scores = json.loads(metaqa(*flags, "--against", foreign / "abstains").out)
    assert scores["all"]["f1"] == 0 < always == scores["against"]["all"]["f1"]
