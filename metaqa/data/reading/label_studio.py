"""Label Studio's JSON export: a task's `data`, and the `annotations` made on it."""

import re
from typing import Any

from metaqa.data.reading.records import as_flag, as_list, as_object, as_offset, as_text
from metaqa.errors import UserError

_UPLOAD = re.compile(r"/data/(upload/\d+/|local-files/\?d=).*")
_ADDRESS = re.compile(r"[a-z][a-z\d-]{1,15}://\S+|(/|[A-Z]:\\|upload/).*\.(txt|md|html?|json|pdf)")
_NOTES = re.compile(r"note|comment|remark|feedback|reason|rationale", re.IGNORECASE)


def answers(annotations: Any, context: str) -> list[Any] | None:
    """The answers of all annotations that were not cancelled; None if there is no such one."""
    made = [as_object(annotation, "an annotation") for annotation in as_list(annotations)]
    kept = [one for one in made if not as_flag(one.get("was_cancelled"), "was_cancelled")]
    if not kept:
        return None
    results = [[*map(_named_value, as_list(one.get("result")))] for one in kept]
    marked = [any("start" in value for _, value in result) for result in results]
    # A text box that anyone used beside a marked span is for notes.
    notes = {name for r, m in zip(results, marked, strict=True) if m for name, _ in r if name}
    found: list[Any] = []
    for result, has_span in zip(results, marked, strict=True):
        spans: dict[tuple[int, int], Any] = {}  # each label or note on a span repeats it
        for name, value in result:
            if "start" in value:
                span = _span(value, context)
                spans.setdefault((span["answer_start"], span["end"]), span)
            elif not has_span and name not in notes and not _NOTES.search(name):
                found += as_list(value.get("text"))
        found += spans.values()
    return found or [""]  # submitted with nothing marked: a blank answer


def _named_value(item: Any) -> tuple[str, dict[str, Any]]:
    result = as_object(item, "a result")
    value = as_object(result.get("value", {}), "a result's `value`")
    return as_text(result.get("from_name"), "from_name"), value


def _span(value: dict[str, Any], context: str) -> dict[str, Any]:
    start, end = as_offset(value["start"]), as_offset(value.get("end"))
    text = "" if isinstance(value.get("text"), list) else as_text(value.get("text"), "text")
    if not text and not 0 <= start <= end <= len(context):
        raise UserError(
            f"the span from {start} to {end} has no text and is not within the passage; "
            "export the text that was annotated"
        )
    return {"text": text or context[start:end], "answer_start": start, "end": end}


def refuse_address(context: str, in_task: bool) -> None:
    """A project that loads its passages from files exports only where they are."""
    if _UPLOAD.fullmatch(context) or (in_task and _ADDRESS.fullmatch(context.strip())):
        raise UserError(
            f"the passage is a file's address, {context[:80]!r}, not its text; "
            "put each file's text in place of its address"
        )
