"""Decoding a web page by the charset that it declares."""

import re

import webencodings

from metaqa.documents.formats.plain import decode_as, evident_encoding

_HEAD_BYTES = 65536
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_LABEL = re.compile(
    rb"<(?:meta\b[^<>]*?charset|\?xml\b[^<>]*?encoding)\s*=[\s\"']*([\w:.-]+)", re.IGNORECASE
)
# Browsers read these with the vendors' extra characters, which Python's codecs of the name lack.
_SUPERSETS = {"gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949", "big5": "big5hkscs"}


def decode_page(data: bytes, encoding: str) -> str:
    """`encoding` is for a page that neither shows nor declares its own."""
    return decode_as(data, evident_encoding(data) or _declared(data) or encoding)


def _declared(data: bytes) -> str | None:
    """Python's name for the page's label: to a browser, `iso-8859-1` means cp1252."""
    for label in _LABEL.findall(_COMMENT.sub(b"", data[:_HEAD_BYTES])):
        known = webencodings.lookup(label.decode())
        # A page that really is in a UTF has been recognised by its bytes.
        if known and not known.name.startswith(("utf-", "x-user", "replacement")):
            return _SUPERSETS.get(known.name) or str(known.codec_info.name)
    return None
