"""Encoding documents: from the store, or else by a reader, which is loaded only if it is needed."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache

from metaqa.data.matching import Span
from metaqa.data.windows import Windower, Windows
from metaqa.documents.chunking import CHUNK_CHARS
from metaqa.documents.locating import ChunkIndex, Locator
from metaqa.documents.reading import Document
from metaqa.examples import Example
from metaqa.heads.encoding import Encoding, head_layers
from metaqa.heads.features import Assumption
from metaqa.heads.head import Column
from metaqa.heads.marks import Mark, token_marks
from metaqa.heads.reranking.words import WordIndex
from metaqa.inference.backends.base import read_in_parts
from metaqa.inference.backends.caching import CachingBackend
from metaqa.store import Arrays, Store, versions
from metaqa.tables.fields import Field
from metaqa.tables.learning.lazy_reader import LazyReader
from metaqa.tables.learning.mentions import Mentions, find_mentions

_T = TypeVar("_T")
_OVERLAP_TOKENS, _WINDOWS_AT_ONCE = 48, 128
_SHORT_CHUNK_CHARS = 600
WIDER = 3  # times a column's own number of chunks, for a second look
_REMEMBERED_DOCUMENTS, _REMEMBERED_TOKENS = 64, 2**17  # a token's states take about 1.5 kB
_SPACES, _SEVERAL_SPACES = re.compile(r"\s+"), re.compile(r"\s{2,}")


class _Part(NamedTuple):
    """A part of a document, and how it is read."""

    digest: str
    span: Span
    question: str
    layers: tuple[int, ...]


@dataclass
class CachedEncoder:
    """`chunks` is the most that it reads of one document for one field.

    What it has read lately stays in memory, since several fields and folds ask for it.
    """

    model: LazyReader
    store: Store
    chunks: int

    def __post_init__(self) -> None:
        self._recent: LRUCache[Any, Any] = LRUCache(4 * _REMEMBERED_DOCUMENTS)
        self._encoded: LRUCache[_Part, Encoding | None] = LRUCache(
            _REMEMBERED_TOKENS, lambda encoding: len(encoding.marks) if encoding else 1
        )

    @cached_property
    def depth(self) -> int:
        return self._backend.depth

    @cached_property
    def layers(self) -> tuple[int, ...]:
        """Those that a new head reads."""
        return head_layers(self.depth)

    def is_short(self, document: Document, column: Column) -> bool:
        """Whether the column reads it whole. A chunk brings about five sixths of new text."""
        chunks, size = self._budget(column)
        return len(document.plain_text) <= max(
            chunks * size * 5 // 6, CHUNK_CHARS * (size < CHUNK_CHARS)
        )

    def index(self, document: Document, short_chunks: bool) -> ChunkIndex:
        size = _SHORT_CHUNK_CHARS if short_chunks else CHUNK_CHARS
        key = ["index", document.digest, size, versions("bm25s", "PyStemmer", "regex")]

        def compute() -> ChunkIndex:
            return ChunkIndex(
                **self.store.arrays(key, lambda: ChunkIndex.of(document.text, size)._asdict())
            )

        return self._remembered(("index", document.digest, size), compute)

    def mentions(self, document: Document, field: Field) -> Mentions | None:
        key = "mentions", document.digest, field.kind
        return self._remembered(key, lambda: find_mentions(document, field, self.store))

    def places(self, document: Document, field: Field, assumptions: int) -> np.ndarray | None:
        """[places, 2]: where its type can read a value. None if any chunk may hold one."""
        if not field.kind.is_parsed or assumptions & Assumption.ANY_TEXT:
            return None
        found = self.mentions(document, field)
        return found and found.places[found.assumes & ~assumptions == 0]

    def parts(
        self, document: Document, field: Field, column: Column, wide: bool = False
    ) -> list[Span]:
        """What to read: the whole of a short document, and some chunks of a long one."""
        if self.is_short(document, column):
            return [(0, len(document.text))]
        index, (most, _) = self.index(document, bool(column.chunks)), self._budget(column, wide)
        places = self.places(document, field, column.assumptions) if column.chunks else None
        return Locator(column.locator).chunks(index, field.question, most, places)

    def words(self, document: Document, parts: Sequence[Span]) -> WordIndex:
        """Those of these parts."""
        key = "words", document.digest, len(document.boxes.spans), (spans := merged(parts))
        return self._remembered(
            key, lambda: WordIndex.of(document.text, spans).on_pages(*document.boxes)
        )

    def encode(self, document: Document, column: Column, parts: Sequence[Span]) -> Encoding | None:
        """These parts, end to end. None if the reader makes no token of them."""
        [whole] = self.encode_all([(document, column, parts)])
        return whole

    def encode_all(
        self, requests: Sequence[tuple[Document, Column, Sequence[Span]]]
    ) -> list[Encoding | None]:
        """As `encode` for each. Their windows share batches, and equal ones are read once."""
        documents = {document.digest: document for document, *_ in requests}
        wanted = [
            [_Part(document.digest, span, column.question, column.head.layers) for span in parts]
            for document, column, parts in requests
        ]
        found = {part: self._encoded[part] for part in chain(*wanted) if part in self._encoded}
        missing = [part for part in dict.fromkeys(chain(*wanted)) if part not in found]
        for layers, logits in dict.fromkeys((part.layers, bool(part.question)) for part in missing):
            alike = [p for p in missing if (p.layers, bool(p.question)) == (layers, logits)]
            found |= zip(alike, self._read(alike, documents), strict=True)
        for part in missing:
            with suppress(ValueError):  # it is too large to remember
                self._encoded[part] = found[part]
        return [
            _joined([*filter(None, map(found.get, own))], document, column)
            for own, (document, column, _) in zip(wanted, requests, strict=True)
        ]

    def _budget(self, column: Column, wide: bool = False) -> tuple[int, int]:
        """How many chunks the column reads at first, or in a `wide` second look; and their size."""
        if not column.chunks:
            return self.chunks, CHUNK_CHARS
        most = self.chunks * CHUNK_CHARS // _SHORT_CHUNK_CHARS
        return min(column.chunks * (WIDER if wide else 1), most), _SHORT_CHUNK_CHARS

    def _read(
        self, parts: Sequence[_Part], documents: Mapping[str, Document]
    ) -> Iterator[Encoding | None]:
        tokenised = [self._tokenised(documents[part.digest], part) for part in parts]
        everything = Windows.join([windows for windows, _ in tokenised])
        layers, logits = parts[0].layers, bool(parts[0].question)
        outputs = read_in_parts(self._backend, everything, layers, logits, _WINDOWS_AT_ONCE)
        abstain = self.model.facts.abstain * logits
        for part, (windows, marks) in zip(parts, tokenised, strict=True):
            own = [*islice(outputs, len(windows))]
            yield Encoding.of(windows, own, marks, part.span, abstain) if own else None

    def _tokenised(self, document: Document, part: _Part) -> tuple[Windows, np.ndarray]:
        """A part's windows, with offsets in the whole document, and its tokens' marks.

        The reader gets one space for each run of white space, as it did in training.
        """

        def compute() -> Arrays:
            text, origin = _with_plain_spaces(document.text, part.span)
            windows = self._windower([Example("", text, part.question)])
            offsets = _in_document(text, windows.offsets, origin).astype(np.int32)
            key = "marks", document.digest, part.span
            marks = self._remembered(key, lambda: token_marks(document.text, offsets))
            return replace(windows, offsets=offsets).as_arrays() | {"marks": marks}

        key = ["tokens", self.model.facts.identity, part.question, document.digest, part.span]
        marks = (arrays := self.store.arrays(key, compute)).pop("marks")
        return Windows.from_arrays(arrays), marks

    def _remembered(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if key not in self._recent:
            self._recent[key] = compute()
        found: _T = self._recent[key]
        return found

    @cached_property
    def _backend(self) -> CachingBackend:
        identity = [self.model.facts.identity, self.model.precision]
        return CachingBackend(lambda: self.model.backend, self.store, identity, quantise=True)

    @cached_property
    def _windower(self) -> Windower:
        """A span may cross from one window into the next, so they need overlap only a little."""
        own = self.model.finder.windower
        overlap = min(_OVERLAP_TOKENS, own.settings.overlap_tokens)
        return Windower(own.tokenizer, replace(own.settings, overlap_tokens=overlap))


def _joined(parts: Sequence[Encoding], document: Document, column: Column) -> Encoding | None:
    if not parts:
        return None
    whole, layers = Encoding.join(parts, len(document.text)), len(column.head.layers)
    return whole._replace(states=_Rescaled(whole, layers)) if column.rescales_states else whole


@dataclass(frozen=True)
class _Rescaled:
    """States as the columns of model format 5 were fitted to them.

    Each token's states in a layer have a mean size of 24 and are clipped at 127. Pads are 0.
    """

    encoding: Encoding
    layers: int

    def __len__(self) -> int:
        return len(self.encoding.states)

    def __getitem__(self, tokens: np.ndarray) -> np.ndarray:
        states = self.encoding.states[tokens].reshape(len(tokens), self.layers, -1)
        states *= 24 / np.abs(states).mean(2, keepdims=True).clip(1e-9)
        states[self.encoding.has(Mark.PAD)[tokens]] = 0
        return np.asarray(states.clip(-127, 127).reshape(len(tokens), -1))


def merged(parts: Sequence[Span]) -> tuple[Span, ...]:
    """In order, with those that touch as one."""
    found: list[Span] = []
    for start, end in sorted(parts):
        if found and start <= found[-1][1]:
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    return tuple(found)


def _with_plain_spaces(document: str, part: Span) -> tuple[str, np.ndarray]:
    """The part's text, and the place in the document of each of its characters."""
    text = document[slice(*part)]
    stays = np.ones(len(text), bool)
    for run in _SEVERAL_SPACES.finditer(text):
        stays[run.start() + 1 : run.end()] = False
    return _SPACES.sub(" ", text), np.flatnonzero(stays) + part[0]


def _in_document(text: str, offsets: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Some tokenizers count the space before a word as part of it."""
    starts = [a + (b - a > 1 and text[a] == " ") for a, b in offsets.tolist()]
    starts_at = origin[np.array(starts, int).clip(max=len(origin) - 1)]
    return np.column_stack([starts_at, np.maximum(origin[offsets[:, 1] - 1] + 1, starts_at)])
