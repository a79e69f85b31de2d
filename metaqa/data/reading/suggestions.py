"""Rows of a sheet that metaqa wrote. Its answer is a label only once a person has checked it."""

import re
from typing import Any

from metaqa.data.reading.records import as_text
from metaqa.errors import UserError

# Each field, and its column's heading.
HEADINGS = {
    "checked": "checked (x)",
    "suggested": "metaqa_answer",
    "suggested_start": "metaqa_start",
}
UNCHECKED = "unchecked"  # a finding
_YES = {"x", "✓", "✔", "✔️", "✅", "☑", "ok", "y", "yes", "true", "1", "1.0"}
_NO = {"n", "no", "false", "0", "0.0"}
# A spreadsheet program would run such a CSV cell as a formula, so an apostrophe goes before it.
_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")


def is_suggestion(fields: dict[str, Any]) -> bool:
    return not HEADINGS.keys().isdisjoint(fields)


def reviewed_answer(fields: dict[str, Any], context: str) -> tuple[dict[str, Any], bool]:
    """The fields with only an answer that was marked or rewritten, and whether there is one."""
    mark = as_text(fields.get("checked"), "checked").strip().casefold()
    if mark and mark not in _YES | _NO:
        raise UserError(f"`{HEADINGS['checked']}` is {mark[:40]!r}; write x, or leave it empty")
    answer = as_text(fields.get("answer"), "answer").strip()
    changed = answer.split() != as_text(fields.get("suggested", answer), "suggested").split()
    if "answer" not in fields or not (mark in _YES or (changed and answer and not mark)):
        return {key: value for key, value in fields.items() if key != "answer"}, False
    if not answer:
        return fields | {"answer": []}, True
    # The suggestion's place also tells which occurrence of a rewritten answer is the nearest.
    if "suggested_start" in fields and (not changed or context.count(answer) > 1):
        return {"answer_start": fields["suggested_start"]} | fields, True
    return fields, True


def formula_guarded(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
