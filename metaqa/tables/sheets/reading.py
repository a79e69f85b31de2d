"""Reading a table that people have filled in, whether it began as ours or as their own."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from metaqa.data.matching import Span
from metaqa.data.reading.columns import CONFIDENCE, simplify
from metaqa.data.reading.records import Formatted
from metaqa.data.reading.suggestions import HEADINGS, differ
from metaqa.errors import UserError, some
from metaqa.tables import headings
from metaqa.tables.cells import Digest
from metaqa.tables.fields import Field
from metaqa.tables.headings import ABSENT
from metaqa.tables.sheets.cell_text import cell_text, own_value, plain_text
from metaqa.tables.sheets.record import Places, Record, question_checksum
from metaqa.tables.sheets.respelling import Respellings
from metaqa.tables.sheets.tracing import find_records, refuse_moved_cells, trace_columns
from metaqa.tables.sheets.typed_rows import TypedRow, Worksheets, find_heading, read_typed_rows

_log = logging.getLogger(__name__)


@dataclass
class SheetRow:
    """`cells` has each field's text, or `ABSENT`; a blank that says nothing is not in it."""

    place: str  # for messages
    document: str
    cells: dict[str, str] = field(default_factory=dict)
    checked: bool = False
    unchanged: set[str] = field(default_factory=set)  # fields whose cell is as the model wrote it
    is_ours: bool = False  # the row comes from a table that `extract` wrote
    may_be_ours: bool = False  # its only sign of that is the heading `headings.CHECKED`
    not_read: bool = False
    places: dict[str, Places] = field(default_factory=dict)  # of the model's cells, by field
    picked: dict[str, tuple[Span, ...]] = field(default_factory=dict)  # as in `Cell`, by field
    own_columns: dict[str, Any] = field(default_factory=dict)
    digest: Digest | None = None  # of the document that the row was written for

    @property
    def labels(self) -> dict[str, str]:
        """The cells that a person typed or marked."""
        models = set() if self.checked else self.unchanged
        return {name: text for name, text in self.cells.items() if name not in models}

    @property
    def has_work(self) -> bool:
        """Whether it holds anything of a person's."""
        return bool(self.labels) or any(own not in ("", None) for own in self.own_columns.values())


def read_sheet(sheet: Any, fields: Sequence[Field], encoding: str = "utf-8") -> list[SheetRow]:
    """From a file, a DataFrame, a list of dicts, or a dict from documents to their cells."""
    source = str(sheet) if isinstance(sheet, str | os.PathLike) else "the table"
    try:
        return _Sheet(source, *read_typed_rows(sheet, encoding), fields).rows()
    except UserError as error:
        raise UserError(f"{source}: {error}") from error


def split_values(text: str, column: Field) -> list[str]:
    return [] if text == ABSENT else column.kind.split(text, column.several)


