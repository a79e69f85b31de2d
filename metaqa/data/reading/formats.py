"""Readers. A file's content, not its name, says which one reads it."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from metaqa.data.reading import delimited, json_values, objects, parquet, text, xlsx
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.records import QuestionRecord
from metaqa.errors import UserError, option, printable, some

log = logging.getLogger(__name__)

DOCUMENT_SUFFIXES = (".txt", ".md", ".markdown", ".html", ".htm", ".pdf", ".docx")
FOR_DOCUMENTS = ". To put questions to documents, use `metaqa ask`"

# Binary formats, by their first bytes.
BINARY = {b"PAR1": parquet.rows, b"PK\x03\x04": xlsx.rows}
UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as plain .xlsx",
    b"\xff\xff\xff\xff": "an Arrow file; export it with Dataset.to_parquet or Dataset.to_json",
    b"%PDF": "a PDF; put passages and questions in a sheet or in JSON",
}


def read_records(
    path: Path, placed: Iterable[tuple[str, Any]], columns: Columns
) -> Iterator[QuestionRecord]:
    """The questions in a file's `values`, or in rows from memory that go by the name `path`."""
    asked = False
    try:
        for place, value in placed:
            for record in objects.read(place, value, columns):
                asked = asked or bool(record.question.strip()) or not columns.needs_question
                yield record
        if not asked:
            raise UserError("holds no questions; pass data that does")
        columns.check_renames()
    except UserError as error:
        prose = path.suffix.lower() in DOCUMENT_SUFFIXES and not asked
        raise UserError(f"{path}: {error}{FOR_DOCUMENTS * prose}") from error
    if "context" in columns.required and (unread := columns.passed_over()):
        log.warning(
            "%s: columns or keys not read: %s (see %s)",
            printable(str(path)),
            some(unread),
            option("columns"),
        )


def values(path: Path, encoding: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """A file's JSON values or table rows, each with its place."""
    with text.open_binary(path) as handle:
        start = text.first_bytes(handle)
        if start in UNREAD:
            raise UserError(f"this is {UNREAD[start]}")
        if start in BINARY:
            yield from BINARY[start](handle, columns)
            return
        lines = text.decoded_lines(handle, encoding)
        top = text.take_lines(lines, delimited.HEAD_CHARS)
        if json_values.is_json("".join(top)):
            yield from json_values.values(chain(top, lines))
        else:
            yield from delimited.rows(chain(top, lines), columns)
