"""Label Studio's JSON export: a task's `data`, and the `annotations` made on it."""

from typing import Any

from metaqa.data.formats.records import as_flag, as_list, as_object, as_offset, as_text


def answers(annotations: Any, context: str) -> list[Any] | None:
    """The answers of all annotations that were not cancelled; None if there is no such one."""
    made = [as_object(annotation, "an annotation") for annotation in as_list(annotations)]
    kept = [one for one in made if not as_flag(one.get("was_cancelled"), "was_cancelled")]
    if not kept:
        return None
    found: list[Any] = []
    for result in (result for one in kept for result in as_list(one.get("result"))):
        value = as_object(as_object(result, "a result").get("value", {}), "a result's `value`")
        if "start" in value:
            start, end = as_offset(value["start"]), as_offset(value.get("end"))
            text = as_text(value.get("text"), "text") or context[start : max(end, 0)]
            found.append({"text": text, "answer_start": start})
        else:  # typed into a text area
            found += as_list(value.get("text"))
    return found or [""]  # submitted with nothing marked: a blank answer
