"""A table with numbers and dates as such, for Parquet and pandas.

Each field has its value and further columns. Its text is there too, since a cell may hold what
its type cannot: a date with two readings, say, or words that a person should look at.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from metaqa.data.reading.columns import DOCUMENT
from metaqa.data.reading.records import as_json
from metaqa.extras import naming_extras
from metaqa.tables import headings
from metaqa.tables.cells import Row
from metaqa.tables.fields import Field

_ROWS_AT_ONCE = 1024


def column_types(fields: Sequence[Field]) -> dict[str, tuple[str, bool]]:
    """By heading, the name of its Arrow type, and whether it holds lists."""
    types = {DOCUMENT: ("string", False)}
    for field in fields:
        types[field.name] = field.kind.typed_as, field.several
        own = {"currency": ("string", field.several)} if field.kind.has_currency else {}
        own |= {"text": ("string", False)} if field.kind.typed_as != "string" else {}
        own |= {"status": ("string", False), "confidence": ("float64", False)}
        types |= {_heading(field, part, fields): kind for part, kind in own.items()}
    return types | {headings.OCR: ("bool", False), headings.NOT_READ: ("string", False)}


def typed_row(row: Row, fields: Sequence[Field]) -> dict[str, Any]:
    """With a key for each of `column_types`, and perhaps others."""
    found = {DOCUMENT: as_json(row.document), headings.OCR: row.has_ocr}
    found[headings.NOT_READ] = as_json(row.not_read) or None
    for field in fields:
        cell = row.cells.get(field.name)
        texts = [value.value for value in cell.values] if cell else []
        typed = [*map(field.kind.typed, texts)]
        values = (
            texts if field.kind.typed_as == "string" else [t and _plain(t.value) for t in typed]
        )
        currencies = [(own and own.currency) or None for own in typed]
        found[field.name], currency = (
            each if field.several and cell else next(iter(each), None)
            for each in (values, currencies)
        )
        own = {"currency": currency, "text": headings.BETWEEN_VALUES.join(texts) or None}
        own |= {
            "status": cell.status if cell else "not read",
            "confidence": cell and cell.confidence,
        }
        found |= {_heading(field, part, fields): value for part, value in own.items()}
    return found


def write_parquet(
    path: Path, fields: Sequence[Field], rows: Iterable[Row], own: Sequence[str]
) -> None:
    """A group of rows at a time. The user's `own` columns become text."""
    with naming_extras("writing Parquet"):
        import pyarrow
        import pyarrow.parquet

    types, waiting = column_types(fields), iter(rows)
    theirs = {name: f"{name} (yours)" if name in types else name for name in own}
    schema = pyarrow.schema(
        (
            name,
            pyarrow.list_(pyarrow.type_for_alias(kind))
            if is_list
            else pyarrow.type_for_alias(kind),
        )
        for name, (kind, is_list) in (
            types | dict.fromkeys(theirs.values(), ("string", False))
        ).items()
    )
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        while some := [
            typed_row(row, fields)
            | {
                theirs[k]: str(as_json(v))
                for k, v in row.own_columns.items()
                if v not in ("", None)
            }
            for row in islice(waiting, _ROWS_AT_ONCE)
        ]:
            writer.write_table(pyarrow.Table.from_pylist(some, schema))


def typed_frame(fields: Sequence[Field], rows: Iterable[Row]) -> Any:
    import pandas

    types = column_types(fields)
    frame = pandas.DataFrame(
        [typed_row(row, fields) for row in rows], columns=[*types], dtype=object
    )
    of_arrow = {"float64": "float64", "date32": "datetime64[s]", "bool": "boolean"}
    return frame.astype(
        {k: of_arrow[t] for k, (t, is_list) in types.items() if t in of_arrow and not is_list}
    )


def _heading(field: Field, part: str, fields: Sequence[Field]) -> str:
    name = f"{field.name} {part}"
    return f"{name} (metaqa)" if any(other.name == name for other in fields) else name


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value
