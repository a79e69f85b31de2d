"""The type `number`. A value is plain digits, such as -1250.5."""

from collections.abc import Iterator
from decimal import Decimal

import regex

from metaqa.heads.features import Assumption
from metaqa.tables.values.base import Mention, Typed
from metaqa.tables.values.digits import written
from metaqa.tables.values.locales import decimal_mark
from metaqa.tables.values.parsed import Parsed
from metaqa.tables.values.prices import prices
from metaqa.tables.values.tokens import tokenise

_VALUE = regex.compile(r"-?[0-9]+(?:\.[0-9]+)?")


class Number(Parsed):
    """In digits or in words, with its sign, its fraction and its scale."""

    typed_as = "float64"

    def mentions(self, text: str) -> Iterator[Mention]:
        tokens = tokenise(text)
        for price in prices(text, self.language):
            numeral, assumes = price.numeral, price.assumes
            if price.is_guess:
                continue
            if numeral.is_attached and not price.currency:
                assumes |= Assumption.PART
            # A currency is in the mention only where it parts the number from its sign or cents.
            is_plain = price.value == numeral.value
            first, end = (numeral.first, numeral.end) if is_plain else (price.first, price.end)
            yield Mention(*tokens.span(first, end), self.from_cell(price.value), assumes)

    def typed(self, value: str) -> Typed | None:
        return Typed(Decimal(value)) if _VALUE.fullmatch(value) else None

    def from_cell(self, number: Decimal, unit: str = "") -> str:
        return written(number, decimal_mark(self.language))
