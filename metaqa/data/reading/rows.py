"""One question a row: Hugging Face rows, sheet rows, and the questions inside other formats."""

import re
from typing import Any

from metaqa.data.alignment import marked_span
from metaqa.data.reading.columns import simplify
from metaqa.data.reading.literals import unpack
from metaqa.data.reading.records import (
    QuestionRecord,
    Stated,
    as_flag,
    as_list,
    as_offset,
    as_shown,
    as_text,
)
from metaqa.data.reading.suggestions import is_suggestion, reviewed
from metaqa.errors import UserError

_ANSWER_KEYS = {"text": "text", "answer": "text", "answerstart": "start", "start": "start"}
_START_AND_END = re.compile(r"\s*\(\s*(-?\d+)\s*,\s*(-?\d+)\s*\)\s*")


def read(place: str, fields: dict[str, Any], needs_question: bool = True) -> QuestionRecord:
    """`fields` are under our names."""
    context = as_text(fields.get("context"), "context")
    question = as_text(fields.get("question"), "question")
    if needs_question and not question.strip():
        return QuestionRecord(place, as_shown(fields.get("id")), context, question, None)
    others = _texts(_unpacked(fields.get("other_answers"), context))
    repairs: list[str] = []
    if is_suggestion(fields):
        fields, repairs = reviewed(fields, context)
    answers = _answers(fields, context, repairs)
    if "is_impossible" in fields and as_flag(fields["is_impossible"], "is_impossible"):
        if any(text.strip() for text, _ in answers or ()):
            raise UserError("the question has an answer, yet `is_impossible`; remove one of them")
        answers = []
    elif answers == [] and not others and _said_answerable(fields):
        answers = [("", None)]  # said to have an answer, so it is reported as blank
    return QuestionRecord(
        place,
        as_text(fields.get("id"), "id"),
        context,
        question,
        [] if answers is None and others else answers,
        others,
        as_text(fields.get("domain"), "domain").strip(),
        tuple(repairs),
    )


def _said_answerable(fields: dict[str, Any]) -> bool:
    """Whether `is_impossible`, which is not true, is false and not just empty."""
    return bool(as_text(fields.get("is_impossible"), "is_impossible").strip())


def _answers(fields: dict[str, Any], context: str, repairs: list[str]) -> list[Stated] | None:
    value = _unpacked(fields.get("answer"), context)
    if value is None:
        return None
    items = as_list(value)
    if "answer_start" in fields and not any(isinstance(item, dict) for item in items):
        starts, end = _offsets(items, _unpacked(fields["answer_start"], ""))
        items = [{"text": items, "answer_start": starts, "end": end}]
    answers: list[Stated] = []
    for item in items:
        if not isinstance(item, dict):
            answers.append((as_text(item, "answer"), None))
            continue
        if "text" in item and "answer_start" in item:  # the usual spelling, and much the quickest
            stated = _paired(item["text"], item["answer_start"])
        else:
            parts = {_ANSWER_KEYS.get(simplify(key)): part for key, part in item.items()}
            if "text" not in parts:
                raise UserError("an answer has no `text`; give each its `text` and `answer_start`")
            stated = _paired(parts["text"], parts.get("start"))
        if len(stated) == 1 and isinstance(end := item.get("end"), str | int):
            [(text, start)] = stated
            text, took = marked_span(context, text, start or 0, as_offset(end))
            stated = [(text, start)]
            repairs += took
        answers += stated
    return answers


def _offsets(texts: list[Any], cell: Any) -> tuple[Any, Any]:
    """The starts in a cell, and the end if it holds one answer's `(start, end)`."""
    if isinstance(cell, str) and (pair := _START_AND_END.fullmatch(cell)):
        return pair[1], pair[2]
    if isinstance(cell, list) and (len(texts), len(cell)) == (1, 2):
        return cell[0], cell[1]
    return cell, None


def _paired(texts: Any, starts: Any) -> list[Stated]:
    texts = [""] if texts is None else as_list(texts)  # null is blank, unlike an empty list
    starts = [None] * len(texts) if starts in (None, "", []) else as_list(starts)
    if texts and len(texts) != len(starts):
        raise UserError(f"{len(texts)} answers have {len(starts)} offsets; give one each")
    return [(as_text(t, "answer"), as_offset(s)) for t, s in zip(texts, starts, strict=False)]


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(text for item in as_list(value) if (text := as_text(item, "answer")).strip())


def _unpacked(value: Any, context: str) -> Any:
    """A printed list as a list. An answer such as "[1]" that is in its passage stays text."""
    printed = isinstance(value, str) and value.lstrip().startswith(("[", "{", "array("))
    return unpack(value) if printed and (value == "[]" or value.strip() not in context) else value
