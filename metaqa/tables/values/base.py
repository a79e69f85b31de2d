"""What every type of field does, and the type `text`, which rejects almost nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from metaqa.data.matching import Span
from metaqa.tables.values.words import letters

_ARTICLES = ("the ", "a ", "an ")


@dataclass(frozen=True)
class Text:
    """Any run of words. The other types narrow this one."""

    language: str = "en"
    is_parsed: ClassVar[bool] = False  # a value is found by parsing mentions, not by its letters

    def mentions(self, text: str) -> Iterable[Span] | None:
        """The places that may hold a value. None stands for every run of words."""
        return None

    def normalise(self, text: str) -> str | None:
        """The value that a mention or a user's cell spells; None if it spells none."""
        return " ".join(text.split()) if letters(text) else None

    def key(self, value: str) -> str:
        """Equal for normalised values that mean the same."""
        has_article = value.lower().startswith(_ARTICLES)
        return (letters(value.partition(" ")[2]) if has_article else "") or letters(value)

    def same(self, first: str, second: str) -> bool:
        return self.key(first) == self.key(second)
