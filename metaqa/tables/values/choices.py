"""The types `choice` and `boolean`, whose value is one of a list, and is not quoted."""

from dataclasses import dataclass

from metaqa.tables.values.base import FieldType, Typed
from metaqa.tables.values.words import letters

YES, NO = "yes", "no"
_SPELLINGS = {
    YES: "yes y true t 1 x ja oui si sim wahr vrai verdadero vero waar verdadeiro",
    NO: "no n false f 0 nein non nee nao falsch faux falso onwaar",
}


class Choice(FieldType):
    """One of its `choices`, however a person has spaced and capitalised it; or none of them."""

    is_parsed = True

    def normalise(self, text: str) -> str | None:
        """Choices may differ in their marks alone, as A+ and A- do."""
        for key in (str.strip, lambda own: "".join(own.casefold().split()), letters):
            if len(found := [c for c in self.choices if key(c) == key(text) != ""]) == 1:
                return found[0]
        return None

    def split(self, cell: str, several: bool) -> list[str]:
        return [cell]

    def key(self, value: str) -> str:
        return value


@dataclass(frozen=True)
class Boolean(Choice):
    choices: tuple[str, ...] = (YES, NO)
    absent_means, typed_as = (NO,), "bool"

    def normalise(self, text: str) -> str | None:
        return next(
            (value for value, own in _SPELLINGS.items() if letters(text) in own.split()), None
        )

    def typed(self, value: str) -> Typed | None:
        return Typed(value == YES) if value in self.choices else None
