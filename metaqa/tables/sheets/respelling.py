"""Whether a cell that differs from what we wrote was changed by a person, or by their program.

A spreadsheet program that opens a CSV file takes whatever it can for a date or a number, in a
column of any type, and saves it in its own spelling. It does so to every cell of the same shape,
so the sheet's other cells are the evidence where one cell could be either.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal, InvalidOperation
from functools import cache, lru_cache
from typing import NamedTuple

import regex

from metaqa.data.reading.suggestions import differ, without_formula_guard
from metaqa.errors import UserError
from metaqa.tables.fields import Field
from metaqa.tables.values import digits
from metaqa.tables.values.locales import LANGUAGES, months
from metaqa.tables.values.tokens import Tokens, folded_words

_KEPT = "kept"  # the cell is as we wrote it
_SCALED = "scaled"  # a decimal mark was taken for a thousands mark, or the reverse
_BARE = "bare"  # an amount has lost its currency
_TRUTH = (
    {"true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"},
    {"false", "falsch", "faux", "falso", "onwaar"},
)
_NUMBER = regex.compile(
    r"(?P<before>[-−+(\s\p{Sc}]*)(?P<digits>[.,]?\d+(?:[.,'’\s]\d+)*)[.,]?"
    r"(?P<exponent>[eE][-+]?\d{1,3})?(?P<after>[)%\s\p{Sc}]*)"
)
_CODE = regex.compile(
    r"(?<=^-?)(?:[A-Z]{3}(?= \d)|\p{L}{1,3}\p{Sc}(?= ?\d))"
)  # of a currency, as in EUR 80
_TIME = regex.compile(r"(?i)(\d\d?)(?::(\d\d))?(?::(\d\d))?\s*(?:([ap])\.?m\.?)?")
_MIDNIGHT = regex.compile(r"(?i)[\sT]+(?:0?0:00(?::00)?|12:00(?::00)?\s*am)$")
_ORDERS = {2: ("ym", "my", "md", "dm"), 3: ("ymd", "mdy", "dmy")}
_DAY_ZERO = date(1899, 12, 30)  # spreadsheets count days from it
_FEW = 2  # cells, which a person may well have corrected in the same way
_LONGEST = 40  # characters of a date or a number


class _Day(NamedTuple):
    order: str  # of its parts, such as "mdy"; or "named", where the month is a word
    year: str  # two or four digits, or none
    month: int
    day: int  # 0 if there is none


class Respellings:
    """Judges one cell by how all the sheet's cells differ from what we wrote in them."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        """`pairs` has each cell's text, and the text that we wrote there."""
        self.doubtful: list[str] = []  # taken for respelled, though no other cell is like them
        self._seen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for text, wrote in pairs:
            if len(wrote) <= _LONGEST:
                self._seen[_shape(wrote)].update(_ways(text, wrote))

    def explains(self, text: str, wrote: str, field: Field | None) -> bool:
        """Whether `text` is what a spreadsheet program made of `wrote`."""
        if field and field.kind.is_parsed and _means_the_same(text, wrote, field):
            return True
        ways = _ways(text, wrote)
        if not ways or not ways.isdisjoint({_KEPT, "named"}):
            return bool(ways)
        others = self._seen[_shape(wrote)] - Counter(ways)
        alike = max(others[way] for way in ways)
        if alike < max(others.values(), default=0):
            return False
        if field and _has_other_order(ways, wrote, field):
            return alike > 1
        if alike:
            return True
        if field and field.kind.from_cell(Decimal(1)) and self._may_be_typed(text, ways):
            raise UserError(
                f"{field.name} was {wrote}, and is now {text}, which a spreadsheet program may "
                f"have made of it; type `{text};` if you mean that, and else clear the cell"
            )
        self.doubtful.append(f"{text} (was {wrote})")
        return True

    def lost_its_currency(self, text: str, wrote: str) -> bool:
        """Whether it is one of many that did, as when a person replaces every $ in order to add."""
        count = sum(seen[_BARE] for seen in self._seen.values())
        return count > _FEW and _ways(text, wrote) == {_BARE}

    def _may_be_typed(self, text: str, ways: set[str]) -> bool:
        """Whether a number differs as a correction would, with too little sign of a program."""
        respelled = sum(seen.total() - seen[_KEPT] for seen in self._seen.values())
        is_unclear = _BARE in ways or len(_numbers(text)) > 1
        return _SCALED in ways or (is_unclear and respelled <= len(ways))


def may_be_respelled(text: str, wrote: str) -> bool:
    """Whether `text` is `wrote`, or some program's spelling of it."""
    return text == wrote or bool(_ways(text, wrote))


def _means_the_same(text: str, wrote: str, field: Field) -> bool:
    """A date with two readings means neither, until the field says which."""
    now, then = field.kind.normalise(text), field.kind.normalise(wrote)
    if not now or not then or ";" in text + wrote:
        return False
    now = field.kind.settled(now, field.day_first)
    return not field.kind.is_ambiguous(now) and field.kind.key(now) == field.kind.key(then)


def _has_other_order(ways: set[str], wrote: str, field: Field) -> bool:
    """Whether the cell is our whole date only in the order that the field rules out."""
    ruled_out = {True: {"mdy"}, False: {"dmy"}, None: None}[field.day_first]
    return ways == ruled_out and wrote.count("-") == 2


