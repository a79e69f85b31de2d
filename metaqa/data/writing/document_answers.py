"""The files of `ask`: the questions that it reads, and the answers that it writes."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

from metaqa.data.reading import formats
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.text import decode, read_bytes
from metaqa.data.writing.rows import json_line
from metaqa.data.writing.sheets import review_row, write_sheet
from metaqa.errors import UserError
from metaqa.examples import DocumentAnswer, Example, Prediction
from metaqa.files import atomic
from metaqa.settings import ReadSettings

ANSWER_SUFFIXES = (".jsonl", ".xlsx", ".csv")
_Found = Sequence[tuple[Example, list[DocumentAnswer]]]  # each question, and its answers


class _QuestionColumns(Columns):
    """A question needs no passage here, and all else in its row is the user's own."""

    names: ClassVar = {
        field: Columns.names[field] for field in ("id", "question", "data", "paragraphs", "qas")
    }
    required = ("question",)


def read_questions(path: Path, settings: ReadSettings) -> list[Example]:
    """From a .txt file, a question a line; or from any file of data, with its other columns."""
    if not path.is_file():
        raise UserError(f"{path}: no such file; check the path")
    if path.suffix.lower() != ".txt":
        columns = _QuestionColumns(settings.columns, keep_others=True)
        records = formats.read_records(path, settings, columns)
        rows = [(record.id, record.question, record.other_columns) for record in records]
    else:
        try:
            lines = decode(read_bytes(path), settings.encoding).splitlines()
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        rows = [("", line, ()) for line in lines]
    questions = [
        Example(key or str(number), "", question.strip(), labelled=False, _columns=others)
        for number, (key, question, others) in enumerate(rows, 1)
        if question.strip()
    ]
    if not questions:
        raise UserError(f"{path}: holds no questions; write one on each line")
    return questions


def write_document_answers(path: Path, found: _Found, each: bool, domain: str) -> None:
    """A row for each answer, and one for a question that has none. With `each`, a table too."""
    pairs = [
        (question, answer, number)
        for question, answers in found
        for number, answer in enumerate(answers or [_no_answer(question)], 1)
    ]
    with atomic(path) as partial:
        if path.suffix.lower() == ".jsonl":
            with partial.open("w", encoding="utf-8", newline="") as handle:
                handle.writelines(json_line(_json_row(q, answer)) for q, answer, _ in pairs)
        elif each and path.suffix.lower() == ".csv":
            write_sheet(partial, _table(found))
        else:
            rows = (_sheet_row(*pair, domain) for pair in pairs)
            write_sheet(partial, rows, {"table": _table(found)} if each else {})


def _no_answer(question: Example) -> DocumentAnswer:
    return DocumentAnswer(question.question, "", "", 0, 0, 0.0, 0.0, None, "", "", 0)


def _json_row(question: Example, answer: DocumentAnswer) -> dict[str, Any]:
    others = {"columns": dict(question.other_columns)} if question.other_columns else {}
    return {"id": question.id, **asdict(answer), **others}


def _sheet_row(question: Example, answer: DocumentAnswer, number: int, domain: str) -> Any:
    key = question.id if number == 1 else f"{question.id}/{number}"
    start = answer.start - answer.context_start if answer.text else 0
    return review_row(
        replace(question, id=key, context=answer.context, domain=domain),
        Prediction(answer.text, start, start + len(answer.text), answer.confidence),
        document=answer.document,
        page=answer.page,
        sentence=answer.sentence,
    )


def _table(found: _Found) -> list[dict[str, Any]]:
    """A row for each document, with each question's answer and its confidence."""
    rows: list[dict[str, Any]] = [{"document": answer.document} for answer in found[0][1]]
    for question, answers in found:
        name = question.question
        while name in rows[0]:
            name += " (again)"
        for row, answer in zip(rows, answers, strict=True):
            row |= {name: answer.text, f"{name} confidence": answer.confidence}
    return rows