class _Sheet:
    """What the whole sheet shows about its columns, by which each row is then read."""

    def __init__(
        self, source: str, typed: Sequence[TypedRow], aside: Worksheets, fields: Sequence[Field]
    ) -> None:
        self.source, self.cleared = source, list[str]()
        self.pairs = list(zip(typed, find_records(typed, aside), strict=True))
        self.traced = [(row, record) for row, record in self.pairs if record]
        self.is_ours = bool(self.traced) or any(row.has_our_columns for row in typed)
        # In a workbook that we wrote, cells are text, numbers or dates, and stay as typed.
        self.keeps_text = headings.RECORD_SHEET in aside or headings.EVIDENCE_SHEET in aside
        given = {heading: None for row in typed for heading in row.cells}
        self.fields = _fields_by_heading(typed, fields)
        self.written = trace_columns(self.traced, self.fields)
        self._follow_renamed_fields(fields)
        _check_headings(source, list(given), fields, self.fields, bool(typed))
        refuse_moved_cells(self.traced, self.written)
        self.emptied = {heading for heading in self.written if self._was_emptied(heading)}
        self.respellings = Respellings(
            (plain_text(row.cells.get(heading)), wrote)
            for row, record in self.traced
            for heading, name in self.written.items()
            if (wrote := record.guesses.get(name) or record.labels.get(name))
        )

    def rows(self) -> list[SheetRow]:
        rows, places = dict[str, SheetRow](), dict[str, str]()
        for typed, record in self.pairs:
            try:
                row = self._row(typed, record)
            except UserError as error:
                raise UserError(f"{typed.place}: {error}") from error
            place = places.setdefault(row.document, typed.place)
            first = rows.setdefault(row.document, row)
            if first.labels and row.labels and first.labels != row.labels:
                raise UserError(
                    f"{place} and {typed.place} give different values for {row.document!r}; "
                    "keep one row, with `;` between a cell's values"
                )
            if row.labels and not first.labels:
                rows[row.document], places[row.document] = row, typed.place
        if self.cleared:
            _log.warning(
                "%s: %d empty cells are no labels; type - where a field is absent: %s",
                *(self.source, len(self.cleared), some(self.cleared)),
            )
        if doubtful := self.respellings.doubtful:
            _log.warning(
                "%s: %d cells seem to have been respelled by a spreadsheet program, and count as "
                "unchanged. If you typed them, make those corrections in an .xlsx table: %s",
                *(self.source, len(doubtful), some(doubtful)),
            )
        return list(rows.values())

    def _follow_renamed_fields(self, fields: Sequence[Field]) -> None:
        """A field with no column takes the one that was written for its question."""
        questions = {name: own for _, r in self.traced for name, own in r.questions.items()}
        for column in (column for column in fields if column not in self.fields.values()):
            for heading, name in self.written.items():
                if heading not in self.fields and questions.get(name) == question_checksum(column):
                    self.fields[heading] = column
                    break

    def _was_emptied(self, heading: str) -> bool:
        """Whether the column is empty even in unmarked rows, as one deleted and added again is."""
        name = self.written[heading]
        return not any(
            plain_text(row.cells.get(heading)) for row, r in self.traced if r.guesses.get(name)
        ) and any(r.guesses.get(name) and not row.checked for row, r in self.traced)

    def _row(self, typed: TypedRow, record: Record | None) -> SheetRow:
        row = SheetRow(f"{self.source}: {typed.place}", typed.document, checked=typed.checked)
        row.is_ours, row.not_read = self.is_ours, typed.not_read
        row.may_be_ours = typed.has_our_mark and not self.is_ours
        row.digest = record.digest if record else None
        guesses, shown = (record.guesses, record.shown) if record else ({}, {})
        for heading, cell in typed.cells.items():
            column, name = self.fields.get(heading), self.written.get(heading, "")
            is_as_written = name in shown and self._is_as_written(cell, shown[name], column)
            is_guess = is_as_written and name in guesses
            if is_as_written:
                cell = "" if is_guess and not column and not row.checked else shown[name]
                cell = record.spellings.get(name, cell) if record else cell
            is_blank = not plain_text(cell)
            was_shown = name in shown and heading not in self.emptied
            if is_blank and row.checked and (was_shown or (column and not self.is_ours)):
                cell, is_blank = ABSENT, False
            if not column:
                # In a dropped field's column, an amount's currency must outlast its format.
                row.own_columns[heading] = (
                    plain_text(cell) if name and isinstance(cell, Formatted) else own_value(cell)
                )
                continue
            if is_guess:
                row.unchanged.add(column.name)
            if record and is_as_written and name in record.picked:
                row.picked[column.name] = record.picked[name]
            if record and name in record.places:
                row.places[column.name] = record.places[name]
            if not is_blank or not isinstance(cell, str):
                if text := cell_text(cell, column):
                    row.cells[column.name] = text
            elif self.is_ours and row.checked and not record and not row.not_read:
                raise UserError(
                    f"`{heading}` is empty, and without the row's record in `{headings.WROTE}` its "
                    "x may be older than that column; type the value, or - if it is absent"
                )
            elif shown.get(name):
                self.cleared.append(f"{row.document} ({column.name})")
        return row

    def _is_as_written(self, cell: Any, wrote: str, column: Field | None) -> bool:
        text = plain_text(cell)
        if not differ(text, wrote):
            return True
        if not text or not wrote:
            return False
        if self.keeps_text and isinstance(cell, str):
            return self.respellings.lost_its_currency(text, wrote)
        if column and isinstance(cell, str) and _settles(text, wrote, column):
            return False
        if column and column.kind.is_parsed and not isinstance(cell, str):
            with suppress(UserError):  # as for a date in a column of amounts
                if not differ(now := cell_text(cell, column), wrote):
                    return True
                if self.keeps_text and column.kind.typed(wrote) and column.kind.typed(now):
                    return _is_reformatted(now, wrote, column)
        return self.respellings.explains(text, wrote, column)


def _is_reformatted(now: str, wrote: str, column: Field) -> bool:
    """Whether a number or a date of our workbook has only been given another format."""
    if column.kind.takes_dates:
        return wrote.startswith(now) or now == f"{wrote}-01"
    return column.kind.same(now, wrote) and len(now) <= len(wrote)


def _settles(text: str, wrote: str, column: Field) -> bool:
    """Whether a date with two readings has been typed again, so that it has one."""
    now, then = (column.kind.normalise(one) or "" for one in (text, wrote))
    return column.kind.is_ambiguous(then) and not column.kind.is_ambiguous(now)


def _fields_by_heading(rows: Sequence[TypedRow], fields: Sequence[Field]) -> dict[str, Field]:
    """A field's column is headed by its name, or else by its question."""
    found = {}
    for names in {tuple(row.cells): None for row in rows}:
        left = dict.fromkeys(names)
        for column in fields:
            if (heading := find_heading(left, column.name, column.question)) is not None:
                found[heading] = column
                del left[heading]
    return found


def _check_headings(
    source: str,
    names: Sequence[str],
    fields: Sequence[Field],
    found: Mapping[str, Field],
    has_rows: bool,
) -> None:
    asked = {simplify(f.question + CONFIDENCE) for f in fields} | {simplify(HEADINGS["suggested"])}
    if not asked.isdisjoint(map(simplify, names)):
        raise UserError(
            "is the table of `ask --each`, in which the model's answers cannot be told from "
            "yours; make a table with `metaqa extract`, and correct that"
        )
    if all({f"{f.name} status", f"{f.name} confidence"} <= set(names) for f in fields):
        raise UserError(
            "is a typed table of `extract`, in which the model's cells cannot be told from yours; "
            "correct its .xlsx or .csv table, or drop its columns of status and confidence"
        )
    missing = [column.name for column in fields if column not in found.values()]
    if has_rows and not found:
        raise UserError(f"has no column for any field; name one {missing[0]!r}")
    if has_rows and missing:
        _log.warning("%s: has no column for these fields: %s", source, some(missing))