def _shape(text: str) -> str:
    """Equal for texts that a program treats alike: 2031-05 and 2031-11, but not 1.5 and 1.125."""
    if regex.fullmatch(r"\d{4}(-\d\d){1,2}", text):
        return regex.sub(r"\d", "9", text)
    text = regex.sub(r"(?<![\d.,])[1-9]\d{0,2}|(?<=[\d.,])\d(?=\d)|[1-9]", "9", text)
    return regex.sub(r"\p{L}+", "a", text)


def _ways(text: str, wrote: str) -> set[str]:
    """The ways in which a program may have turned `wrote` into `text`."""
    text = without_formula_guard(text)
    if not differ(text, wrote):
        return {_KEPT}
    if max(len(text), len(wrote)) > _LONGEST:
        return set()
    if unicodedata.normalize("NFKC", text) == unicodedata.normalize("NFKC", wrote):
        return {"width"}
    if regex.fullmatch(r"\d{5}", text):  # a date whose format was cleared shows its day's number
        day = str(_DAY_ZERO + timedelta(int(text)))
        if wrote in (day, day.removesuffix("-01")):
            return {"serial"}
    if any({text.casefold(), wrote.casefold()} <= words for words in _TRUTH):
        return {"truth"}
    if ":" in text and (time := _time(text)) and time == _time(wrote):
        return {"time"}
    if code := _CODE.search(wrote):  # a program may move it behind the amount, or drop it
        now, then = (regex.sub(rf"\s*{regex.escape(code[0])}\s*", "", t) for t in (text, wrote))
        if _numbers(now) and _numbers(then):
            return _number_ways("¤" * (code[0] in text) + now, f"¤{then}")
    if _numbers(text):
        return _number_ways(text, wrote)
    ours = _days(wrote)
    return {now.order for now in _days(text) if any(_is_same_day(now, then) for then in ours)}


def _number_ways(text: str, wrote: str) -> set[str]:
    is_bare = not _unit(text) and "%" not in wrote and bool(_unit(wrote))
    if _unit(text) != _unit(wrote) and not is_bare:
        return set()
    now, then = _numbers(text), _numbers(wrote)
    if then and any(_is_rounded(one, then[0], text) for one in now):
        return {_BARE if is_bare else "number"}
    return {_SCALED} if set(now) & set(then) else set()


@lru_cache(maxsize=2**14)
def _numbers(text: str) -> list[Decimal]:
    """Its value under each decimal mark that it may have, with that under a point first."""
    if not (parts := _NUMBER.fullmatch(text)):
        return []
    tokens = Tokens(regex.sub(r"^(?=[.,])", "0", parts["digits"]))
    found = digits.values(tokens, Tokens.FIRST, len(tokens.raw) - Tokens.FIRST, ".")
    sign = "-" if regex.search(r"[-−(]", parts["before"]) else ""
    return [Decimal(f"{sign}{value:f}{parts['exponent'] or ''}") for value in found]


def _unit(text: str) -> list[str]:
    return regex.findall(r"[%\p{Sc}]", text)


def _is_rounded(now: Decimal, then: Decimal, text: str) -> bool:
    """A program shows two decimals of money or a percentage, and only so many digits in all."""
    _, figures, exponent = now.as_tuple()
    if "e" in text.lower() or len(figures) >= 10 or (_unit(text) and exponent == -2):
        with suppress(InvalidOperation):
            then = then.quantize(now, ROUND_HALF_UP)
    return now == then or (len(figures) > 15 and abs(now - then) < abs(then).scaleb(-14))


def _time(text: str) -> tuple[int, int, int] | None:
    if not (parts := _TIME.fullmatch(text)) or not (parts[2] or parts[4]):
        return None
    hour, minute, second = (int(part or 0) for part in parts.groups()[:3])
    return (hour % 12 + 12 * (parts[4] in "pP") if parts[4] else hour), minute, second


@lru_cache(maxsize=2**14)
def _days(text: str) -> list[_Day]:
    """Every date that it may be, in any locale."""
    text = _MIDNIGHT.sub("", text).casefold()
    parts = list(filter(str.isalnum, folded_words(text)))
    if regex.search(r"[^\w\s.,/-]", text):
        return []
    found = []
    is_named = not all(map(str.isdecimal, parts))
    for order in _ORDERS.get(len(parts), ()):
        named = dict(zip(order, parts, strict=True))
        year, month, day = named.get("y", ""), named["m"], named.get("d", "0")
        if not regex.fullmatch(r"(\d\d){0,2} \d\d?", f"{year} {day}") or int(day) > 31:
            continue
        number = int(month) if month.isdecimal() else _months().get(month, 0)
        if 1 <= number <= 12 and (order[0] != "y" or len(year) == 4):
            found.append(_Day("named" if is_named else order, year, number, int(day)))
    return found


def _is_same_day(now: _Day, then: _Day) -> bool:
    """A program gives a month its first day, and a date with no year the present one."""
    if {now.order, then.order} == {"mdy", "dmy"}:  # a program keeps the order that it read
        return False
    if then.year and not (now.year and (now.year.endswith(then.year) or then.year[2:] == now.year)):
        return False
    is_first = not then.day and now.day == 1 and now.order != "named"
    return now.month == then.month and (now.day == then.day or is_first)


@cache
def _months() -> dict[str, int]:
    return {name: number for language in LANGUAGES for name, number in months(language).items()}
