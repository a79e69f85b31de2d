"""A table as a workbook to work in, as CSV, as JSON Lines or as Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from metaqa.data.reading.columns import DOCUMENT
from metaqa.data.reading.records import as_json
from metaqa.data.writing.rows import json_line
from metaqa.data.writing.sheets import MAX_ROWS, write_csv
from metaqa.errors import UserError
from metaqa.tables import headings
from metaqa.tables.cells import Row, Value, check_next
from metaqa.tables.fields import Field
from metaqa.tables.sheets.cell_text import typed_cell
from metaqa.tables.sheets.record import record_cells
from metaqa.tables.sheets.workbook import write_workbook
from metaqa.tables.typed import write_parquet

SUFFIXES = (".xlsx", ".csv", ".jsonl", ".parquet")


def refuse_too_large(path: Path, documents: int, fields: int) -> None:
    """A workbook's evidence has a line for each cell."""
    if path.suffix.lower() == ".xlsx" and documents * fields >= MAX_ROWS:
        raise UserError(
            f"{path.name}: {documents:,} rows of {fields:,} fields are over Excel's limit of "
            f"{MAX_ROWS:,} lines of evidence; write .parquet or .jsonl"
        )


def write_table(
    path: Path,
    fields: Sequence[Field],
    rows: Iterable[Row],
    scores: Mapping[str, Mapping[str, Any]],
    own_columns: Sequence[str],
) -> None:
    """JSON Lines and Parquet are written as the rows come. A sheet ranks them, so it needs all."""
    if (suffix := path.suffix.lower()) == ".jsonl":
        with path.open("w", encoding="utf-8", newline="") as handle:
            handle.writelines(json_line(_json_row(row, fields)) for row in rows)
        return
    if suffix == ".parquet":
        write_parquet(path, fields, rows, own_columns)
        return
    rows = list(rows)
    names = [DOCUMENT, *(field.name for field in fields), headings.CHECKED, headings.CHECK_NEXT]
    names += [headings.EVIDENCE] * (suffix == ".xlsx")
    names += [*own_columns, *[headings.OCR] * any(row.has_ocr for row in rows)]
    names += [headings.NOT_READ] * any(row.not_read for row in rows)
    names += [headings.WROTE, headings.PLACES]
    texts = _sheet_rows(fields, rows, is_typed=suffix == ".xlsx")
    if suffix == ".csv":
        write_csv(path, names, texts)
    else:
        write_workbook(path, names, zip(rows, texts, strict=True), scores)


def _sheet_rows(
    fields: Sequence[Field], rows: Sequence[Row], is_typed: bool
) -> Iterator[dict[str, Any]]:
    ranks = {name: rank for rank, name in enumerate(check_next(rows), 1)}
    for row in rows:
        each = ((f.name, typed_cell(row.cells[f.name], f)) for f in fields if f.name in row.cells)
        typed = {name: cell for name, cell in each if cell} if is_typed else {}
        has_guesses = any(cell.status != "yours" for cell in row.cells.values())
        yield {
            **row.own_columns,
            DOCUMENT: row.document,
            **{name: cell.shown for name, cell in row.cells.items()},
            **typed,
            # A field that is new since the row was checked must not pass for checked too.
            headings.CHECKED: "x" * (row.checked and not has_guesses),
            headings.CHECK_NEXT: ranks.get(row.document),
            headings.OCR: "x" * row.has_ocr,
            headings.NOT_READ: row.not_read,
            **record_cells(row, fields, len(rows), typed.keys()),
        }


def _json_value(value: Value) -> dict[str, Any]:
    return {key: own for key, own in asdict(value).items() if key != "ocr" or own}


def _json_row(row: Row, fields: Sequence[Field]) -> Any:
    cells = row.cells
    found: dict[str, Any] = {
        DOCUMENT: row.document,
        "fields": {
            f.name: [*map(_json_value, cells[f.name].values)] if f.name in cells else []
            for f in fields
        },
        "status": {f.name: cells[f.name].status if f.name in cells else "not read" for f in fields},
        "confidence": {name: cell.confidence for name, cell in cells.items()},
    }
    more = {
        "read": {name: cell.read for name, cell in cells.items() if cell.read},
        "guess": {name: _json_value(cell.guess) for name, cell in cells.items() if cell.guess},
        "passed_over": row.not_read,
        "columns": row.own_columns,
        "digest": row.digest,
    }
    return as_json(found | {key: value for key, value in more.items() if value})
