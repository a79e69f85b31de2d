"""Excel workbooks. A cell is the text that Excel shows."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from metaqa.data.formats import tables
from metaqa.data.formats.columns import Columns
from metaqa.data.formats.records import Unreadable
from metaqa.data.formats.text import check_size
from metaqa.errors import UserError, some

log = logging.getLogger(__name__)
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_CELLS = 10_000_000
_NUMBER_FORMAT = re.compile(r'(?:"?([$€£¥])"?)?(#,##)?(0+)(?:\.(0+))?(%?)')


def rows(data: bytes, columns: Columns) -> Iterator[tuple[str, Any]]:
    """The rows of every worksheet that has the header."""
    book, results = _open(data, results=False), None
    sheets = {}
    for sheet in book.worksheets:
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise UserError(
                f"sheet {sheet.title} is over the limit of {MAX_CELLS:,} cells; "
                "delete its unused rows and columns, or save it as CSV"
            )
        if any(cell.data_type == "f" for row in sheet.iter_rows() for cell in row):
            results = results or _open(data, results=True)
        sheets[sheet.title] = _grid(sheet, results[sheet.title] if results else sheet)
    headers = {name: tables.likeliest_header(grid, columns) for name, grid in sheets.items()}
    ranks = {name: tables.rank(header, columns) for name, header in headers.items()}
    chosen = [name for name in sheets if ranks[name][0] == len(columns.required)]
    for name in chosen or sorted(ranks, key=ranks.__getitem__, reverse=True)[:1]:
        yield from tables.named(sheets[name], headers[name], columns)
    if skipped := [name for name in sheets if name not in chosen and sheets[name]]:
        log.warning("skipped worksheets that lack the header: %s", some(skipped))


def _open(data: bytes, results: bool) -> Any:
    """The workbook, with formulas or with their saved results."""
    import openpyxl

    try:
        size = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_size(size, MAX_UNPACKED_BYTES)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            return openpyxl.load_workbook(io.BytesIO(data), data_only=results)
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise
        raise UserError(
            f"not a sound .xlsx workbook ({error}); save it as .xlsx, or unpack it if it is a zip"
        ) from error


def _grid(sheet: Any, results: Any) -> list[tables.Row]:
    grid = [
        [_text(cell, results.cell(cell.row, cell.column)) for cell in row]
        for row in sheet.iter_rows()
    ]
    for merged in sheet.merged_cells.ranges:  # as with one passage beside several questions
        column = merged.min_col - 1
        for row in grid[merged.min_row : merged.max_row]:
            row[column] = grid[merged.min_row - 1][column]
    return [(f"sheet {sheet.title}, row {number}", row) for number, row in enumerate(grid, 1)]


def _text(cell: Any, result: Any) -> str | Unreadable:
    from openpyxl.utils.escape import unescape

    value, cure = result.value, "format the cell as Text and type it again"
    unsaved = cell.data_type == "f" and value is None and result.data_type != "str"
    if unsaved or result.data_type == "e":
        return Unreadable(f"cell {cell.coordinate} is a formula with an error or no result; {cure}")
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        if cell.number_format in ("General", "@"):
            return str(value) if isinstance(value, int) else f"{value:.15g}"
        if style := _NUMBER_FORMAT.fullmatch(cell.number_format):
            return _number(value, *style.groups(""))
    return Unreadable(
        f"cell {cell.coordinate} holds {value} in the format {cell.number_format!r}, "
        f"which does not say what was typed; {cure}"
    )


def _number(value: float, unit: str, grouped: str, whole: str, decimals: str, percent: str) -> str:
    width = len(whole) + len(decimals) + bool(decimals)
    number = Decimal(str(value)) * (100 if percent else 1)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{unit}{number:0{width}{',' if grouped else ''}.{len(decimals)}f}{percent}"
