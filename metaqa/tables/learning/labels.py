"""People's cells as labels: normalised, and found in their documents' text."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import regex

from metaqa.data.matching import Span, exact_matches, inside_a_word
from metaqa.documents.reading import Document
from metaqa.errors import UserError, some
from metaqa.heads.features import Assumption
from metaqa.store import Store
from metaqa.tables.cells import Cell, Value
from metaqa.tables.fields import Field
from metaqa.tables.learning.mentions import Mentions, find_mentions
from metaqa.tables.sheets.reading import SheetRow, split_values
from metaqa.tables.values.base import Text
from metaqa.tables.values.words import PIECE, Words, letters

_log = logging.getLogger(__name__)
_DISTINCTIVE = regex.compile(r"(?=.*\p{L})(?=.*\d).{5,}")  # too rare to be in a word by chance
_YES, _NO = {"yes", "y", "true"}, {"no", "n", "false"}
_GROUP_BEFORE, _GROUP_AFTER = regex.compile(r"(?<=\d[.,])\d"), regex.compile(r"(?<=\d)[.,]\d")


@dataclass(frozen=True)
class Label:
    """One cell that a person gave. With no values, and none `rejected`, the field is absent."""

    row: SheetRow
    values: tuple[str, ...]
    rejected: tuple[str, ...] = ()  # what the field's type cannot read
    document: Document | None = None
    places: tuple[tuple[Span, ...], ...] = ()  # of each of `spelled`, once it has been looked for
    assumes: int = 0  # every Assumption that it takes to find them there

    @property
    def spelled(self) -> tuple[str, ...]:
        return self.values + self.rejected

    @property
    def is_absent(self) -> bool:
        return not self.values and not self.rejected

    @property
    def all_places(self) -> list[Span]:
        return [place for places in self.places for place in places]

    @property
    def can_teach(self) -> bool:
        return bool(self.document and (self.is_absent or self.all_places))

    def cell(self, field: Field, chosen: Mapping[int, Span] = {}) -> Cell:
        """As a table has it. `chosen` is as for `placed`."""
        typed, picked = self.row.cells[field.name], self.row.picked.get(field.name, ())
        is_choice = bool(field.kind.choices)
        return Cell("yours", self.placed(chosen), typed=typed, picked=picked, is_choice=is_choice)

    def placed(self, chosen: Mapping[int, Span] = {}) -> tuple[Value, ...]:
        """Its values, each at the place `chosen` for its number, or else at its first, if any."""
        values = [Value(value) for value in self.spelled]
        for number, places in enumerate(self.places):
            if places and self.document:
                place = chosen.get(number, places[0])
                values[number] = Value.at(self.document, place, self.spelled[number], 1.0)
        return tuple(values)


def read_labels(
    rows: Mapping[str, SheetRow],
    field: Field,
    documents: Mapping[str, Document],
    store: Store,
) -> tuple[dict[str, Label], bool | None]:
    """One column's labels by document, and whether its documents put the day before the month."""
    labels = {}
    for name, row in rows.items():
        if field.name in row.labels:
            label = replace(parse_cell(row, field), document=documents.get(name))
            labels[name] = _located(label, field, store)
    if field.kind.choices:
        return labels, None
    _refuse_yes_and_no(field, labels.values())
    return _with_order_settled(labels, field, store)


def parse_cell(row: SheetRow, field: Field) -> Label:
    values, rejected = dict[str, str](), []
    for text in split_values(row.cells[field.name], field) or field.kind.absent_means:
        if value := field.kind.normalise(text):
            values.setdefault(field.kind.key(value), value)
        else:
            rejected.append(text)
    return Label(row, tuple(values.values()), tuple(rejected))


def warn_of_unusable(field: Field, labels: Mapping[str, Label]) -> None:
    """Name the values that cannot be learned from, as they were typed."""
    if field.kind.choices and (
        others := [f"{n} ({x.rejected[0]!r:.60})" for n, x in labels.items() if x.rejected]
    ):
        _log.warning(
            "%s: %d values are none of %s, so they stay in the table and teach nothing: %s",
            *(field.name, len(others), some(field.kind.choices, 20), some(others, 20)),
        )
    nowhere = [
        f"{name} ({_as_typed(label, field, value)!r:.60})"
        for name, label in labels.items()
        for value, places in zip(label.spelled, label.places, strict=False)
        if not places
    ]
    if nowhere:
        _log.warning(
            "%s: %d values are nowhere in their documents, so they stay in the table and teach "
            "nothing: %s. To see what was read of a document, run `metaqa data text FILE`.",
            *(field.name, len(nowhere), some(nowhere, 20)),
        )


def _as_typed(label: Label, field: Field, value: str) -> str:
    parts = split_values(label.row.cells[field.name], field)
    return next((text for text in parts if field.same(text, value)), value)


def _refuse_yes_and_no(field: Field, labels: Iterable[Label]) -> None:
    """Such labels are verdicts on their documents, unless those spell them out, as a form does."""
    given = [
        (letters(value), bool(places))
        for label in labels
        for value, places in zip(label.spelled, label.places, strict=False)
    ]
    if not given or not all(word in _YES | _NO for word, _ in given):
        return
    cause = f"{field.name}: its labels are yes and no, but a cell holds words of its document"
    cure = 'give the field `type = "boolean"`'
    # Most documents have a "no" somewhere, so only "yes" shows that they hold the answer.
    spelled_out = [is_found for word, is_found in given if word in _YES]
    if 2 * sum(spelled_out) < len(spelled_out):
        raise UserError(f"{cause}; {cure}")
    if not spelled_out:
        _log.warning("%s. Unless the documents answer in that very word, %s.", cause, cure)


