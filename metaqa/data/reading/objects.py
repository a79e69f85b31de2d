"""Objects to records. Their keys tell the formats apart.

SQuAD is `data` > `paragraphs` > `qas`; simpletransformers and MRQA start at the passage that
holds `qas`; a flat row is a question that holds its own passage.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from metaqa.data.reading import annotation_tools, label_studio, mrqa, rows
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.records import QuestionRecord, as_list, as_object, as_text
from metaqa.data.reading.suggestions import OWN_MARK, heed_own_mark
from metaqa.errors import UserError

MAX_DEPTH = 20
_INHERITED = ("context", "domain")


def read(
    place: str, value: Any, columns: Columns, outer: Mapping[str, Any] = {}, depth: int = 0
) -> Iterator[QuestionRecord]:
    """The questions in a JSON value, blank ones too. `outer` has fields of enclosing objects."""
    try:
        if depth > MAX_DEPTH:
            raise UserError(f"nesting is over the limit of {MAX_DEPTH} levels; flatten the data")
        name, children = "item", value
        if not isinstance(value, list):
            value = as_object(value, "a passage or a question")
            value, found = annotation_tools.flattened(value, columns)
            fields = {**outer, **columns.pick(value)}
            if not depth and list(fields) == ["header"]:  # the first line of an MRQA file
                return
            if not (name := _holder(fields, columns)):
                if isinstance(fields.get("id"), str) and depth:
                    place = f"{place}, id {fields['id']}"
                record = _record(place, value, fields, columns)
                record.repairs += found
                yield record
                return
            children = as_list(fields[name])
            outer = {key: fields[key] for key in _INHERITED if key in fields}
    except UserError as error:
        raise UserError(f"{place}: {error}") from error
    for number, child in enumerate(children, 1):
        yield from read(f"{place}, {name} {number}", child, columns, outer, depth + 1)


def _holder(fields: dict[str, Any], columns: Columns) -> str:
    """The key under which an object holds its questions; empty if it is itself a question."""
    if "qas" in fields:
        return "qas"
    if "question" in fields:
        return ""
    if "paragraphs" in fields:
        return "paragraphs"
    data = fields.get("data")
    is_task = isinstance(data, dict) and (
        "annotations" in fields or columns.recognises("question", data)
    )
    return "data" if "data" in fields and not is_task else ""


def _record(place: str, value: Any, fields: dict[str, Any], columns: Columns) -> QuestionRecord:
    if "question" not in fields and "data" in fields:  # a Label Studio task
        value = fields["data"]
        fields = fields | columns.pick(value)
        context = as_text(fields.get("context"), "context")
        label_studio.refuse_address(context, in_task=True)
        if fields.get("annotations"):
            fields["answer"] = label_studio.answers(fields["annotations"], context)
    for required in columns.required:
        if required not in fields:
            raise columns.lacking(required, value)
    if isinstance(fields.get("question"), list | dict):
        raise UserError(
            'several questions in one row; write a row for each (in pandas, orient="records")'
        )
    record = rows.read(place, fields, columns.needs_question)
    record.other_columns = columns.other_columns(value)
    label_studio.refuse_address(record.context, in_task=False)  # its flat exports
    if "detected_answers" in fields:
        record = mrqa.add_spans(record, fields["detected_answers"])
    if OWN_MARK in fields:
        heed_own_mark(record, fields[OWN_MARK])
    return record
