"""The result of `extract`."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metaqa.data.reading.columns import DOCUMENT
from metaqa.data.writing.outputs import claim_outputs
from metaqa.tables.cells import Row, check_next
from metaqa.tables.fields import Field
from metaqa.tables.sheets.writing import SUFFIXES, write_table
from metaqa.tables.typed import typed_frame


@dataclass(frozen=True)
class RowStream:
    """A table's rows as they are done. It can be read once."""

    rows: Iterator[Row]
    own_columns: Sequence[str]  # the headings of the user's columns, which the rows pass on

    def __iter__(self) -> Iterator[Row]:
        return self.rows


@dataclass(frozen=True)
class Table:
    """A row for each document, and in it a cell for each field.

    `scores` has the cross-validated figures of each field that has learned from filled rows.
    """

    fields: Sequence[Field]
    rows: Sequence[Row] = field(repr=False)
    scores: dict[str, dict[str, Any]]

    @property
    def check_next(self) -> list[str]:
        """The documents most worth checking: those with the most cells that may be wrong."""
        return check_next(self.rows)

    def to_pandas(self, typed: bool = False) -> Any:
        """A DataFrame of values: a list for a field with several, else text or None.

        Args:
            typed: Give numbers, dates and truth values as such, with each cell's status.
        """
        if typed:
            return typed_frame(self.fields, self.rows)
        import pandas

        def plain(row: Row, column: Field) -> list[str] | str | None:
            cell = row.cells.get(column.name)
            values = [value.value for value in cell.values] if cell else []
            return values if column.several and cell else next(iter(values), None)

        rows = [
            [row.document, *(plain(row, column) for column in self.fields)] for row in self.rows
        ]
        return pandas.DataFrame(
            rows, columns=[DOCUMENT, *(f.name for f in self.fields)], dtype=object
        )

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write an .xlsx workbook to correct, a .csv sheet, typed .parquet, or .jsonl with places.

        Args:
            path: The file.
            overwrite: Replace it even if it was edited, or metaqa did not write it.
        """
        out = Path(path).expanduser()
        with claim_outputs([out], SUFFIXES, [], overwrite) as files, files.writing(out) as staged:
            self.write(staged)

    def write(self, path: Path) -> None:
        """As `save`, to a path that the caller has checked."""
        write_table(
            path,
            self.fields,
            self.rows,
            self.scores,
            [*{n: None for r in self.rows for n in r.own_columns}],
        )
