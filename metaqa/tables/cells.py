"""What a table holds: rows of cells, and in each cell its values with their places."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from metaqa.data.matching import Span
from metaqa.data.sentences import sentence_around
from metaqa.documents.reading import Document
from metaqa.tables.headings import ABSENT, BETWEEN_VALUES

Status = Literal["found", "absent", "unsure", "yours"]
_WORTH_CHECKING = 10
_AROUND = 300  # the most characters of a sentence on either side of its value


@dataclass(frozen=True, slots=True)
class Value:
    """`value` is normalised, and `text` is the document's own spelling, from `start` to `end`.

    A person's value that is nowhere in the document has no text, and None for its place.
    """

    value: str
    text: str = ""
    start: int | None = None
    end: int | None = None
    page: int | None = None
    confidence: float = 1.0
    sentence: str = ""
    ocr: bool = False  # its text was read from a picture

    @classmethod
    def at(cls, document: Document, place: Span, value: str, confidence: float) -> "Value":
        (start, end), left = place, max(place[0] - _AROUND, 0)
        sentence = sentence_around(document.text[left : end + _AROUND], start - left, end - left)
        text, page = document.text[start:end], document.page(start)
        ocr = any(a < end and start < b for a, b in document.ocr)
        return cls(value, text, start, end, page, round(confidence, 4), sentence, ocr)


@dataclass(frozen=True, slots=True)
class Cell:
    """One field of one document. `confidence` is the model's, that the whole cell is right."""

    status: Status
    values: tuple[Value, ...] = ()
    confidence: float = 1.0
    read: tuple[Span, ...] | None = None  # the parts of the document that were read; None: all
    typed: str = ""  # a person's own text, which stays as it is
    picked: tuple[Span, ...] = ()  # where that person has pointed to its values
    is_choice: bool = False  # its value is one of a list, and need not be in the document
    guess: Value | None = None  # in an unsure cell, a span that may be right instead
    runners_up: tuple[Value, ...] = field(default=(), compare=False, repr=False)  # with no sentence

    @property
    def shown(self) -> str:
        """As a sheet has it. A field that may or may not be absent is left blank."""
        if self.status == "yours":
            return self.typed
        return BETWEEN_VALUES.join(v.value for v in self.values) or ABSENT * (
            self.status == "absent"
        )


class Digest(NamedTuple):
    """Short hashes that tell a document from others, whatever it is named."""

    file: str  # of its bytes
    text: str  # of its words, which stay the same when it is merely saved again


@dataclass(frozen=True, slots=True)
class Row:
    """One document's cells, by field. One that was `not_read` has only those that a person gave."""

    document: str
    cells: Mapping[str, Cell]
    not_read: str = ""  # why
    checked: bool = False
    own_columns: Mapping[str, Any] = field(default_factory=dict)  # the user's others, passed on
    digest: Digest | None = None  # None if the document has never been read

    @property
    def has_ocr(self) -> bool:
        """Whether any of its values was read from a picture."""
        return any(value.ocr for cell in self.cells.values() for value in cell.values)

    @property
    def doubt(self) -> float:
        """How many of its cells are expected to be wrong; or 0, if none is marked as unsure."""
        has_unsure = any(cell.status == "unsure" for cell in self.cells.values())
        return sum(1 - cell.confidence for cell in self.cells.values()) * has_unsure


@dataclass
class Tally:
    """What is said of a table's rows, counted as they pass, so that none need be kept."""

    rows: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    _doubtful: list[tuple[float, str]] = field(default_factory=list)

    def count(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            self.rows += 1
            self.statuses.update(cell.status for cell in row.cells.values())
            if row.doubt:
                both = [*self._doubtful, (row.doubt, row.document)]
                self._doubtful = heapq.nlargest(_WORTH_CHECKING, both, lambda pair: pair[0])
            yield row

    @property
    def check_next(self) -> list[str]:
        """The documents most worth checking: those with the most cells that may be wrong."""
        return [name for _, name in self._doubtful]


def check_next(rows: Iterable[Row]) -> list[str]:
    deque((tally := Tally()).count(rows), 0)
    return tally.check_next
