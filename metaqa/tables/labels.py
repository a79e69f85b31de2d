"""People's cells as labels: normalised, matched to documents, and found in their text."""

import logging
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from metaqa.data.matching import Span
from metaqa.documents.reading import Document
from metaqa.errors import UserError, some
from metaqa.tables.cells import Value
from metaqa.tables.fields import Field
from metaqa.tables.sheet import SheetRow, split_values
from metaqa.tables.values.dates import EITHER, settled, shown_order
from metaqa.tables.values.words import Words

_log = logging.getLogger(__name__)
Mentions = Callable[[Document, Field], Iterable[Span]]


@dataclass(frozen=True)
class Label:
    """One cell that a person gave. With no values, and none `rejected`, the field is absent."""

    row: SheetRow
    values: tuple[str, ...]
    rejected: tuple[str, ...] = ()  # what the field's type cannot read
    document: Document | None = None
    places: tuple[tuple[Span, ...], ...] = ()  # of each value, once it has been looked for

    @property
    def is_absent(self) -> bool:
        return not self.values and not self.rejected

    @property
    def all_places(self) -> list[Span]:
        return [place for places in self.places for place in places]

    @property
    def can_teach(self) -> bool:
        return bool(self.document and (self.is_absent or self.all_places))

    def placed(self, chosen: Mapping[int, Span] = {}) -> tuple[Value, ...]:
        """Its values, each at the place `chosen` for its number, or else at its first, if any."""
        values = [Value(value) for value in (*self.values, *self.rejected)]
        for number, places in enumerate(self.places):
            if places and self.document:
                place = chosen.get(number, places[0])
                values[number] = Value.at(self.document, place, self.values[number], 1.0)
        return tuple(values)


def match_documents(rows: Sequence[SheetRow], names: Iterable[str]) -> dict[str, SheetRow]:
    """Rows by their documents' own names. A row that matches none keeps the name that it has.

    People leave out the folder or the suffix, and change the case. That does if one file fits.
    """
    known = set(names)
    whole, short = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for name in known:
        whole[path := _plain(name)].add(name)
        for form in (path, posixpath.basename(path)):
            short[form].add(name)
            short[posixpath.splitext(form)[0]].add(name)
    matched: dict[str, SheetRow] = {}
    for row in rows:
        typed = _plain(row.document)
        # It may also start above the folder, as a whole path does.
        ends = (typed.split("/", cut)[-1] for cut in range(typed.count("/") + 1))
        fits = short.get(typed) or next((whole[end] for end in ends if end in whole), None)
        found = {row.document} if row.document in known or not fits else fits
        if len(found) > 1:
            raise UserError(
                f"{row.place}: {row.document!r} may be {some(sorted(found))}; write its whole path"
            )
        [name] = found
        if (first := matched.setdefault(name, row)).cells != row.cells:
            raise UserError(f"{first.place} and {row.place} are both for {name}; keep one")
    return matched


def read_labels(
    rows: Mapping[str, SheetRow],
    column: Field,
    documents: Mapping[str, Document],
    mentions: Mentions,
) -> tuple[dict[str, Label], bool | None]:
    """One column's labels by document, and whether its documents put the day before the month."""
    labels = {}
    for name, row in rows.items():
        if column.name in row.labels:
            label = replace(parse_cell(row, column), document=documents.get(name))
            labels[name] = _located(label, column, mentions)
    day_first = column.day_first
    if column.type == "date":
        labels, day_first = _with_dates_settled(labels, column, mentions)
    return labels, day_first


def parse_cell(row: SheetRow, column: Field) -> Label:
    values, rejected = dict[str, str](), []
    for text in split_values(row.cells[column.name], column):
        if value := column.kind.normalise(text):
            values.setdefault(column.kind.key(value), value)
        else:
            rejected.append(text)
    return Label(row, tuple(values.values()), tuple(rejected))


def warn_of_unusable(column: Field, labels: Mapping[str, Label]) -> None:
    """Name the values that cannot be learned from."""
    rejected = [f"{name} ({text!r:.60})" for name, one in labels.items() for text in one.rejected]
    nowhere = [
        f"{name} ({value!r:.60})"
        for name, label in labels.items()
        for value, places in zip(label.values, label.places, strict=False)
        if not places
    ]
    kind = column.as_dict()["type"]
    for found, why in (
        (rejected, f"are no {kind}"),
        (nowhere, f"are nowhere in their documents as a {kind}"),
    ):
        if found:
            _log.warning(
                "%s: %d values %s, so they stay in the table and teach nothing: %s",
                *(column.name, len(found), why.removesuffix(" as a text"), some(found, 20)),
            )


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")


def _located(label: Label, column: Field, mentions: Mentions) -> Label:
    if not (document := label.document) or not label.values:
        return label
    kind, text = column.kind, document.text
    if kind.is_parsed:
        spelled = [(p, kind.normalise(text[slice(*p)])) for p in mentions(document, column)]
        found = [[p for p, own in spelled if own and kind.same(own, v)] for v in label.values]
    else:
        words = Words(text)
        found = [
            words.find(value) or words.find(kind.key(value)) or words.find_near(value)
            for value in label.values
        ]
        if column.type == "name":  # a mention may end with the stop of an abbreviation
            names = set(mentions(document, column))
            found = [
                [p for a, b in own for p in ((a, b), (a, b + 1)) if p in names] for own in found
            ]
    return replace(label, places=tuple(map(tuple, found)))


def _with_dates_settled(
    labels: Mapping[str, Label], column: Field, mentions: Mentions
) -> tuple[dict[str, Label], bool | None]:
    """A typed 5/8/14 follows the field's setting, the column's other dates, or the documents."""
    typed = column.day_first
    if typed is None:
        typed = shown_order(" ".join(label.row.cells[column.name] for label in labels.values()))
    if typed is None:
        typed = _agreed(_orders(labels.values(), column, of_typed=True))
    found = {}
    for name, label in labels.items():
        own = _agreed(_orders([label], column, of_typed=True)) if typed is None else typed
        values = tuple(settled(value, own) for value in label.values)
        for value in (value for value in values if EITHER in value):
            raise UserError(
                f"{label.row.place}: {column.name} may be {value}; type the one that you mean, or "
                "give the field `day_first = true` or `day_first = false`"
            )
        same = values == label.values
        found[name] = label if same else _located(replace(label, values=values), column, mentions)
    written = _agreed(_orders(found.values(), column, of_typed=False))
    return found, next((o for o in (column.day_first, written, typed) if o is not None), None)


def _orders(labels: Iterable[Label], column: Field, of_typed: bool) -> set[bool]:
    """Where just one of a label and its mention has two readings, whether the day came first."""
    orders = set()
    for label in labels:
        for value, places in zip(label.values, label.places, strict=False):
            assert label.document
            for place in places:
                written = column.kind.normalise(label.document.text[slice(*place)]) or ""
                open_one, other = (value, written) if of_typed else (written, value)
                if EITHER in open_one and EITHER not in other:
                    orders.add(settled(open_one, True) == other)
    return orders


def _agreed(orders: set[bool]) -> bool | None:
    return orders.pop() if len(orders) == 1 else None
