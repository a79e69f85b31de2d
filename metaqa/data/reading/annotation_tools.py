"""The exports of Prodigy, doccano and Argilla, as flat rows that hold only what people marked."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from metaqa.data.alignment import from_utf16, whole_words
from metaqa.data.reading.columns import Columns, simplify
from metaqa.data.reading.findings import Finding
from metaqa.data.reading.literals import unpack
from metaqa.data.reading.records import as_list, as_object, as_offset, as_text
from metaqa.errors import UserError, option, some

_Row = dict[str, Any]
_PRODIGY_KEYS = {"_input_hash", "_task_hash", "_view_id"}
_DOCCANO_SPANS = ("label", "labels", "entities", "annotations")
_DOCCANO_KEYS = {"Comments", "relations", "doc_id", "annotation_approver"}
_RESPONSES = ".responses"
_SIGNS = {*_PRODIGY_KEYS, "spans", *_DOCCANO_SPANS, "responses", "external_id"}
_NESTED = ("meta", "metadata", "fields")  # where the tools keep what was imported
_NOT_AN_ANSWER = re.compile(
    r"(not?|non|un|wrong|incorrect)answer.*|question|evidence|context|notes?|comments?|rationale"
)


@dataclass
class _Marks:
    """What people did with one task."""

    answers: list[Any] | None = None  # texts and spans; None if nobody's work counts
    declined: bool = False  # someone saw it, and did not accept or submit it


@lru_cache(maxsize=256)
def may_be_export(keys: tuple[str, ...]) -> bool:
    return any(key in _SIGNS or key.endswith(_RESPONSES) for key in keys)


def flattened(row: _Row, columns: Columns) -> tuple[_Row, tuple[str, ...]]:
    """One of these tools' rows as a flat row, with its findings. Any other row stays as it is."""
    if not may_be_export(tuple(row)) or "answer" not in columns.names:
        return row, ()
    for tool, read in _TOOLS.items():
        try:
            if (marks := read(row, columns)) is not None:
                declined = marks.declined and marks.answers is None
                return _flat(row, marks, columns), (Finding.NOT_ACCEPTED,) * declined
        except UserError as error:
            raise UserError(f"in this {tool} export, {error}") from error
    return row, ()


def _flat(row: _Row, marks: _Marks, columns: Columns) -> _Row:
    flat = _imported(row, columns)
    fields = columns.pick(flat)
    for field in columns.required:
        if field not in fields:
            raise columns.lacking(field, flat)
    answers = None
    if marks.answers is not None:
        context = as_text(fields["context"], "context")
        spans = [_span(one, context) for one in _of_answer_kind(marks.answers)]
        answers = spans or [""]  # accepted with nothing marked: a blank answer
    return flat | {columns.renames.get("answer", "answers"): answers}


def _imported(row: _Row, columns: Columns) -> _Row:
    """The row with what was nested in it, and without anything that would be read as a label."""
    flat = dict(row)
    for key in _NESTED:
        if isinstance(nested := _parsed(row.get(key)), dict):
            flat = nested | flat
    if isinstance(flat.get("data"), str) and not columns.recognises("context", flat):
        flat["text"] = flat.pop("data")  # doccano 1.3 to 1.5
    labels = ("answer", "answer_start", "other_answers", "is_impossible", "annotations")
    return {
        key: value
        for key, value in flat.items()
        if key not in _NESTED and not any(columns.recognises(field, [key]) for field in labels)
    }


def _prodigy(row: _Row, columns: Columns) -> _Marks | None:
    """`answer` is the annotator's verdict on `spans`, and is absent until there is one."""
    verdict = row.get("answer")
    has_verdict = isinstance(verdict, str) and verdict in ("accept", "reject", "ignore")
    is_unseen = not _PRODIGY_KEYS.isdisjoint(row) and not columns.recognises("answer", row)
    if not is_unseen and not (has_verdict and not {*_PRODIGY_KEYS, "spans"}.isdisjoint(row)):
        return None
    if verdict != "accept":
        return _Marks(declined=has_verdict)
    typed = row.get(columns.renames.get("answer", "user_input"))
    return _Marks(_items(row.get("spans")) or _items(typed))


def _doccano(row: _Row, columns: Columns) -> _Marks | None:
    """Spans are `[start, end, label]`, or objects with `start_offset` and `end_offset`."""
    certain = not _DOCCANO_KEYS.isdisjoint(row)
    key = next((key for key in _DOCCANO_SPANS if key in row), None)
    if not key or isinstance(row.get("data"), dict) or (key == "entities" and not certain):
        return None
    own_answer = columns.recognises("answer", row.keys() - {key})
    if (own_answer and not certain) or not isinstance(items := _parsed(row[key]), list):
        return None
    if (own_answer and not items) or not all(map(_is_doccano_span, items)):
        return None
    context = as_text(columns.pick(_imported(row, columns)).get("context"), "context")
    spans = []
    for item in items:
        if isinstance(item, dict):
            item = [item["start_offset"], item.get("end_offset"), item.get("label")]
        start, end = _code_points(context, as_offset(item[0]), as_offset(item[1]))
        spans.append({"start": start, "end": end, "label": item[2]})
    return _Marks(spans)


