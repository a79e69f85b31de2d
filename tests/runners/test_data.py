import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from metaqa.data.augmentation import wordnet
from metaqa.data.reading.loading import load
from metaqa.data.writing.rows import write_rows
from metaqa.examples import Answer, Example
from runners import data
from runners.cli import guarded
from tasks import robustqa

INPUTS = Path(__file__).parents[1] / "inputs"
Capture = pytest.CaptureFixture[str]


def run(*arguments: object) -> int:
    return guarded(data.main, [str(argument) for argument in arguments])


def report(capsys: Capture, *arguments: object) -> Any:
    assert run("check", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_check_counts_and_names_repairs(capsys: Capture) -> None:
    path = INPUTS / "padded-answer.json"
    assert report(capsys, path)["files"][str(path)] == {
        "questions": 1,
        "passages": 1,
        "unanswerable": 0,
        "unlabelled": 0,
        "passage_words": {"median": 7, "p95": 7, "max": 7},
        "answer_words": {"median": 2, "p95": 2, "max": 2},
        "findings": {"trimmed": ["a"]},
        "no_window": [],
    }
    assert run("check", path, INPUTS / "one-id-two-questions.json", INPUTS / "flat.jsonl") == 0
    out = capsys.readouterr().out
    assert "1 had white space trimmed from an answer: a" in out
    assert "...): dup" in out
    assert "Passages that two files share: 2" in out
    assert run("check", path, "--strict") == 2


def test_check_finds_passages_shared_by_splits(tmp_path: Path, capsys: Capture) -> None:
    train, val = tmp_path / "train" / "x.jsonl", tmp_path / "val" / "x.jsonl"
    write_rows(train, [Example("1", "A  mill", "Who?"), Example("2", "A river", "Who?")])
    write_rows(val, [Example("2", "a mill", "Who?"), Example("3", "a mill", "Why?")])
    overlap = {"passages": 1, "questions": {str(train): ["1"], str(val): ["2", "3"]}}
    assert report(capsys, tmp_path, "--strict")["overlaps"] == [overlap]


def test_check_finds_answers_that_no_window_holds(
    tmp_path: Path, tiny_model: Path, capsys: Capture
) -> None:
    path, passage = tmp_path / "x.jsonl", "red " * 600
    spans = {"fits": Answer(passage[:799], 0), "long": Answer(passage[:1999], 0)}
    write_rows(path, [Example(key, passage, "Who?", (span,)) for key, span in spans.items()])
    assert report(capsys, path, "--model", tiny_model)["files"][str(path)]["no_window"] == ["long"]
    (tmp_path / "config.json").write_text("{}")  # a model without a tokenizer
    assert report(capsys, path, "--model", tmp_path)["files"][str(path)]["no_window"] is None


def test_check_finds_the_published_overlap(real_data: Path, capsys: Capture) -> None:
    train, val = (real_data / "robustqa" / f"oodomain_{split}" for split in ("train", "val"))
    [overlap] = report(capsys, train, val, "--overlap-tokens", 300)["overlaps"]
    assert len(overlap["questions"][str(val / "relation_extraction")]) == 4


def test_convert_keeps_every_question(tmp_path: Path, capsys: Capture) -> None:
    out = tmp_path / "new" / "rows.jsonl"
    assert run("convert", INPUTS / "label-studio.json", "--out", out) == 0
    streams = capsys.readouterr()
    assert streams.out == f"{out}: 2 questions\n"
    assert streams.err == ""
    assert load(out) == load(INPUTS / "label-studio.json")


def test_split_writes_both_sides(tmp_path: Path) -> None:
    examples = [Example(str(i), f"Passage {i // 2}", "Who?", domain="x") for i in range(20)]
    write_rows(tmp_path / "all.jsonl", examples)
    assert run("split", tmp_path / "all.jsonl", "--out", tmp_path, "--share", 0.3) == 0
    train, val = load(tmp_path / "train.jsonl"), load(tmp_path / "val.jsonl")
    assert (len(val), {*train, *val}) == (6, set(examples))


def test_augment_writes_only_copies(tmp_path: Path) -> None:
    source, out = INPUTS / "sheet.csv", tmp_path / "copies.jsonl"
    assert run("augment", source, "--copies", 3, "--augment", "repeat", "--out", out) == 0
    copies = load(out)
    assert [copy.answers for copy in copies] == [example.answers for example in load(source)] * 3
    assert not {copy.id for copy in copies} & {"007", "008"}


def test_download_can_get_wordnet_alone(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    calls: list[str] = []
    monkeypatch.setattr(wordnet, "install", lambda: calls.append("wordnet"))
    monkeypatch.setattr(robustqa, "download", lambda *_: calls.append("benchmark") or [])
    assert run("download", "--only", "wordnet") == run("download", "--out", tmp_path) == 0
    assert calls == ["wordnet", "benchmark", "wordnet"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("convert val.jsonl --out rows.csv", "ends in .jsonl"),
        ("convert val.jsonl --out val.jsonl", "is also an input"),
        ("convert val.jsonl --out x.jsonl --encoding klingon", "--encoding klingon"),
        ("convert absent --out x.jsonl", "absent: no such file"),
        ("convert . --out x.jsonl", "lies inside the input"),
        ("split . --out parts", "lies inside the input"),
        ("augment . --out new/x.jsonl --augment repeat", "lies inside the input"),
        ("split val.jsonl --out .", "is also an input"),
        ("split val.jsonl --out val.jsonl", "val.jsonl is not a folder"),
        ("split val.jsonl --out x --share 20", "between 0 and 1"),
        ("split val.jsonl --out x", "needs two passages"),
        ("augment val.jsonl --out x.jsonl --augment none", "makes no copies"),
    ],
)
def test_mistakes_end_with_one_message_and_no_file(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: Capture, arguments: str, words: str
) -> None:
    monkeypatch.chdir(tmp_path)
    write_rows(Path("val.jsonl"), [Example("1", "A mill", "Who?")])
    assert run(*arguments.split()) == 2
    assert words in capsys.readouterr().err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["val.jsonl"]


def test_check_needs_no_torch_and_no_utf8_console(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    write_rows(tmp_path / "x.jsonl", [Example("é", "A mill", "Who?", (), ("river",))] * 2)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [sys.executable, "-X", "importtime", "-m", "runners.data", "check", str(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "(answers merged): \\xe9" in done.stdout
    assert "tyro" in imported
    assert not imported & {"torch", "transformers", "pyarrow", "openpyxl", "nltk"}
