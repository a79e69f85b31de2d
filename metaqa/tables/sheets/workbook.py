"""The workbook: the table, the evidence for each cell, and how far each column can be trusted."""

import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from openpyxl.cell import WriteOnlyCell
from openpyxl.comments import Comment
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.hyperlink import Hyperlink

from metaqa.data.writing.sheets import MAX_ROWS, escaped, fits_a_cell, new_workbook, text_cell
from metaqa.errors import UserError, printable
from metaqa.tables import headings
from metaqa.tables.cells import Cell, Row, Value
from metaqa.tables.scoring import OUTCOMES

_FILLS = {
    name: PatternFill("solid", fgColor=colour)
    for name, colour in {"unsure": "FFE699", "yours": "E2EFDA", "heading": "E7E6E6"}.items()
}
_WRAPPED, _LINK = (
    Alignment(wrap_text=True, vertical="top"),
    Font("Calibri", 11, color="0563C1", underline="single"),
)
_WIDTHS = {headings.CHECKED: 15, headings.CHECK_NEXT: 14, headings.EVIDENCE: 20, "sentence": 90}
_WIDTHS |= {"source": 60, "back": 12}
_WIDTHS |= dict.fromkeys(["page", "confidence", "status", "cells", "right", "f1", *OUTCOMES], 12)
_USUAL_WIDTH = 24
_HIDDEN = (headings.WROTE, headings.PLACES)
_LINE_HEIGHT, _MOST_HEIGHT = 15, 409  # in points; the latter is Excel's limit
_MOST_LINKS = 65_530  # on one worksheet. Excel does not count those that formulas make.
_EVIDENCE = ("in document", "field", "value", "status", "confidence", "page", "sentence", "back")
_SCORES = ("field", "trusted", "cells", "right", *OUTCOMES, "f1")
_KEY = (
    "These figures come from cross-validation on your filled rows.",
    "In the table, a yellow cell is unsure, a green one is yours, and - means absent.",
    "Type over a wrong value. Once a whole row is right, put an x under `checked (x)`.",
)


def write_workbook(
    path: Path,
    names: Sequence[str],
    rows: Iterable[tuple[Row, Mapping[str, Any]]],
    scores: Mapping[str, Mapping[str, Any]],
) -> None:
    """`rows` pairs each row with its cells under `names`."""
    with new_workbook(path) as book:
        table = _sheet(book, headings.TABLE_SHEET, names)
        evidence = _sheet(book, headings.EVIDENCE_SHEET, _EVIDENCE)
        _write_scores(book, scores)
        record = book.create_sheet(headings.RECORD_SHEET)
        record.sheet_state = "hidden"
        record.append(_HIDDEN)
        evidence.protection.sheet = True  # a correction there would not be read back
        line, count = 2, 1
        for count, (row, texts) in enumerate(rows, 2):
            cells = [_table_cell(table, row, name, texts.get(name)) for name in names]
            if lines := list(_evidence(row)):
                cells[names.index(headings.EVIDENCE)] = _link_to_evidence(table, count, line)
            _append(table, count, names, cells)
            record.append([text_cell(record, name, texts[name]) for name in _HIDDEN])
            for number, values in enumerate(lines, line):
                cells = [_wrapped(evidence, *pair) for pair in zip(_EVIDENCE, values, strict=False)]
                if number == line:
                    cells.append(_link_to_table(evidence, row.document, line))
                _append(evidence, number, _EVIDENCE, cells)
            if max(line := line + len(lines), count) > MAX_ROWS:
                raise UserError(f"{path.name}: too many rows for Excel; write .jsonl")
        table.auto_filter.ref = f"A1:{get_column_letter(len(names))}{count}"


def _write_scores(book: Any, scores: Mapping[str, Mapping[str, Any]]) -> None:
    has_source = any("source" in own for own in scores.values())
    names = [*_SCORES, *["source"] * has_source]
    sheet = _sheet(book, headings.SCORES_SHEET, names)
    for number, (name, own) in enumerate(scores.items(), 2):
        figures = {**own, "field": name, "f1": own["f1"] and round(own["f1"], 1)}
        _append(sheet, number, names, [_wrapped(sheet, key, figures.get(key)) for key in names])
    for sentence in ("", *_KEY[has_source or not scores :]):
        sheet.append([sentence])


def _sheet(book: Any, title: str, names: Sequence[str]) -> Any:
    sheet = book.create_sheet(title)
    for number, name in enumerate(names, 1):
        column = sheet.column_dimensions[get_column_letter(number)]
        column.width, column.hidden = _WIDTHS.get(name, _USUAL_WIDTH), name in _HIDDEN
    sheet.freeze_panes = "B2"
    cells = [_wrapped(sheet, "", name) for name in names]
    for cell in cells:
        cell.font, cell.fill = Font("Calibri", 11, bold=True), _FILLS["heading"]
    _append(sheet, 1, names, cells)
    return sheet


