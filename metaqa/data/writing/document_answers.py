"""The answers of `ask`, as JSON Lines or sheets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from metaqa.data.reading.columns import CONFIDENCE, DOCUMENT
from metaqa.data.reading.document_table import NOT_READ, heading
from metaqa.data.reading.records import as_json
from metaqa.data.writing.rows import json_line
from metaqa.data.writing.sheets import review_row, write_sheet
from metaqa.examples import DocumentAnswer, Example, Prediction
from metaqa.files import atomic

ANSWER_SUFFIXES = (".jsonl", ".xlsx", ".csv")
_Found = Sequence[tuple[Example, list[DocumentAnswer]]]  # each question, and its answers


def write_document_answers(
    path: Path, found: _Found, each: bool, domain: str, passed_over: Mapping[str, str]
) -> None:
    """A row for each answer, and one for a question that has none.

    With `each` there is a table too, and rows that say why each file in `passed_over` was not read.
    """
    unread = passed_over if each else {}
    with atomic(path) as partial:
        if path.suffix.lower() == ".jsonl":
            with partial.open("w", encoding="utf-8", newline="") as handle:
                handle.writelines(map(json_line, _json_rows(found, unread)))
        elif each and path.suffix.lower() == ".csv":
            write_sheet(partial, _table(found, unread))
        else:
            rows = (
                _sheet_row(question, answer, number, domain)
                for question, answers in found
                for number, answer in enumerate(answers or [_no_answer(question)], 1)
            )
            write_sheet(partial, rows, {"table": _table(found, unread)} if each else {})


def _json_rows(found: _Found, unread: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    for question, answers in found:
        yield from (_json_row(question, answer) for answer in answers or [_no_answer(question)])
        for name, why in unread.items():
            blank = replace(_no_answer(question), document=name)
            yield _json_row(question, blank) | {"passed_over": as_json(why)}


def _no_answer(question: Example) -> DocumentAnswer:
    return DocumentAnswer(question.question, "", "", 0, 0, 0.0, 0.0, None, "", "", 0)


def _json_row(question: Example, answer: DocumentAnswer) -> dict[str, Any]:
    others = {"columns": dict(question.other_columns)} if question.other_columns else {}
    return {"id": question.id, **asdict(answer), "document": as_json(answer.document), **others}


def _sheet_row(question: Example, answer: DocumentAnswer, number: int, domain: str) -> Any:
    key = question.id if number == 1 else f"{question.id}#{number}"  # 1/2 would become a date
    start = answer.start - answer.context_start if answer.text else 0
    return review_row(
        replace(question, id=key, context=answer.context, domain=domain),
        Prediction(answer.text, start, start + len(answer.text), answer.confidence),
        document=answer.document,
        page=answer.page,
        sentence=answer.sentence,
    )


def _table(found: _Found, unread: Mapping[str, str]) -> list[dict[str, Any]]:
    """A row for each document, with each question's answer and its confidence."""
    rows: list[dict[str, Any]] = [{DOCUMENT: answer.document} for answer in found[0][1]]
    for question, answers in found:
        name = heading(question.question.strip(), rows[0])
        for row, answer in zip(rows, answers, strict=True):
            row |= {name: answer.text, name + CONFIDENCE: answer.confidence}
    return rows + [{DOCUMENT: name, NOT_READ: why} for name, why in unread.items()]
