"""Readers. A file's content, not its name, says which one reads it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from metaqa.data.formats import delimited, json_values, objects, parquet, text, xlsx
from metaqa.data.formats.columns import Columns
from metaqa.data.formats.records import Record
from metaqa.errors import UserError, option, some
from metaqa.settings import ReadSettings

log = logging.getLogger(__name__)

_DOCUMENTS = (".txt", ".md", ".markdown", ".html", ".htm", ".pdf", ".docx")
_FOR_DOCUMENTS = ". To put questions to documents, use `metaqa ask`"

# Binary formats, by their first bytes.
BINARY = {b"PAR1": parquet.rows, b"PK\x03\x04": xlsx.rows}
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as plain .xlsx",
    b"\xff\xff\xff\xff": "an Arrow file; export it with Dataset.to_parquet or Dataset.to_json",
    b"%PDF": "a PDF; put passages and questions in a sheet or in JSON",
}


def _stream(path: Path, settings: ReadSettings, columns: Columns | None = None) -> Iterator[Record]:
    return _records(path, partial(values, path, settings.encoding), settings, columns)


def _records(
    path: Path,
    placed: Callable[[Columns], Iterable[tuple[str, Any]]],
    settings: ReadSettings,
    columns: Columns | None = None,
) -> Iterator[Record]:
    """The questions in a file's values, or in rows from memory that go by the name `path`."""
    columns, asked = columns or Columns(settings.columns), False
    try:
        for place, value in placed(columns):
            for record in objects._read(place, value, columns):
                asked = asked or bool(record.question.strip())
                yield record
        if not asked:
            raise UserError("holds no questions; pass data that does")
        columns.check_renames()
    except UserError as error:
        prose = path.suffix.lower() in _DOCUMENTS and not asked
        raise UserError(f"{path}: {error}{_FOR_DOCUMENTS * prose}") from error
    if "context" in columns.required and (unread := columns.passed_over()):
        log.warning(
            "%s: columns or keys not read: %s (see %s)", path, some(unread), option("columns")
        )


def values(path: Path, encoding: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """A file's JSON values or table rows, each with its place."""
    with text._opened(path) as handle:
        start = text._start(handle)
        if start in UNREAD:
            raise UserError(f"this is {UNREAD[start]}")
        if start in BINARY:
            yield from BINARY[start](handle, columns)
            return
        lines = text._lines(handle, encoding)
        top = text._take(lines, delimited._HEAD_CHARS)
        if json_values.is_json("".join(top)):
            yield from json_values.values(chain(top, lines))
        else:
            yield from delimited.rows(chain(top, lines), columns)
