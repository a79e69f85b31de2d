"""The type `date`. A value is 2014-05-20, or 2014-05 where no day is given."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import takewhile

import regex

from metaqa.tables.values.base import Mention, Typed
from metaqa.tables.values.days import Written
from metaqa.tables.values.named_dates import NamedDates
from metaqa.tables.values.numeric_dates import in_digits
from metaqa.tables.values.parsed import Parsed
from metaqa.tables.values.tokens import tokenise

EITHER = " or "  # between the month-first and the day-first reading of a date such as 5/8/14
_BOTH = regex.compile(rf"\d{{4}}-\d\d-\d\d{EITHER}\d{{4}}-\d\d-\d\d")
_BLANK_DAY = regex.compile(r"(?:\[\s*\]|_+)/(?=\d\d?/\d{4})|(?<=\d/)(?:\[\s*\]|_+)/(?=\d{4})")


class Date(Parsed):
    """A day or a month, with its year. One that can be read in two ways gives both."""

    takes_dates, typed_as = True, "date32"

    def mentions(self, text: str) -> Iterator[Mention]:
        tokens = tokenise(text)
        named = NamedDates(tokens, self.language)
        found = list(in_digits(tokens, self.language))
        taken = _usual_tokens(found)  # "mar. 14/10/2031" starts with a weekday, and not with March
        found += [one for one in named.all() if taken.isdisjoint(range(one.first, one.end))]
        taken = _usual_tokens(found)
        for last in [one for one in found if not one.assumes]:
            found += takewhile(lambda one: one.first not in taken, named.earlier(last))
        for one in sorted(found, key=lambda one: (one.first, one.assumes)):
            yield Mention(*tokens.span(one.first, one.end), _value(one), one.assumes)

    def readings(self, text: str) -> list[str]:
        both = " ".join(text.split())
        return [both] if _BOTH.fullmatch(both) else super().readings(_BLANK_DAY.sub("", text))

    def typed(self, value: str) -> Typed | None:
        """A month is its first day."""
        is_month = len(value) == len("2014-05")
        if regex.fullmatch(r"[0-9]{4}(-[0-9]{2}){1,2}", value):
            with suppress(ValueError):
                day = date.fromisoformat(value + "-01" * is_month)
                return Typed(day, "yyyy-mm-dd")
        return None

    def same(self, first: str, second: str) -> bool:
        return not set(first.split(EITHER)).isdisjoint(second.split(EITHER))

    def is_ambiguous(self, value: str) -> bool:
        return bool(_BOTH.fullmatch(value))

    def settled(self, value: str, day_first: bool | None) -> str:
        is_settled = day_first is None or not self.is_ambiguous(value)
        return value if is_settled else value.split(EITHER)[-1 if day_first else 0]

    def shown_order(self, text: str) -> bool | None:
        return shown_order(text)


@lru_cache(maxsize=1)
def shown_order(text: str) -> bool | None:
    """Whether the numeric dates of a text put the day first; None unless they show one order."""
    tokens, orders = tokenise(text), set()
    for found in in_digits(tokens, "en"):
        lead, year = tokens.raw[found.first], tokens.raw[found.end - 1]
        # 1.13.10 may well be a clause or a version, so dots need a whole year.
        is_sure = not found.assumes and (tokens.words[found.first + 1] != "." or len(year) == 4)
        if is_sure and len(lead) <= 2 and found.days[0].day > 12:
            orders.add(int(lead) > 12)
    return orders.pop() if len(orders) == 1 else None


def _usual_tokens(found: list[Written]) -> set[int]:
    return {at for one in found if not one.assumes for at in range(one.first, one.end)}


def _value(found: Written) -> str:
    return EITHER.join(
        f"{year}-{month:02}-{day:02}" if day else f"{year}-{month:02}"
        for year, month, day in found.days
    )
