"""What a type of field does. Its defaults are those of `text`, which rejects almost nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import ClassVar, NamedTuple

import regex

from metaqa.heads.features import USUAL, Assumption
from metaqa.tables.values.words import letters

_ARTICLES = ("the ", "a ", "an ")
_VALUES = regex.compile(r"(?:\([^()]*\)|[^;])+")
_LINES = regex.compile(r"(?:\([^()]*\)|[^;\n])+")


class Mention(NamedTuple):
    """A place in a text, with one value that it may spell."""

    start: int
    end: int
    value: str
    assumes: Assumption = USUAL  # nothing, for the usual reading


class Typed(NamedTuple):
    """A value that can be added up or sorted. `from_cell` or a date's cell reads it back."""

    value: Decimal | date | bool
    number_format: str = "General"  # a spreadsheet's
    currency: str = ""


@dataclass(frozen=True)
class FieldType:
    """All that differs between types is here, so no other module asks which type a field has."""

    language: str = "en"
    choices: tuple[str, ...] = field(default=(), repr=False)  # if its value is chosen, and no span
    absent_means: ClassVar[tuple[str, ...]] = ()  # the value that a person's dash stands for
    is_parsed: ClassVar[bool] = False  # a value comes from parsing a mention, and is not its text
    is_built_in: ClassVar[bool] = True  # a user's code may change, so its mentions are never kept
    takes_dates: ClassVar[bool] = False  # from a spreadsheet's cells
    typed_as: ClassVar[str] = "string"  # the Arrow type of its `typed` values
    has_currency: ClassVar[bool] = False
    feature_means: ClassVar[Mapping[str, float]] = {}  # where its prior is not the usual one

    def mentions(self, text: str) -> Iterable[Mention] | None:
        """The places that may hold a value. None stands for every run of words."""
        return None

    def normalise(self, text: str) -> str | None:
        """The value that a mention or a user's cell spells; None if it spells none."""
        return " ".join(text.split()) if letters(text) else None

    def readings(self, text: str) -> list[str]:
        """Every value that a user's cell may mean, the usual one first."""
        value = self.normalise(text)
        return [value] if value else []

    def split(self, cell: str, several: bool) -> list[str]:
        """The texts of a cell's values. A semicolon within brackets parts nothing."""
        parts = (_LINES if several else _VALUES).findall(cell)
        return [part.strip() for part in parts if part.strip()]

    def from_cell(self, number: Decimal, unit: str = "") -> str | None:
        """The value of a spreadsheet's number, whose format shows `unit`. None if it has none."""
        return None

    def typed(self, value: str) -> Typed | None:
        """A normalised value as a number, a date or a truth value; None if it is none of those."""
        return None

    def key(self, value: str) -> str:
        """Equal for normalised values that mean the same."""
        has_article = value.lower().startswith(_ARTICLES)
        return (letters(value.partition(" ")[2]) if has_article else "") or letters(value)

    def same(self, first: str, second: str) -> bool:
        return self.key(first) == self.key(second)

    def is_short_for(self, key: str, other: str) -> bool:
        """Whether the value with this key only repeats the other one in fewer words."""
        return False

    def is_ambiguous(self, value: str) -> bool:
        """Whether it gives two readings, between which the order of day and month decides."""
        return False

    def settled(self, value: str, day_first: bool | None) -> str:
        """One of those readings, if the order is known."""
        return value

    def shown_order(self, text: str) -> bool | None:
        """Whether a text puts the day first; None unless it shows one order."""
        return None


class Text(FieldType):
    """Any run of words."""

    def split(self, cell: str, several: bool) -> list[str]:
        """A single value may hold a semicolon of its own."""
        return super().split(cell, several) if several else [cell]
