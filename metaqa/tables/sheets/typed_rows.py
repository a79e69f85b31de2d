"""A sheet's rows as they stand in a file or in memory, with our own columns set apart."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import regex

from metaqa.data.reading import formats
from metaqa.data.reading.columns import DOCUMENT, Columns, simplify
from metaqa.data.reading.records import as_shown, as_text
from metaqa.data.reading.suggestions import read_mark
from metaqa.errors import UserError, some
from metaqa.tables import headings

Worksheets = Mapping[str, list[Any]]  # by title; each row is its place and its cells
_REPEAT = regex.compile(r" column \d+$")  # the sheet's reader puts it after a repeated heading


class _TableColumns(Columns):
    names: ClassVar = {DOCUMENT: (DOCUMENT, "file", "filename")}
    required = (DOCUMENT,)
    unread_sheets = (headings.EVIDENCE_SHEET, headings.SCORES_SHEET, headings.RECORD_SHEET)
    keeps_formats = True

    def lacking(self, field: str, names: Any) -> UserError:
        found = some([repr(name[:30]) for name in names if name.strip()], 10) or "nothing"
        return UserError(f"no `{DOCUMENT}` column among {found}; add one with each file's name")


@dataclass
class TypedRow:
    """A row as a person left it. `cells` has its fields and the user's own columns, by heading."""

    place: str
    document: str
    cells: dict[str, Any]
    checked: bool
    not_read: bool
    hidden: tuple[Any, Any]  # its cells under `headings.WROTE` and `headings.PLACES`
    has_our_columns: bool  # any that only `extract` writes
    has_our_cells: bool  # something under `headings.CHECK_NEXT` or `headings.EVIDENCE`
    has_our_mark: bool  # the heading `headings.CHECKED`, which a user's own sheet may have too


def read_typed_rows(sheet: Any, encoding: str) -> tuple[list[TypedRow], Worksheets]:
    """The rows, and the worksheets that `extract` writes beside its table."""
    columns, rows = _TableColumns(keep_others=True), []
    for place, cells in _placed(sheet, encoding, columns):
        try:
            if row := _row(place, cells):
                rows.append(row)
        except UserError as error:
            raise UserError(f"{place}: {error}") from error
    return rows, columns.set_aside


def find_heading(given: Mapping[str, Any], *names: str) -> str | None:
    """The heading for the first of these names that has one, however it is spelled."""
    for name in map(simplify, names):
        found = [key for key in given if simplify(_REPEAT.sub("", key)) == name]
        if len(found) > 1:
            raise UserError(f"two columns are named {found[0]!r}; rename one")
        if found:
            return found[0]
    return None


def _placed(sheet: Any, encoding: str, columns: Columns) -> Iterator[tuple[str, Mapping[str, Any]]]:
    rows: Any
    if isinstance(sheet, str | os.PathLike):
        if not (path := Path(sheet).expanduser()).is_file():
            raise UserError("no such file; check the path")
        rows = formats.values(path, encoding, columns)
    else:
        if hasattr(sheet, "to_dict"):  # a DataFrame
            sheet = (sheet.reset_index() if sheet.index.name else sheet).astype(object)
            sheet = sheet.where(sheet.notna(), None).to_dict("records")
        elif isinstance(sheet, Mapping) and all(isinstance(v, Mapping) for v in sheet.values()):
            sheet = [{DOCUMENT: name, **cells} for name, cells in sheet.items()]
        rows = (
            ((f"row {n}", row) for n, row in enumerate(sheet, 1))
            if isinstance(sheet, list)
            else [("", sheet)]
        )
    for place, row in rows:
        if not isinstance(row, Mapping):
            raise UserError(f"{place}: pass a sheet, a DataFrame, or a dict for each document")
        yield place, row


def _row(place: str, given: Mapping[str, Any]) -> TypedRow | None:
    """None for a row of which only the hidden cells are left."""
    cells = {str(key): "" if cell is None else cell for key, cell in given.items()}

    def take(*names: str) -> Any:
        heading = find_heading(cells, *names)
        return None if heading is None else cells.pop(heading)

    if (name := take(*_TableColumns.names[DOCUMENT])) is None:
        raise _TableColumns().lacking(DOCUMENT, cells)
    name = as_text(str(name) if isinstance(name, Path) else name, DOCUMENT)
    checked = bool(read_mark(take(headings.CHECKED, "checked")))
    not_read = bool(as_shown(take(headings.NOT_READ)))
    take(headings.OCR)
    hidden = take(headings.WROTE), take(headings.PLACES)
    visible = take(headings.CHECK_NEXT), take(headings.EVIDENCE)
    if not name.strip():
        if any(hidden) and all(cell == "" for cell in cells.values()):
            return None
        raise UserError(f"its `{DOCUMENT}` is empty; write the file's name, or delete the row")
    has_our_columns = any(cell is not None for cell in (*hidden, *visible))
    signs = has_our_columns, any(visible), headings.CHECKED in given
    return TypedRow(place, name, cells, checked, not_read, hidden, *signs)