def _append(sheet: Any, number: int, names: Sequence[str], cells: Sequence[Any]) -> None:
    """Add the row `number` with its height, as LibreOffice may print it before measuring it."""
    lines = [
        _line_count(cell.value, _WIDTHS.get(name, _USUAL_WIDTH))
        for name, cell in zip(names, cells, strict=False)
        if cell.data_type == "s" and name not in _HIDDEN
    ]
    if (most := max(lines, default=1)) > 1:
        sheet.row_dimensions[number].height = min(most * _LINE_HEIGHT, _MOST_HEIGHT)
    sheet.append(cells)


def _line_count(text: str, width: int) -> int:
    """A generous estimate for a column of `width` digits. Capitals and CJK letters are wider."""
    if 2 * len(text) <= width and "\n" not in text:
        return 1
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    stretch = 1 + (wide + 0.4 * sum(map(str.isupper, text))) / len(text)
    letters = int((width - 1) / stretch)
    return sum(len(textwrap.wrap(line, letters)) or 1 for line in text.split("\n"))


def _table_cell(sheet: Any, row: Row, name: str, text: Any) -> Any:
    if isinstance(text, str) and not fits_a_cell(text):
        raise UserError(f"{row.document}: `{name}` is too long for Excel; write .jsonl")
    if name in _HIDDEN:  # wrapped, they would make their rows tall
        return text_cell(sheet, name, text)
    # An empty cell is text too, so that what is typed into it stays as typed.
    shown = _wrapped(sheet, name, "" if text is None and name != headings.CHECK_NEXT else text)
    if cell := row.cells.get(name):
        if cell.status in _FILLS:
            shown.fill = _FILLS[cell.status]
        if note := _note(cell):
            lines = sum(len(line) // 55 + 1 for line in note.split("\n"))
            shown.comment = Comment(escaped(note), "metaqa", height=20 * lines + 12, width=420)
    return shown


def _wrapped(sheet: Any, name: str, value: Any) -> Any:
    cell = text_cell(sheet, name, value)
    cell.alignment = _WRAPPED
    return cell


def _link_to_evidence(table: Any, number: int, line: int) -> Any:
    """For the table's row `number`. The evidence is protected, so its lines stay where they are."""
    target = f"'{headings.EVIDENCE_SHEET}'!A{line}"
    if number > _MOST_LINKS:
        return _formula_link(table, f'"#{target}"', "sentences")
    cell = _wrapped(table, headings.EVIDENCE, "sentences")
    cell.font, cell.hyperlink = _LINK, Hyperlink("", location=target)
    return cell


def _link_to_table(evidence: Any, document: str, line: int) -> Any:
    """It looks up the name that starts the evidence's `line`, so it holds after a sort."""
    name = f"A{line}"
    for wildcard in "~*?":
        if wildcard in document:
            name = f'SUBSTITUTE({name},"{wildcard}","~{wildcard}")'
    table = f"'{headings.TABLE_SHEET}'"
    return _formula_link(evidence, f'"#{table}!A"&MATCH({name},{table}!$A:$A,0)', "to its row")


def _formula_link(sheet: Any, target: str, text: str) -> Any:
    """`target` is a formula, and must hold no text of the user's."""
    cell = WriteOnlyCell(sheet, f'=IFERROR(HYPERLINK({target},"{text}"),"")')
    cell.font, cell.alignment = _LINK, _WRAPPED
    return cell


def _note(cell: Cell) -> str:
    """What shows when the pointer rests on the cell."""
    lines = [_with_page(value) for value in cell.values if value.sentence]
    if cell.guess:
        lines.append(f"Perhaps {cell.guess.value}. {_with_page(cell.guess)}")
    if cell.read and not cell.values:
        lines.append("Only the likeliest parts of this long document were read.")
    return "\n\n".join(map(printable, dict.fromkeys(lines)))


def _with_page(value: Value) -> str:
    where = ", ".join([f"Page {value.page}"] * bool(value.page) + [headings.OCR] * value.ocr)
    return f"{where}: {value.sentence}" if where else value.sentence


def _evidence(row: Row) -> Iterator[tuple[Any, ...]]:
    for name, cell in row.cells.items():
        for value in cell.values or [
            cell.guess or Value(headings.ABSENT, confidence=cell.confidence)
        ]:
            is_lost = (
                cell.status == "yours"
                and cell.values
                and value.start is None
                and not cell.is_choice
            )
            sentence = "(not found in the document)" if is_lost else value.sentence
            sentence += f" ({headings.OCR})" * value.ocr
            confidence = None if cell.status == "yours" else value.confidence
            yield row.document, name, value.value, cell.status, confidence, value.page, sentence
