"""Whether a hyphen at the end of a line belongs to the word, or only breaks it."""

import re
from collections.abc import Container
from functools import cache, cached_property

from spellchecker import SpellChecker

_CONJUNCTIONS = ("and", "or", "to", "und", "oder")  # as in "short- and long-term"
_KEEP_THEIR_HYPHEN = ("self", "non", "ex", "e", "x")


class Hyphens:
    """Decides by the document's own spelling elsewhere, and then by an English word list."""

    def __init__(self, text: str) -> None:
        self._text = text

    def between(self, head: str, tail: str) -> str:
        """What stands between the letters before a line's last hyphen and those after it.

        >>> [Hyphens("").between(*parts) for parts in [("mainte", "nance"), ("long", "term")]]
        ['', '-']
        """
        first, second = head.lower(), tail.lower()
        if tail[0].isupper() and not head.isupper():
            return "" if first in ("mc", "mac") else "-"
        if f"{first}-{second}" in self._spellings:
            return "-"
        if first + second in self._spellings:
            return ""
        english = _english()
        if first + second in english:
            return ""
        if second in _CONJUNCTIONS:
            return "- "
        if first in _KEEP_THEIR_HYPHEN:
            return "-"
        both_words = min(len(first), len(second)) > 2 and first in english and second in english
        return "-" if both_words else ""

    @cached_property
    def _spellings(self) -> set[str]:
        """The document's words, with the hyphens that it writes inside a line."""
        return set(re.findall(r"\w+(?:-\w+)?", self._text.lower()))


@cache
def _english() -> Container[str]:
    words: Container[str] = SpellChecker(language="en").word_frequency.dictionary
    return words
