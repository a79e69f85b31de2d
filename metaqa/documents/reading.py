"""Reading the documents of a folder, and naming what cannot be read."""

import hashlib
import logging
import os
import shlex
import sys
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from metaqa.data.matching import Span
from metaqa.data.reading.text import check_size, decode
from metaqa.documents.formats.content import Content, Place, WordBoxes
from metaqa.documents.isolation import parse_apart
from metaqa.documents.parsing import PICTURES, PLAIN, READERS, damaged, parse
from metaqa.errors import UserError, printable, some
from metaqa.progress import tracked
from metaqa.store import Store, from_json_array, json_array, lasting_store, versions

_log = logging.getLogger(__name__)
_MAX_BYTES = 256 * 2**20
MAX_CHARS = 20_000_000
_SLOW_TO_READ = (".pdf", ".docx", ".eml", *PICTURES)  # so their text is kept in the store
_KINDS = ", ".join(READERS)
_EXTRA_PACKAGES = "pypdfium2 pyspellchecker selectolax webencodings"


@dataclass(frozen=True)
class Document:
    name: str  # its path within the folder
    text: str
    page_starts: tuple[int, ...] = ()
    boxes: WordBoxes = field(default_factory=WordBoxes, compare=False, repr=False)
    ocr: tuple[Span, ...] = ()  # the ranges of the text that were read from pictures

    @cached_property
    def digest(self) -> str:
        """A hash of its text."""
        return hashlib.sha256(self.text.encode("utf-8", "surrogatepass")).hexdigest()

    @cached_property
    def plain_text(self) -> str:
        """With one space for each run of white space."""
        return " ".join(self.text.split())

    def page(self, offset: int) -> int | None:
        return bisect_right(self.page_starts, offset) or None


class Loaded(NamedTuple):
    """What came of reading a file: its document, or `why` there is none."""

    name: str
    document: Document | None
    why: str = ""
    warnings: Sequence[str] = ()
    linked: Sequence[Path] = ()  # as in `Content`


class Source(NamedTuple):
    """A file of a folder. Any process that can open it may load it."""

    name: str
    place: Place
    encoding: str

    def load(self, store: Store) -> Loaded:
        try:
            content = self._content(store)
        except ImportError as error:
            command = f"{shlex.quote(sys.executable)} -m pip install --upgrade {_EXTRA_PACKAGES}"
            raise UserError(f"{self.place.file}: reading it needs `{command}` ({error})") from error
        except (UserError, OSError) as error:
            return Loaded(
                self.name, None, str(damaged(error) if isinstance(error, OSError) else error)
            )
        text, page_starts, warnings, linked, boxes, ocr = content
        if len(text) > MAX_CHARS:
            return Loaded(
                self.name, None, f"it is over the limit of {MAX_CHARS:,} characters; split it"
            )
        if not text.strip():
            scan = "; if it is a scan, run OCR on it first" * (self._suffix == ".docx")
            return Loaded(self.name, None, "; ".join([f"it holds no text{scan}", *warnings]))
        return Loaded(
            self.name, Document(self.name, text, page_starts, boxes, ocr), "", warnings, linked
        )

    @property
    def _suffix(self) -> str:
        return self.place.file.suffix.lower()

    def _content(self, store: Store) -> Content:
        file, suffix = self.place.file, self._suffix
        if not file.is_file():
            raise UserError("it is not an ordinary file")
        check_size(file.stat().st_size, _MAX_BYTES)
        data, reader = file.read_bytes(), parse if suffix in PLAIN else parse_apart
        if suffix not in _SLOW_TO_READ:
            return reader(data, suffix, self.encoding, self.place)
        key = ["text", suffix, hashlib.sha256(data).hexdigest(), self.encoding]
        key += versions(*_EXTRA_PACKAGES.split(), "rapidocr")
        return _from_arrays(
            store.arrays(key, lambda: _as_arrays(reader(data, suffix, self.encoding)))
        )


