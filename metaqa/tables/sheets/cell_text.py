"""A cell's text, in which a spreadsheet's or Python's numbers and dates keep their meaning."""

import math
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import regex

from metaqa.data.reading.records import Formatted, as_json, as_text
from metaqa.tables.cells import Cell
from metaqa.tables.fields import Field
from metaqa.tables.headings import ABSENT, BETWEEN_VALUES

_FIRST_DAY = date(1900, 3, 1)  # before it, spreadsheets have no dates or disagree on them
_DASHES = ("-", "–", "—", "−", "--")  # what a spreadsheet program may make of a typed hyphen
# The parts of a number format: text that is shown as it is, what shows nothing, and codes.
_FORMAT_PART = regex.compile(
    r'"(?P<text>[^"]*)"|\\(?P<text>.)|\[\$(?P<text>[^\]-]*)[^\]]*\]'
    r"|\[[^\]]*\]|[_*].|General"
    r"|(?P<text>\p{Sc})|(?P<code>.)"
)


def cell_text(cell: Any, field: Field) -> str:
    """As the field's type reads it. A dash is `ABSENT`."""
    cell = _from_numpy(cell)
    if isinstance(cell, list | tuple):
        return BETWEEN_VALUES.join(cell_text(one, field) for one in cell) or ABSENT
    if isinstance(cell, Formatted):
        if isinstance(cell.value, date) and field.kind.takes_dates:
            return _date(cell.value, cell.number_format)
        if _is_number(cell.value) and (text := _number(cell.value, cell.number_format, field)):
            return text
    elif _is_number(cell):
        return _number(cell, "", field) or plain_text(cell)
    elif isinstance(cell, date) or hasattr(cell, "to_timestamp"):  # the latter is a pandas Period
        return plain_text(cell)[:10]
    text = as_text(cell, field.name).strip()
    return ABSENT if text in _DASHES else text


def typed_cell(cell: Cell, field: Field) -> Formatted | None:
    """Its one value as a spreadsheet's number or date, unless something would then be lost.

    A month stays text, since a format with no day would hide a day that is typed over it.
    """
    if len(cell.values) != 1 or not (typed := field.kind.typed(text := cell.values[0].value)):
        return None
    value, own = typed.value, cell.typed.strip()
    if isinstance(value, bool) or (
        isinstance(value, date) and (value < _FIRST_DAY or text != str(value))
    ):
        return None
    if own and not any(m.end - m.start == len(own) for m in field.kind.mentions(own) or ()):
        return None  # a person has written more than the value
    found = Formatted(
        float(value) if isinstance(value, Decimal) else value, typed.number_format, text
    )
    return found if cell_text(found, field) == text else None


def plain_text(cell: Any) -> str:
    """The text of a cell in a column of any type, to compare with what was written there."""
    cell, number_format = _from_numpy(cell), ""
    if isinstance(cell, Formatted):
        cell, number_format = cell.value, cell.number_format
    if _is_number(cell):
        number, unit = _number_and_unit(cell, number_format)
        return f"{number:f} {unit}".strip()
    if isinstance(cell, date):
        return _date(cell, number_format)
    text = "" if (value := as_json(cell)) is None else str(value).strip()
    return ABSENT if text in _DASHES else text


def own_value(cell: Any) -> Any:
    """A cell of a user's own column, as the next table holds it."""
    cell = _from_numpy(cell)
    if isinstance(cell, Formatted):
        return cell.value if cell.number_format == "General" else cell
    if isinstance(cell, date) and not getattr(cell, "tzinfo", None):  # Excel has no time zones
        return cell
    return as_json(float(cell) if isinstance(cell, Decimal) else cell)


def _from_numpy(cell: Any) -> Any:
    """Python's own value. pandas' missing values are None."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, np.datetime64):
        return str(cell)[:10] if not np.isnat(cell) else None
    if isinstance(cell, np.floating):
        return float(str(cell))
    if isinstance(cell, np.generic | np.ndarray):
        return cell.tolist()
    return cell


def _is_number(value: Any) -> bool:
    is_real = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    return is_real and math.isfinite(value)


def _number(value: Any, number_format: str, field: Field) -> str | None:
    """None if the field's type does not take numbers."""
    return field.kind.from_cell(*_number_and_unit(value, number_format))


def _number_and_unit(value: Any, number_format: str) -> tuple[Decimal, str]:
    """7.5 and "%" for 0.075 as a percentage. A float has the 15 digits that a spreadsheet keeps."""
    number = Decimal(value if isinstance(value, int | Decimal) else f"{float(value):.15g}")
    codes, text = _format_parts(number_format)
    if "%" in codes:
        return (number * 100).normalize(), "%"
    return number, text.strip(" \xa0\u202f()+-")


def _date(value: date, number_format: str) -> str:
    """Only the month, or the year, if its format shows no more."""
    codes, whole = _format_parts(number_format)[0].lower(), value.isoformat()[:10]
    if "y" in codes and "d" not in codes:
        return whole[:7] if "m" in codes else whole[:4]
    return whole


def _format_parts(number_format: str) -> tuple[str, str]:
    """The codes and the literal text of its first section, which is that for positive numbers."""
    codes, text = "", ""
    for part in _FORMAT_PART.finditer(number_format):
        if part["code"] == ";":
            break
        codes += part["code"] or ""
        text += part["text"] or ""
    return codes, text
