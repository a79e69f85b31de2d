"""Questions, gold answers and predictions. Offsets count code points; ends are exclusive."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from metaqa.errors import UserError

MAX_PASSAGE_CHARS = 2_000_000
MAX_QUESTION_CHARS = 100_000


def refuse_half_characters(text: str, what: str) -> None:
    """JSON and Python can hold half of a surrogate pair, which no tokenizer or file takes."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        half = ascii(text[error.start])
        raise UserError(f"{what} holds {half}, half of a character; delete it") from error


@dataclass(frozen=True, slots=True)
class Answer:
    """A gold answer: its text, and the offset at which the passage has it."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True, slots=True)
class Example:
    """A question on a passage.

    `answers` have a place in the passage, and the first one is trained on.
    `other_answers` count for scoring alone. The question is empty if it is hidden.
    """

    id: str
    context: str
    question: str
    answers: tuple[Answer, ...] = ()
    other_answers: tuple[str, ...] = ()
    domain: str = ""
    labelled: bool = True
    _columns: tuple[tuple[str, Any], ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        for name, text, limit in (
            ("passage", self.context, MAX_PASSAGE_CHARS),
            ("question", self.question, MAX_QUESTION_CHARS),
        ):
            if len(text) > limit:
                raise UserError(
                    f"id {self.id}: the {name} is over the limit of {limit:,} characters; split it"
                )
            if not text.isascii():
                refuse_half_characters(text, f"id {self.id}: the {name}")

    @property
    def other_columns(self) -> tuple[tuple[str, Any], ...]:
        """The names and values of the row's columns that are passed on without being read."""
        return self._columns

    @property
    def golds(self) -> list[str]:
        return [answer.text for answer in self.answers] + list(self.other_answers)

    @property
    def unanswerable(self) -> bool:
        return self.labelled and not self.answers and not self.other_answers

    @property
    def trainable(self) -> bool:
        return bool(self.answers) or self.unanswerable


def without_questions(examples: Iterable[Example]) -> list[Example]:
    return [replace(example, question="") for example in examples]


@dataclass(frozen=True, slots=True)
class Prediction:
    """A span of the passage, or no answer: empty text with both offsets 0.

    From a calibrated reader, `confidence` is the probability that the answer is right. From any
    other, it is the span's share of one softmax over all spans of all the passage's windows and
    "no answer". `no_answer_margin` is the no-answer score minus the best span's.
    """

    text: str = ""
    start: int = 0
    end: int = 0
    confidence: float = 0.0
    no_answer_margin: float = 0.0
    runners_up: tuple["Prediction", ...] = ()
    # The best span's expected F1, were the truth drawn from the likeliest spans.
    expected_f1: float = field(default=0.0, repr=False, compare=False)
    by_head: bool = field(default=False, repr=False, compare=False)  # a solved head answered


@dataclass(frozen=True, slots=True)
class DocumentAnswer:
    """An answer found in a document, or no answer: empty text with both offsets 0.

    `start` and `end` count code points of the document's text. `context` is the chunk of it that
    was read, which begins at `context_start`. `score` ranks one question's answers across
    documents. `confidence` is as in a `Prediction`, and takes that chunk to be the right one.
    """

    question: str
    text: str
    document: str
    start: int
    end: int
    confidence: float
    score: float
    page: int | None
    sentence: str
    context: str = field(repr=False)
    context_start: int = field(repr=False)
