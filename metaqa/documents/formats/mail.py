"""An e-mail: its headers, its body, and the text of each attachment that can be read."""

import email
import email.policy
import mimetypes
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from metaqa.documents.formats.content import Content
from metaqa.documents.formats.typography import PARAGRAPH_BREAK
from metaqa.documents.parsing import READERS, parse
from metaqa.errors import UserError

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
_MOST_DEPTH = 10  # of messages within messages


def read_mail(data: bytes, encoding: str) -> Content:
    message = email.message_from_bytes(
        data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
    )
    if not any(name in message for name in _HEADERS):
        raise UserError("it has none of an e-mail's headers; save the message as .eml again")
    text, warnings, ocr = "", list[str](), list[tuple[int, int]]()
    for content in _message(message, encoding, 0):
        text += PARAGRAPH_BREAK * bool(text and content.text)
        ocr += [(len(text) + start, len(text) + end) for start, end in content.ocr]
        text += content.text
        warnings += content.warnings
    return Content(text, warnings=warnings, ocr=tuple(ocr))


def _message(message: Any, encoding: str, depth: int) -> Iterator[Content]:
    if depth > _MOST_DEPTH:
        raise UserError(f"it is over the limit of {_MOST_DEPTH} messages within messages")
    # The library would respell a date, and it is quoted as the message has it.
    raw = {name.lower(): " ".join(value.split()) for name, value in message.raw_items()}
    shown = {
        name: raw["date"] if name == "Date" else message[name]
        for name in _HEADERS
        if name in message
    }
    yield Content(_whole("\n".join(f"{name}: {value}" for name, value in shown.items())))
    yield from _parts(message, encoding, depth)


def _parts(part: Any, encoding: str, depth: int) -> Iterator[Content]:
    kind, name = part.get_content_type(), _whole(part.get_filename() or "")
    if kind == "message/rfc822":
        yield Content(f"Attached message: {name}".strip())
        yield from _message(part.get_content(), encoding, depth + 1)
    elif kind == "multipart/alternative":  # the last is the fullest, and is what a reader is shown
        each = [own for own in part.iter_parts() if own.get_content_type() != "text/calendar"]
        yield from (content for own in each[-1:] for content in _parts(own, encoding, depth))
    elif part.is_multipart():
        yield from (
            content for own in part.get_payload() for content in _parts(own, encoding, depth)
        )
    elif part.get_content_subtype() not in _SIGNATURES:
        is_body = kind in ("text/plain", "text/html") and not name and not part.is_attachment()
        what = "its body" if is_body else f"its attachment {name or kind}"
        try:
            content = _leaf(part, name, encoding)
        except UserError as error:
            yield Content("", warnings=[f"{what} is not read: {error}"])
            return
        if content.text.strip() and not is_body:
            yield Content(f"Attachment: {name}".strip())
        elif not is_body and part.is_attachment():
            yield Content("", warnings=[f"{what} is not read: it holds no text"])
        yield content._replace(warnings=[f"{what}: {warning}" for warning in content.warnings])


def _leaf(part: Any, name: str, encoding: str) -> Content:
    suffixes = (
        PurePosixPath(name).suffix.lower(),
        mimetypes.guess_extension(part.get_content_type()),
    )
    if not (suffix := next((own for own in suffixes if own in READERS), None)):
        raise UserError(f"it is not {', '.join(READERS)}")
    data, charset = part.get_payload(decode=True) or b"", part.get_content_charset()
    if charset and part.get_content_maintype() == "text":
        # As in a browser, these two mean cp1252.
        encoding = "cp1252" if charset in ("us-ascii", "iso-8859-1") else charset
    content = parse(data, suffix, encoding)
    return (
        content._replace(text=content.text.replace("\r\n", "\n").rstrip())
        if not content.ocr
        else content
    )


def _whole(text: str) -> str:
    """A header may hold bytes that no charset was named for. They are taken as UTF-8."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
