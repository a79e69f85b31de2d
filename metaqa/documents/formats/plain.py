"""Text files, and the choice of an encoding in a folder that mixes several."""

import codecs

from metaqa.documents.formats.content import Content
from metaqa.errors import UserError, option

_BYTE_ORDER_MARKS = {  # UTF-32's first, as one of them starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_plain(data: bytes, encoding: str) -> Content:
    """The text as it stands, markup and line endings too, so that offsets hold for the file."""
    return Content(decode_as(data, evident_encoding(data) or encoding))


def evident_encoding(data: bytes) -> str | None:
    """The encoding that a byte-order mark names, or UTF-8 if the bytes are valid in it.

    It outranks the user's choice, which is made for a whole folder.
    """
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:200] or b"\x1b$" in data:  # UTF-16 and ISO-2022 can pass for UTF-8
        return None
    try:
        data.decode()
    except UnicodeDecodeError:
        return None
    return "utf-8"


def decode_as(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeError as error:
        raise UserError(
            f"it is not {encoding} text; save it as UTF-8, or name its encoding, as in "
            f"{option('encoding', 'cp1252')} (files in UTF-8 are still read as UTF-8)"
        ) from error
    if "\0" in text[:100]:
        raise UserError(f"it holds NUL characters, so is not {encoding} text; save it as UTF-8")
    return text