def _located(label: Label, field: Field, store: Store, day_first: bool | None = None) -> Label:
    """With the places of its values, which are looked for as mentions and then as plain text."""
    if not (document := label.document) or label.is_absent or field.kind.choices:
        return label
    mentions = find_mentions(document, field, store)
    values, places, assumes = list(label.spelled), [], 0
    for number, value in enumerate(label.spelled):
        found, needs = list[Span](), 0
        if mentions and field.kind.is_parsed and number < len(label.values):
            typed = _as_typed(label, field, value)
            # A value in our own spelling, as from a numeric cell, has no other reading.
            others = [] if typed == value else field.kind.readings(typed)[1:]
            order = field.day_first if day_first is None else day_first
            for reading in [value, *(field.kind.settled(other, order) for other in others)]:
                if (match := _as_mention(field, mentions, reading))[0]:
                    values[number], (found, needs) = reading, match
                    break
        if not found:
            found, needs = _as_text(document.text, field, mentions, _as_typed(label, field, value))
        picked = label.row.picked.get(field.name, ())
        chosen = [(a, b) for a, b in found if any(a < end and start < b for start, end in picked)]
        places.append(tuple(chosen or found))
        assumes |= needs
    own = tuple(values[: len(label.values)])
    return replace(label, values=own, places=tuple(places), assumes=assumes)


def _as_mention(field: Field, mentions: Mentions, value: str) -> tuple[list[Span], int]:
    """The mentions of a value that need the fewest assumptions, and those assumptions."""
    same = {own for own in set(mentions.values) if field.kind.same(own, value)}
    found = [number for number, own in enumerate(mentions.values) if own in same]
    least = min(mentions.assumes[found].tolist(), key=lambda n: (n.bit_count(), n), default=0)
    chosen = [number for number in found if not mentions.assumes[number] & ~least]
    return [(start, end) for start, end in mentions.places[chosen].tolist()], least


def _as_text(
    text: str, field: Field, mentions: Mentions | None, typed: str
) -> tuple[list[Span], int]:
    """The places that spell a value out, and `ANY_TEXT` if the field's type offers none of them."""
    words = Words(text)
    if field.kind.is_parsed:
        found = [
            (start, end)
            for start, end in words.find(typed) or Words(text, PIECE).find(typed)
            if field.same(text[start:end], typed)
            and not (_GROUP_BEFORE.match(text, start) or _GROUP_AFTER.match(text, end))
        ]
        offered = []
    else:
        value = field.kind.normalise(typed) or typed
        found = words.find(value) or words.find(Text().key(value))
        found = found or Words(text, PIECE).find(value) or words.find_near(value)
        if not found and _DISTINCTIVE.fullmatch(value):  # OCR may join it to the next number
            found = list(exact_matches(text, value))
        offered = [
            (a, b) for a, b in found if not (inside_a_word(text, a) or inside_a_word(text, b))
        ]
        if mentions:  # a name may end with the stop of an abbreviation
            names = set(map(tuple, mentions.places.tolist()))
            offered = [place for a, b in found for place in ((a, b), (a, b + 1)) if place in names]
    return (offered, 0) if offered or not found else (found, Assumption.ANY_TEXT)


def _with_order_settled(
    labels: Mapping[str, Label], field: Field, store: Store
) -> tuple[dict[str, Label], bool | None]:
    """A typed 5/8/14 follows the field's setting, the column's other dates, or the documents."""
    typed = field.day_first
    if typed is None:
        typed = field.kind.shown_order(
            " ".join(label.row.cells[field.name] for label in labels.values())
        )
    if typed is None:
        typed = _agreed(_orders(labels.values(), field, of_typed=True))
    found = {}
    for name, label in labels.items():
        own = _agreed(_orders([label], field, of_typed=True)) if typed is None else typed
        values = tuple(field.kind.settled(value, own) for value in label.values)
        for value in filter(field.kind.is_ambiguous, values):
            raise UserError(
                f"{label.row.place}: {field.name} may be {value}; type the one that you mean, or "
                "give the field `day_first = true` or `day_first = false`"
            )
        same = values == label.values
        found[name] = label if same else _located(replace(label, values=values), field, store, own)
    written = _agreed(_orders(found.values(), field, of_typed=False))
    return found, next((o for o in (field.day_first, written, typed) if o is not None), None)


def _orders(labels: Iterable[Label], field: Field, of_typed: bool) -> set[bool]:
    """Where just one of a label and its mention has two readings, whether the day came first."""
    orders, kind = set(), field.kind
    for label in labels:
        for value, places in zip(label.values, label.places, strict=False):
            assert label.document
            for place in places:
                written = kind.normalise(label.document.text[slice(*place)]) or ""
                open_one, other = (value, written) if of_typed else (written, value)
                if written and kind.is_ambiguous(open_one) and not kind.is_ambiguous(other):
                    orders.add(kind.settled(open_one, True) == other)
    return orders


def _agreed(orders: set[bool]) -> bool | None:
    return orders.pop() if len(orders) == 1 else None
