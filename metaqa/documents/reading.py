"""The text of documents: plain text, Markdown, HTML, PDF and Word."""

import logging
import os
import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from metaqa.data.reading.text import check_size, decode
from metaqa.errors import UserError, some
from metaqa.progress import tracked

_log = logging.getLogger(__name__)
_MAX_BYTES = 256 * 2**20
_MAX_CHARS = 20_000_000
_PAGE_BREAK = "\n\f\n"


@dataclass(frozen=True)
class Document:
    name: str  # its path within the folder
    text: str
    page_starts: tuple[int, ...] = ()

    def page(self, offset: int) -> int | None:
        return bisect_right(self.page_starts, offset) or None


def read_documents(path: Path, encoding: str) -> tuple[list[Document], dict[str, str]]:
    """Those of a file or a folder and its subfolders, and why each other one was passed over."""
    if not path.exists():
        raise UserError(f"{path}: no such file or folder; check the path")
    decode(b"", encoding)  # an unknown encoding is said once
    root, passed_over = path if path.is_dir() else path.parent, dict[str, str]()
    files = sorted(_files(path, passed_over)) if path.is_dir() else [path]
    documents, others = [], []
    for file in tracked(files, len(files), "document"):
        name = os.fsencode(file.relative_to(root).as_posix()).decode("utf-8", "backslashreplace")
        if file.suffix.lower() not in _READERS:
            others.append(name)
            continue
        try:
            documents.append(_read(file, name, encoding))
        except ImportError as error:
            raise UserError(
                f"{file}: reading it needs `pip install 'metaqa[documents]'` ({error})"
            ) from error
        except UserError as error:
            passed_over[name] = str(error)
        except Exception as error:  # each library passes on whatever its parsers raise
            cause = (str(error).strip() or type(error).__name__).splitlines()[0]
            passed_over[name] = f"it is damaged, or cannot be opened ({cause})"
    for name, why in passed_over.items():
        _log.warning("%s: passed over: %s", root / name, why)
    kinds = ", ".join(_READERS)
    if others:
        _log.warning("%s: passed over, as not %s: %s", root, kinds, some(others, 20))
    if not documents:
        raise UserError(f"{path}: holds no document that can be read; pass {kinds} files")
    return documents, passed_over | dict.fromkeys(others, f"it is not {kinds}")


def _files(root: Path, passed_over: dict[str, str]) -> Iterator[Path]:
    """All but hidden files and Word's lock files. Links to folders are named, not followed."""

    def refused(error: OSError) -> None:
        passed_over[Path(error.filename).relative_to(root).as_posix()] = str(error.strerror)

    for parent, folders, names in os.walk(root, onerror=refused):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            passed_over[link.relative_to(root).as_posix()] = "it is a link to a folder"
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _read(file: Path, name: str, encoding: str) -> Document:
    if not file.is_file():
        raise UserError("it is not an ordinary file")
    check_size(file.stat().st_size, _MAX_BYTES)
    content = _READERS[file.suffix.lower()](file, encoding)
    pages = [content] if isinstance(content, str) else content
    if len(text := _PAGE_BREAK.join(pages)) > _MAX_CHARS:
        raise UserError(f"it is over the limit of {_MAX_CHARS:,} characters; split it")
    if not text.strip():
        scan = "; if it is a scan, run OCR on it first"
        raise UserError("it holds no text" + scan * (file.suffix.lower() in (".pdf", ".docx")))
    if blank := [str(number) for number, page in enumerate(pages, 1) if not page.strip()]:
        _log.warning("%s: pages with no text, which may be scans: %s", file, some(blank))
    starts = accumulate((len(page + _PAGE_BREAK) for page in pages[:-1]), initial=0)
    return Document(name, text, () if isinstance(content, str) else tuple(starts))


def _plain_text(file: Path, encoding: str) -> str:
    """As it stands, markup and line endings too, so that offsets hold for the file."""
    return decode(file.read_bytes(), encoding)


def _html(file: Path, encoding: str) -> str:
    """In the encoding that the page declares, if it does."""
    from bs4.dammit import EncodingDetector

    data, marked = EncodingDetector.strip_byte_order_mark(file.read_bytes())
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    return _shown(decode(data, marked or declared or encoding))


def _shown(html: str) -> str:
    """The text that a browser shows, with a blank line between blocks and between table rows."""
    from inscriptis import get_text

    lines = (" ".join(line.split()) for line in get_text(html).splitlines())
    return "\n\n".join(filter(None, lines))


def _word(file: Path, _encoding: str) -> str:
    import mammoth

    with file.open("rb") as handle:
        if handle.read(4) == b"\xd0\xcf\x11\xe0":
            raise UserError("it is locked, or in Word's old format; save it as a plain .docx")
        check_size(sum(part.file_size for part in zipfile.ZipFile(handle).infolist()), _MAX_BYTES)
        converted = mammoth.convert_to_html(handle, convert_image=lambda _: [])
    return _shown(converted.value)


def _pdf(file: Path, _encoding: str) -> list[str]:
    """A text for each page."""
    import pypdfium2

    try:
        with pypdfium2.PdfDocument(file) as pdf:
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise UserError("it is locked; save a copy without the password") from error
        raise
    # PDFium marks a hyphen at the end of a line, which may belong to the word, with U+0002.
    return [page.replace("\r\n", " ").replace("\x02", "-") for page in pages]


_READERS: dict[str, Callable[[Path, str], str | list[str]]] = {
    ".txt": _plain_text,
    ".md": _plain_text,
    ".markdown": _plain_text,
    ".html": _html,
    ".htm": _html,
    ".pdf": _pdf,
    ".docx": _word,
}
