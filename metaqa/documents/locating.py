"""Which parts of a document to read for one question. A short document is read whole."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from metaqa.data.matching import Span
from metaqa.documents.chunking import CHUNK_CHARS, chunk_spans
from metaqa.documents.terms import Analyser
from metaqa.privacy import FEWEST_DOCUMENTS, is_shared
from metaqa.settings.tables import MOST_CHUNKS

TERMS = 2**16  # terms are hashed to so many numbers
_OPENING = 2  # chunks
_SMOOTHING = 2.0  # documents' worth of belief that a term tells nothing


class ChunkIndex(NamedTuple):
    """The terms in each chunk of one document."""

    spans: np.ndarray  # [chunks, 2]: characters
    chunk: np.ndarray  # [entries]
    term: np.ndarray  # [entries]: each once in a chunk

    @classmethod
    def of(cls, text: str, size: int = CHUNK_CHARS) -> "ChunkIndex":
        spans = list(chunk_spans(text, size))
        # How far through the document a chunk lies counts as a term too.
        terms = [
            _terms(text[a:b], f"tenth {10 * n // len(spans)}", f"from end {len(spans) - n}")
            for n, (a, b) in enumerate(spans)
        ]
        chunk = np.repeat(np.arange(len(spans), dtype=np.int32), [*map(len, terms)])
        return cls(np.array(spans), chunk, np.concatenate(terms))

    def holding(self, places: Sequence[Span] | np.ndarray) -> np.ndarray:
        """For each chunk, whether it holds one of these places whole."""
        starts, ends = np.array(places).reshape(-1, 2).T
        return np.asarray(((self.spans[:, :1] <= starts) & (ends <= self.spans[:, 1:])).any(1))

    def ranked(self, weights: np.ndarray) -> np.ndarray:
        """The chunks, by the sum of their terms' weights."""
        sums = np.bincount(self.chunk, weights[self.term], len(self.spans))
        return np.argsort(-sums, kind="stable")


@dataclass(frozen=True, eq=False)
class Locator:
    """Knows the terms that stand near one field's values. With no `weights`, it knows none."""

    weights: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))  # [TERMS]
    is_private: bool = False  # it may hold terms of single documents

    @classmethod
    def fit(cls, labelled: Iterable[tuple[ChunkIndex, Sequence[Span]]]) -> "Locator":
        """From documents with the places of their values, by naive Bayes.

        A term weighs the log of how much commoner it is in chunks with a value than in all chunks.
        Anyone can test the weights for a word, so only terms that many documents share are kept.
        With too few documents for that, all are kept, and the locator is private.
        """
        near, anywhere, documents = np.zeros(TERMS), np.zeros(TERMS), 0
        having = np.zeros(TERMS)
        for index, places in labelled:
            if (holding := index.holding(places)).any():
                near += np.bincount(index.term, holding[index.chunk] / holding.sum(), TERMS)
                anywhere += np.bincount(index.term, minlength=TERMS) / len(index.spans)
                having[np.unique(index.term[holding[index.chunk]])] += 1
                documents += 1
        ratio = (near + _SMOOTHING) / (anywhere + _SMOOTHING)
        weights = np.log(ratio).clip(0).astype(np.float32)
        if documents < FEWEST_DOCUMENTS:
            return cls(weights, is_private=True) if documents else cls()
        return cls(weights * is_shared(having, documents))

    def chunks(
        self,
        index: ChunkIndex,
        question: str,
        most: int = MOST_CHUNKS,
        places: np.ndarray | None = None,
    ) -> list[Span]:
        """The opening, and then in turns the best by the labels' terms and by the question's.

        Given the `places` where a value can be, only chunks with one count; or else just the best.
        """
        asked, rarity = _terms(question), np.zeros(TERMS)
        counts = np.bincount(index.term, minlength=TERMS)[asked]
        rarity[asked] = np.log((len(index.spans) + 1) / (counts + 0.5))
        rankings = [index.ranked(weights) for weights in (self.weights, rarity) if weights.any()]
        every = range(len(index.spans))
        opening = every[: min(_OPENING, (most + 1) // 3)]
        order = [*dict.fromkeys(chain(opening, *zip(*rankings, strict=True), every))]
        if places is not None:
            holding = index.holding(places)
            order = [number for number in order if holding[number]] or order[:1]
        return [(a, b) for a, b in index.spans[sorted(order[:most])].tolist()]


def _terms(text: str, *more: str) -> np.ndarray:
    terms = _analyser().terms(text)
    names = chain(terms.words, terms.joined, terms.pairs, more)
    return np.unique([zlib.crc32(name.encode()) % TERMS for name in names]).astype(np.uint16)


@cache
def _analyser() -> Analyser:
    return Analyser()
