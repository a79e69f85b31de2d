"""The documents of a table, whether they are files or texts in memory."""

import hashlib
import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from metaqa.documents.reading import Document, Folder, Loaded, Source
from metaqa.documents.search import Documents
from metaqa.store import Store
from metaqa.tables.cells import Digest

DocumentsLike = str | os.PathLike[str] | Documents | Mapping[str, str]
_DIGEST_DIGITS = 12


class InMemorySource(NamedTuple):
    """As a `Source`, for a document that has been read."""

    name: str
    document: Document

    def load(self, _store: Store) -> Loaded:
        return Loaded(self.name, self.document)


class InMemory:
    """As a `Folder`, for documents that have been read."""

    def __init__(self, documents: Documents) -> None:
        self.path, self.passed_over = Path(), documents.passed_over
        self.names, self.read = list(documents.texts), documents.by_name.get
        self._documents = documents.by_name

    def source(self, name: str) -> InMemorySource:
        return InMemorySource(name, self._documents[name])

    def note(self, loaded: Loaded) -> None:
        pass

    def finish(self) -> dict[str, str]:
        return self.passed_over


Corpus = Folder | InMemory


def open_corpus(documents: DocumentsLike, encoding: str, store: Store) -> Corpus:
    if isinstance(documents, str | os.PathLike):
        return Folder(Path(documents).expanduser(), encoding, store)
    return InMemory(documents if isinstance(documents, Documents) else Documents(documents))


def read_some(corpus: Corpus, names: Mapping[str, object]) -> dict[str, Document]:
    """Those of these names that are in the corpus, and can be read."""
    found = (corpus.read(name) for name in corpus.names if name in names)
    return {document.name: document for document in found if document}


def digest_of(source: Source | InMemorySource, document: Document) -> Digest:
    return Digest(file_digest(source), text_digest(document.text))


def file_digest(source: Source | InMemorySource) -> str:
    """Empty if the file cannot be opened. A text in memory counts as a file in UTF-8."""
    if isinstance(source, InMemorySource):
        return _short_hash(source.document.text)
    try:
        if not source.place.file.is_file():  # opening a pipe would wait for ever
            return ""
        with source.place.file.open("rb") as handle:
            return hashlib.file_digest(handle, "sha256").hexdigest()[:_DIGEST_DIGITS]
    except OSError:
        return ""


def text_digest(text: str) -> str:
    return _short_hash("".join(unicodedata.normalize("NFC", text).split()))


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:_DIGEST_DIGITS]
