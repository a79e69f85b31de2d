"""A file's bytes and text, within the limits on size."""

import gzip
import zlib
from pathlib import Path

from metaqa.errors import UserError, option

MAX_UNPACKED_BYTES = 2 * 2**30
MAX_LINE_CHARS = 500_000_000  # a whole SQuAD file is one line


def check_size(size: int, limit: int | None = None) -> None:
    if size > (limit := limit or MAX_UNPACKED_BYTES):
        raise UserError(f"over the limit of {limit // 2**20:,} MiB unpacked; split the file")


def read_bytes(path: Path) -> bytes:
    """The content, unpacked if it is gzipped."""
    check_size(path.stat().st_size)
    with path.open("rb") as handle:
        if not handle.peek().startswith(b"\x1f\x8b"):
            return handle.read()
        unpacked, pieces, size = gzip.GzipFile(fileobj=handle), [], 0
        try:
            while piece := unpacked.read(2**24):
                check_size(size := size + len(piece))
                pieces.append(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UserError(f"damaged gzip data ({error}); copy or pack it again") from error
    return b"".join(pieces)


def decode(data: bytes, encoding: str) -> str:
    cure = (
        f"name its encoding, as in {option('encoding', 'cp1252')} or "
        f"{option('encoding', 'utf-16')}, or save it as UTF-8"
    )
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"line {line}: not {encoding} text; {cure}") from error
    except (LookupError, UnicodeError) as error:
        raise UserError(f"cannot use {option('encoding', encoding)} ({error}); {cure}") from error
    if "\0" in text[:100]:
        raise UserError(f"holds NUL characters, so is not {encoding} text; {cure}")
    start = 0
    while len(text) - start > MAX_LINE_CHARS:
        end = text.rfind("\n", start, start + MAX_LINE_CHARS + 1)
        if end < 0:
            line = text.count("\n", 0, start) + 1
            raise UserError(
                f"line {line}: over the limit of {MAX_LINE_CHARS:,} characters; use JSON Lines"
            )
        start = end + 1
    return text