class Folder:
    """A file, or a folder and its subfolders, read one document at a time.

    `passed_over` says why each file that has been tried was not read.
    """

    def __init__(self, path: Path, encoding: str, store: Store) -> None:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder; check the path")
        decode(b"", encoding)  # an unknown encoding is said once
        self.path, self._encoding, self._store = path, encoding, store
        self._root, self.passed_over = path if path.is_dir() else path.parent, dict[str, str]()
        files = sorted(_files(path, self.passed_over)) if path.is_dir() else [path]
        self._unknown = [file for file in files if file.suffix.lower() not in READERS]
        self._files = {_name(f, self._root): f for f in files if f.suffix.lower() in READERS}
        self.names, self._linked, self._has_read = list(self._files), set[Path](), set[str]()

    def read(self, name: str) -> Document | None:
        """None if it is passed over."""
        return self.note(self.source(name).load(self._store))

    def source(self, name: str) -> Source:
        return Source(
            name, Place(self._files[name].absolute(), self._root.absolute()), self._encoding
        )

    def note(self, loaded: Loaded) -> Document | None:
        """Keep account of a file that has been loaded, and give its warnings the first time."""
        name = loaded.name
        for warning in loaded.warnings if name not in self._has_read else ():
            _warn(self._files[name], warning)
        self._linked.update(loaded.linked)
        if loaded.why:
            self.passed_over[name] = loaded.why
        else:
            self._has_read.add(name)
        return loaded.document

    def file(self, name: str) -> Path:
        return self._files[name]

    def unknown(self) -> dict[str, str]:
        """The files of other kinds, but for those that were read as part of a document."""
        others = (f for f in self._unknown if Path(os.path.realpath(f)) not in self._linked)
        return {_name(file, self._root): f"it is not {_KINDS}" for file in others}

    def finish(self) -> dict[str, str]:
        """Once every name has been tried: warn of the files that were not read, and give them."""
        root, failed = self._root, self.passed_over
        for name, why in failed.items():
            _warn(root / name, f"passed over: {why}")
        if others := self.unknown():
            _warn(root, f"passed over, as not {_KINDS}: {some([*others], 20)}")
        if not self._has_read:
            cure = next((f"{name}: {why}" for name, why in failed.items()), f"pass {_KINDS} files")
            raise UserError(f"{self.path}: holds no document that can be read; {cure}")
        return failed | others


def read_documents(path: Path, encoding: str, keep: bool) -> tuple[list[Document], dict[str, str]]:
    """Those of a file or a folder and its subfolders, and why each other one was passed over."""
    folder = Folder(path, encoding, lasting_store(keep))
    documents = [folder.read(name) for name in tracked(folder.names, len(folder.names), "document")]
    return list(filter(None, documents)), folder.finish()


def _files(root: Path, passed_over: dict[str, str]) -> Iterator[Path]:
    """All but hidden files and Word's lock files. Links to folders are named, not followed."""

    def refused(error: OSError) -> None:
        passed_over[_name(Path(error.filename), root)] = str(error.strerror)

    for parent, folders, names in os.walk(root, onerror=refused):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            passed_over[_name(link, root)] = "it is a link to a folder"
        yield from (Path(parent, name) for name in names if not name.startswith((".", "~$")))


def _as_arrays(content: Content) -> dict[str, np.ndarray]:
    plain = json_array([content.text, content.page_starts, content.warnings, content.ocr])
    return {"json": plain, **content.boxes._asdict()}


def _from_arrays(arrays: dict[str, np.ndarray]) -> Content:
    text, page_starts, warnings, ocr = from_json_array(arrays.pop("json"))
    ranges = tuple((start, end) for start, end in ocr)
    return Content(text, tuple(page_starts), warnings, (), WordBoxes(**arrays), ranges)


def _name(file: Path, root: Path) -> str:
    """Its path within the folder, with escapes for bytes that are not UTF-8."""
    return os.fsencode(file.relative_to(root).as_posix()).decode("utf-8", "backslashreplace")


def _warn(place: Path, message: str) -> None:
    _log.warning("%s", printable(f"{place}: {message}"))
