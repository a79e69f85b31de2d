"""One question a row: Hugging Face rows, sheet rows, and the questions inside other formats."""

from typing import Any

from metaqa.data.formats.columns import simplify
from metaqa.data.formats.literals import unpack
from metaqa.data.formats.records import Record, Stated, as_flag, as_list, as_offset, as_text
from metaqa.errors import UserError

_ANSWER_KEYS = {"text": "text", "answer": "text", "answerstart": "start", "start": "start"}


def read(place: str, fields: dict[str, Any]) -> Record:
    """`fields` are under our names, and hold a context and a question."""
    context = as_text(fields["context"], "context")
    question = as_text(fields["question"], "question")
    if not question.strip():
        raise UserError("the question is blank; fill it in or delete the row")
    others = _texts(_unpacked(fields.get("other_answers"), context))
    answers = _answers(fields, context)
    if "is_impossible" in fields and as_flag(fields["is_impossible"], "is_impossible"):
        if any(text.strip() for text, _ in answers or ()):
            raise UserError("the question has an answer, yet `is_impossible`; remove one of them")
        answers = []
    elif fields.get("is_impossible") is False and answers == [] and not others:
        answers = [("", None)]  # said to have an answer, so it is reported as blank
    return Record(
        place,
        as_text(fields.get("id"), "id"),
        context,
        question,
        [] if answers is None and others else answers,
        others,
        as_text(fields.get("domain"), "domain").strip(),
    )


def _answers(fields: dict[str, Any], context: str) -> list[Stated] | None:
    value = _unpacked(fields.get("answer"), context)
    if value is None:
        return None
    if "answer_start" in fields and not any(isinstance(item, dict) for item in as_list(value)):
        return _paired(value, _unpacked(fields["answer_start"], ""))
    answers: list[Stated] = []
    for item in as_list(value):
        if not isinstance(item, dict):
            answers.append((as_text(item, "answer"), None))
            continue
        if "text" in item and "answer_start" in item:  # the usual spelling, and much the quickest
            answers += _paired(item["text"], item["answer_start"])
            continue
        parts = {_ANSWER_KEYS.get(simplify(key)): part for key, part in item.items()}
        if "text" not in parts:
            raise UserError("an answer has no `text`; give each its `text` and `answer_start`")
        answers += _paired(parts["text"], parts.get("start"))
    return answers


def _paired(texts: Any, starts: Any) -> list[Stated]:
    texts = as_list(texts)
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
