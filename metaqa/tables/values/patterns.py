"""A field with a `pattern`: its values are the matches of a regular expression."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import regex

from metaqa.data.matching import inside_a_word
from metaqa.errors import UserError
from metaqa.heads.features import USUAL, Assumption
from metaqa.tables.values.base import FieldType, Mention

_SECONDS, _CHARS_A_SECOND = 1.0, 500_000
_MOST_CHARS, _MOST_REPEATS = 1000, 100_000
_COUNT = regex.compile(r"\{\s*(\d{1,9})")


@dataclass(frozen=True)
class Pattern(FieldType):
    """A match within a longer word or number counts only once a label has shown such a one."""

    pattern: str = field(kw_only=True)
    is_parsed = True

    @cached_property
    def compiled(self) -> regex.Pattern[str]:
        """Counted repeats are written out when it is compiled, so nested ones are bounded."""
        counts = [max(int(count), 1) for count in _COUNT.findall(self.pattern)]
        size = math.prod(sorted(counts)[-1 - self.pattern.count("){") :])
        if len(self.pattern) > _MOST_CHARS or size > _MOST_REPEATS:
            raise UserError(
                f"its pattern is over the limit of {_MOST_CHARS:,} characters or "
                f"{_MOST_REPEATS:,} repeats; simplify it"
            )
        try:
            return regex.compile(self.pattern)
        except (regex.error, RecursionError, ValueError) as error:
            raise UserError(f"its pattern is no regular expression ({error}); mend it") from error

    def mentions(self, text: str) -> Iterator[Mention]:
        with self._time_limit(text) as seconds:
            matches = [*self.compiled.finditer(text, timeout=seconds)]
        for match in (match for match in matches if match[0].strip()):
            start = match.start() + len(match[0]) - len(match[0].lstrip())
            end = start + len(match[0].strip())
            is_part = inside_a_word(text, start) or inside_a_word(text, end)
            yield Mention(
                start, end, " ".join(match[0].split()), Assumption.PART if is_part else USUAL
            )

    def normalise(self, text: str) -> str | None:
        """A pattern may look at the words around its match, so a cell need not match it alone."""
        text = " ".join(text.split())
        if regex.search(r"\(\?<?[=!]|\\K", self.pattern):
            return text or None
        with self._time_limit(text) as seconds:
            return text if text and self.compiled.fullmatch(text, timeout=seconds) else None

    def split(self, cell: str, several: bool) -> list[str]:
        return super().split(cell, several) if several else [cell]

    def key(self, value: str) -> str:
        return value

    @contextmanager
    def _time_limit(self, text: str) -> Iterator[float]:
        try:
            yield (seconds := _SECONDS + len(text) / _CHARS_A_SECOND)
        except TimeoutError as error:
            raise UserError(
                f"the pattern {self.pattern} was stopped after {seconds:.0f} seconds on one text; "
                "write it without a repeat of a repeat, such as (a+)+"
            ) from error
