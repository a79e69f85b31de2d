"""The record of what `extract` wrote in a row, which tells its guesses from a person's cells.

A record is two JSON objects, in the row's hidden columns. Each names its document, so it holds
wherever a sort has put it. docs/reference/tables.md describes their keys.
"""

import json
import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from metaqa.data.matching import Span
from metaqa.data.reading.records import as_json
from metaqa.tables import headings
from metaqa.tables.cells import Digest, Row
from metaqa.tables.fields import Field

_T = TypeVar("_T")
# A cell's values, each as start, end and page; and the parts of its document that were read.
Places = tuple[list[tuple[int | None, int | None, int | None]], tuple[Span, ...] | None]


class Record(BaseModel):
    """Its dicts are by field. One of format 1 is made from what an earlier release wrote."""

    format: Literal[1, 2]
    document: str
    digest: Digest | None = None
    rows: int = 0  # how many the table had
    guesses: dict[str, str] = {}  # the model's cells, as they were shown
    labels: dict[str, str] = {}  # the cells that a person had given before
    spellings: dict[str, str] = {}  # as the person had typed those that became numbers or dates
    questions: dict[str, str] = {}  # a checksum of each, by which a renamed field is known
    columns: list[str] = []  # the headings of the user's own columns
    places: dict[str, Places] = {}  # of the guesses
    picked: dict[str, tuple[Span, ...]] = {}  # the places that a person chose for their values

    @property
    def shown(self) -> dict[str, str]:
        return self.guesses | self.labels


_RECORD = TypeAdapter(Record)


def question_checksum(field: Field) -> str:
    return f"{zlib.crc32(field.question.encode('utf-8', 'surrogatepass')):08x}"


def record_cells(
    row: Row, fields: Sequence[Field], count: int, typed: Collection[str]
) -> dict[str, str]:
    """The hidden cells, by heading, of a row in a table of `count` rows.

    The cells of the `typed` fields are written as numbers or dates.
    """
    guesses = {name: cell for name, cell in row.cells.items() if cell.status != "yours"}
    named = {"format": 2, "document": row.document}
    labels = {name: cell.shown for name, cell in row.cells.items() if name not in guesses}
    values = {name: row.cells[name].values[0].value for name in labels if name in typed}
    wrote: dict[str, Any] = {
        "digest": row.digest,
        "rows": count,
        "guesses": {name: cell.shown for name, cell in guesses.items()},
        "labels": labels | values,
        "questions": {field.name: question_checksum(field) for field in fields},
        "columns": list(row.own_columns),
    }
    if spellings := {name: labels[name] for name in values if labels[name] != values[name]}:
        wrote["spellings"] = spellings
    if picked := {name: cell.picked for name, cell in row.cells.items() if cell.picked}:
        wrote["picked"] = picked
    places = {
        name: [[(value.start, value.end, value.page) for value in cell.values], cell.read]
        for name, cell in guesses.items()
    }
    objects = {headings.WROTE: named | wrote, headings.PLACES: named | {"places": places}}
    return {
        heading: json.dumps(as_json(own), ensure_ascii=False, separators=(",", ":"))
        for heading, own in objects.items()
    }


def parse(cell: Any, shape: TypeAdapter[_T]) -> _T | None:
    """A hidden cell's JSON; None if it has been cleared or typed over."""
    try:
        return shape.validate_json(cell) if isinstance(cell, str) and cell else None
    except ValidationError:
        return None


def read_records(cells: Iterable[tuple[Any, Any]]) -> list[Record | None]:
    """The record in each row's two hidden cells, with its places from whichever row has them."""
    pairs = [(parse(wrote, _RECORD), parse(places, _RECORD)) for wrote, places in cells]
    places = {found.document: found.places for _, found in pairs if found}
    records = [record if record and record.rows else None for record, _ in pairs]
    for record in filter(None, records):
        record.places = places.get(record.document, {})
    return records
