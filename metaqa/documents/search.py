"""Finding, by BM25, the chunks of a set of documents that a question's words point to."""

import logging
import os
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from metaqa.documents.chunking import chunk_spans
from metaqa.documents.reading import Document, read_documents
from metaqa.errors import UserError

_log = logging.getLogger(__name__)
_K1 = 0.9  # how fast a repeated word stops counting; the usual value for short passages
_PAIR_WEIGHT = 0.3  # of neighbouring words that a chunk has in the same order
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana and Han: a term a character
_TERM = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"


class Chunk(NamedTuple):
    document: Document
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]


class Documents:
    """Documents with a search index, for `Reader.ask`. Build one to ask them many questions.

    `texts` maps each document's name to its text, and `passed_over` each unread file's name to
    the reason.

    >>> Documents({"mill": "The miller keeps bees."}).texts["mill"]
    'The miller keeps bees.'
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        if not isinstance(texts, Mapping) or not all(isinstance(t, str) for t in texts.values()):
            raise UserError("pass a dict from names to texts; for files, use Documents.load(path)")
        self.passed_over: dict[str, str] = {}
        self._index([Document(str(name), text) for name, text in texts.items()])

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> "Documents":
        """Read and index text, Markdown, HTML, PDF and Word files.

        Args:
            path: A file, or a folder with its subfolders.
            encoding: That of text files, and of HTML that declares none.
        """
        if not isinstance(path, str | os.PathLike):
            raise UserError(f"cannot read {path!r:.60}; pass a path, or Documents({{name: text}})")
        self = cls.__new__(cls)
        documents, self.passed_over = read_documents(Path(path).expanduser(), encoding)
        self._index(documents)
        return self

    def _index(self, documents: Sequence[Document]) -> None:
        import bm25s

        if blank := [document.name for document in documents if not document.text.strip()]:
            raise UserError(f"the document {blank[0]!r} holds no text; leave it out")
        self.texts = {document.name: document.text for document in documents}
        self._chunks: list[Chunk] = []
        self._bounds = [0]  # where each document's chunks start
        for document in documents:
            self._chunks += (Chunk(document, *place) for place in chunk_spans(document.text))
            self._bounds.append(len(self._chunks))
        # A document's name often says what its text takes for granted, such as whose it is.
        texts = [f"{s.document.name.rsplit('.', 1)[0]} {s.text}" for s in self._chunks]
        if not any(terms := _terms(texts)):
            raise UserError("the documents hold no words to search; pass others")
        self._bm25 = bm25s.BM25(k1=_K1)
        self._bm25.index([words + _pairs(words) for words in terms], show_progress=False)

    def search(self, question: str, count: int, each: bool) -> list[list[tuple[Chunk, float]]]:
        """The best chunks with their scores: one list, or with `each` one for each document."""
        [words], scores = _terms([question]), np.zeros(len(self._chunks))
        for terms, weight in ((words, 1.0), (_pairs(words), _PAIR_WEIGHT)):
            scores += weight * self._bm25.get_scores(terms) if terms else 0
        if not scores.any() and not each and len(scores) > count:
            _log.warning("No word of %r is in the documents, so nothing is read.", question[:80])
            return [[]]
        groups = pairwise(self._bounds) if each else [(0, len(scores))]
        best = (a + np.argsort(-scores[a:b], kind="stable")[:count] for a, b in groups)
        return [[(self._chunks[i], float(scores[i])) for i in found] for found in best]


def _terms(texts: list[str]) -> Any:
    """Words, stemmed as English, without its commonest ones."""
    import bm25s
    from Stemmer import Stemmer

    return bm25s.tokenize(
        texts,
        token_pattern=_TERM,
        stopwords="en_plus",
        stemmer=Stemmer("english"),
        return_ids=False,
        show_progress=False,
    )


def _pairs(words: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(words)]
