"""Each data set's own file format, as rows that `load_examples` reads."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

_Rows = Iterator[dict[str, Any]]
_SUBJQA_MARKER = "ANSWERNOTFOUND"


def _row(context: str, question: str, answers: list[Any]) -> dict[str, Any]:
    return {"context": context, "question": question, "answers": answers}


def _unstopped(answer: str) -> str:
    """Typed answers end in a full stop, whether or not the passage has one there."""
    return answer.rstrip(" .")


def _paragraphs(path: Path) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    for article in json.loads(path.read_bytes())["data"]:
        for paragraph in article["paragraphs"]:
            yield from ((paragraph, asked) for asked in paragraph["qas"])


def _squad(path: Path) -> _Rows:
    for paragraph, asked in _paragraphs(path):
        yield _row(paragraph["context"], asked["question"], asked["answers"])


def _quoref(path: Path) -> _Rows:
    """Several spans are the parts of one answer, which a reader cannot give."""
    return (row for row in _squad(path) if len(row["answers"]) == 1)


def _ropes(path: Path) -> _Rows:
    for paragraph, asked in _paragraphs(path):
        context = f"{paragraph['situation']} {paragraph['background']}"
        yield _row(context, asked["question"], [answer["text"] for answer in asked["answers"]])


def _subjqa(path: Path) -> _Rows:
    for row in csv.DictReader(io.StringIO(path.read_text("utf-8"))):
        if (text := row["human_ans_spans"].removesuffix(_SUBJQA_MARKER).strip()) != "":
            start = int(row["human_ans_indices"].strip("()").partition(",")[0])
            review = row["review"].removesuffix(_SUBJQA_MARKER).rstrip()
            yield _row(review, row["question"], [{"text": text, "answer_start": start}])


def _sleepqa(path: Path) -> _Rows:
    for row in json.loads(path.read_bytes()):
        yield _row(row["ctxs"][0]["text"], row["question"], row["answers"])


def _tatqa(path: Path) -> _Rows:
    for report in json.loads(path.read_bytes()):
        context = " ".join(paragraph["text"] for paragraph in report["paragraphs"])
        for asked in report["questions"]:
            if (asked["answer_type"], asked["answer_from"]) == ("span", "text"):
                yield _row(context, asked["question"], asked["answer"])


def _tweetqa(path: Path) -> _Rows:
    for row in json.loads(path.read_bytes()):
        yield _row(row["Tweet"], row["Question"], [_unstopped(a) for a in row["Answer"]])


def _fairytaleqa(path: Path) -> _Rows:
    with zipfile.ZipFile(path) as archive:
        for name in sorted(archive.namelist()):
            for row in csv.DictReader(io.StringIO(archive.read(name).decode())):
                if row["ex_or_im"] == "explicit":
                    yield _row(row["content"], row["question"], [_unstopped(row["answer1"])])


ROW_READERS: dict[str, Callable[[Path], _Rows]] = {
    "bipar": _squad,
    "fairytaleqa": _fairytaleqa,
    "new_wiki": _squad,
    "quoref": _quoref,
    "reddit": _squad,
    "ropes": _ropes,
    "sleepqa": _sleepqa,
    "subjqa": _subjqa,
    "tatqa": _tatqa,
    "tweetqa": _tweetqa,
}
