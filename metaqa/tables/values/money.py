"""The type `money`. A value is $1250.50, -EUR 80, or 1250.50 where no currency is given."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from metaqa.heads.features import Assumption
from metaqa.tables.values.base import Mention, Typed
from metaqa.tables.values.currencies import agree, has_no_cents
from metaqa.tables.values.digits import BEFORE_CLAUSES, written
from metaqa.tables.values.locales import decimal_mark
from metaqa.tables.values.numeral import is_price
from metaqa.tables.values.parsed import Parsed
from metaqa.tables.values.prices import Price, prices
from metaqa.tables.values.tokens import Tokens, tokenise

_VALUE = regex.compile(r"(-?)(.*?) ?(-?\d+(?:\.\d+)?)")


class Money(Parsed):
    """An amount with its currency; or without one, if it has two decimals."""

    typed_as, has_currency = "float64", True

    def mentions(self, text: str) -> Iterator[Mention]:
        tokens = tokenise(text)
        for price in prices(text, self.language):
            assumes = price.assumes
            if price.currency is None and not _looks_like_money(tokens, price):
                assumes |= Assumption.NO_MARKER
                if price.numeral.is_attached:
                    if price.value < 100 and not tokens.is_word(price.numeral.first - 1):
                        continue  # a piece of a date or of a time
                    assumes |= Assumption.PART
            value = self._written(price.value, price.currency or "")
            yield Mention(*tokens.span(price.first, price.end), value, assumes)

    def typed(self, value: str) -> Typed | None:
        if not (parts := _VALUE.fullmatch(value)) or self.normalise(value) != value:
            return None
        currency, decimals = parts[2], len(parts[3].partition(".")[2])
        sign = f'"{currency}{" " * (len(currency) > 1)}"' if currency else ""
        return Typed(_amount(parts), f"{sign}#,##0.{'0' * decimals}".rstrip("."), currency)

    def from_cell(self, number: Decimal, unit: str = "") -> str:
        """A format's text may also be a word such as "net", which is no currency."""
        found = (price for price in prices(f"{unit} 1.50", self.language) if not price.assumes)
        return self._written(number, next((price.currency or "" for price in found), ""))

    def same(self, first: str, second: str) -> bool:
        """The amounts are equal, and the currencies do not contradict each other."""
        one, other = _VALUE.fullmatch(first), _VALUE.fullmatch(second)
        if not one or not other:
            return first == second
        return _amount(one) == _amount(other) and agree(one[2], other[2])

    def _written(self, number: Decimal, currency: str) -> str:
        point = "," if has_no_cents(currency) else decimal_mark(self.language)
        amount = written(number.copy_abs(), point)
        if len(amount.partition(".")[2]) == 1:
            amount += "0"
        sign, space = "-" if number < 0 else "", " " if len(currency) > 1 else ""
        return sign + currency + space + amount


def _amount(parts: regex.Match[str]) -> Decimal:
    return Decimal(parts[3]).copy_negate() if parts[1] else Decimal(parts[3])


def _looks_like_money(tokens: Tokens, price: Price) -> bool:
    numeral = price.numeral
    is_other = tokens.words[numeral.end] == "%" or tokens.words[price.first - 1] in BEFORE_CLAUSES
    return is_price(tokens, numeral) and not is_other