def _is_doccano_span(item: Any) -> bool:
    if isinstance(item, list):
        return len(item) == 3 and str(item[0]).isdecimal() and str(item[1]).isdecimal()
    return isinstance(item, dict) and "start_offset" in item


def _code_points(context: str, start: int, end: int) -> tuple[int, int]:
    """doccano's editor counts an emoji as two; spans that were imported into it count one."""
    readings = [from_utf16(context, start, end), (start, end)]
    readings = [(a, b) for a, b in readings if 0 <= a < b <= len(context)]
    words = [(a, b) for a, b in readings if context[a:b] == context[a:b].strip()]
    return (whole_words(context, words) or readings or [(start, end)])[0]


def _argilla(row: _Row, columns: Columns) -> _Marks | None:
    """Only submitted responses count: neither drafts nor suggestions, which are a model's."""
    if (questions := _argilla_responses(row)) is None:
        return None
    given = {name: responses for name, responses in questions.items() if responses}
    names = [name for name in questions if columns.recognises("answer", [name])]
    if not names and "answer" not in columns.renames:
        names = [name for name in given if any(_holds_spans(r.get("value")) for r in given[name])]
    if not given:
        return _Marks()
    if len(names) != 1:
        raise UserError(
            f"it is unclear which of {some(list(questions))} holds the answers; name it with "
            + option("columns", ["answer=NAME"])
        )
    # Nested exports give no response's status, only the record's.
    default = "draft" if row.get("status") in ("pending", "discarded") else "submitted"
    responses = questions[names[0]]
    submitted = [r for r in responses if (r.get("status") or default) == "submitted"]
    if not submitted:
        return _Marks(declined=bool(responses))
    values = [_items(response.get("value")) for response in submitted]
    if not all(r.get("status") for r in submitted) and len(set(map(_answers_in, values))) > 1:
        raise UserError(
            "the responses disagree, and nothing says which were submitted and which discarded; "
            "export with `flatten=True`, and keep each response's status"
        )
    return _Marks([item for value in values for item in value])


def _answers_in(items: list[Any]) -> frozenset[tuple[int, int] | str]:
    """A response's spans and typed answers, in a form that can be compared."""
    return frozenset(
        (as_offset(item.get("start")), as_offset(item.get("end")))
        if isinstance(item, dict)
        else as_text(item, "answer").strip()
        for item in _of_answer_kind(items)
    )


def _argilla_responses(row: _Row) -> dict[str, list[_Row]] | None:
    """The responses to each of the project's questions, each with its `value` and `status`."""
    if isinstance(row.get("fields"), dict) and isinstance(row.get("responses"), dict):
        return {
            name: [as_object(one, "a response") for one in as_list(responses)]
            for name, responses in row["responses"].items()
        }
    questions = {}
    for key in (key for key in row if key.endswith(_RESPONSES)):
        statuses = iter(_items(_parsed(row.get(f"{key}.status"))))
        values = _items(_parsed(row[key]))
        responses = [{"value": value, "status": next(statuses, None)} for value in values]
        questions[key.removesuffix(_RESPONSES)] = responses
    if "external_id" in row:  # Argilla 1 has a column for each question, and one of suggestions
        for name in (name for name in row if f"{name}-suggestion" in row):
            questions[name] = [as_object(one, "a response") for one in _items(_parsed(row[name]))]
    return questions or None


def _holds_spans(value: Any) -> bool:
    return any(isinstance(item, dict) and "start" in item for item in _items(value))


def _parsed(value: Any) -> Any:
    """A list or an object that a CSV file holds as text."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", "array(")):
        with suppress(UserError):
            return unpack(value)
    return value


def _items(value: Any) -> list[Any]:
    """A list, also from the object of lists that Hugging Face makes of a list of objects."""
    if isinstance(value, str) and value.startswith(("[{", "[]")):
        value = _parsed(value)
    if isinstance(value, dict) and all(isinstance(column, list) for column in value.values()):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=False)]
    return [] if value == "" or value != value else as_list(value)  # pandas has NaN for none


def _of_answer_kind(marks: list[Any]) -> list[Any]:
    """Without spans whose label says that they are something else."""
    kinds = [
        simplify(as_text(m.get("label"), "label")) if isinstance(m, dict) else "" for m in marks
    ]
    wanted = {kind for kind in kinds if not _NOT_AN_ANSWER.fullmatch(kind)}
    if len(wanted) > 1 and not (wanted := {kind for kind in wanted if "answer" in kind}):
        raise UserError(
            f"spans have the labels {some(sorted(set(kinds)))}; label the answers ANSWER"
        )
    return [mark for mark, kind in zip(marks, kinds, strict=True) if kind in wanted]


def _span(mark: Any, context: str) -> Any:
    if not isinstance(mark, dict):
        return mark
    start, end = as_offset(mark.get("start")), as_offset(mark.get("end"))
    if not 0 <= start < end <= len(context):
        raise UserError(
            f"the span from {start} to {end} is not within the passage; "
            "export the text that was annotated"
        )
    text = as_text(mark.get("text"), "text") or context[start:end]
    return {"text": text, "answer_start": start, "end": end}


_TOOLS: dict[str, Callable[[_Row, Columns], _Marks | None]] = {
    "Prodigy": _prodigy,
    "Argilla": _argilla,
    "doccano": _doccano,
}
