"""CSV and TSV. The separator is the one under which a row reads as the header."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from metaqa.data.formats import tables
from metaqa.data.formats.columns import Columns
from metaqa.errors import UserError
from metaqa.examples import MAX_PASSAGE_CHARS

SEPARATORS = ",;\t|"
_HEAD_CHARS = 100_000
_JSON_LINE = re.compile(r'^(\{\s*"|\[\s*\{)', re.MULTILINE)


def rows(text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    if not text.strip():
        return iter(())
    csv.field_size_limit(MAX_PASSAGE_CHARS)
    headers = {sep: tables.likeliest_header(_head(text, sep), columns) for sep in SEPARATORS}
    separator = max(headers, key=lambda sep: tables.rank(headers[sep], columns))
    header = headers[separator]
    lacking = tables.likeness(header[1], columns) < len(columns.required)
    if lacking and (found := _JSON_LINE.search(text, 0, _HEAD_CHARS)):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(f"line {line}: JSON starts here, below other text; delete what is above")
    # A header typed as `a, b, c` shows that the space belongs to the separator.
    spaced = all(cell.startswith(" ") for cell in header[1][1:] if cell)
    return tables.named(_split(text, separator, spaced, header[0]), header, columns)


def _head(text: str, separator: str) -> Iterator[tables.Row]:
    with suppress(UserError):  # a wrong separator may make nonsense of the quotes
        yield from _split(text[:_HEAD_CHARS], separator, spaced=False)


def _split(text: str, separator: str, spaced: bool, strict_from: str = "") -> Iterator[tables.Row]:
    """Rows of cells. Below the place `strict_from`, a stray quote is an error."""
    lines, line = io.StringIO(text, newline=""), 1
    for strict in (False, True):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=strict)
        first = line
        try:
            for cells in reader:
                place, line = f"line {line}", first + reader.line_num
                yield place, cells
                if place == strict_from:
                    break
        except csv.Error as error:
            raise UserError(
                f"line {line}: cannot split this row ({error}); enclose a cell that holds quotes "
                f"in quotes, double those inside, and keep to {MAX_PASSAGE_CHARS:,} characters"
            ) from error
