"""The sheet of labels behind the page. A change is on the disk before it counts."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from metaqa.data.matching import Span
from metaqa.data.writing.outputs import rewrite
from metaqa.documents.reading import Document, Folder
from metaqa.errors import UserError, some
from metaqa.store import Store
from metaqa.tables.cells import Cell, Row
from metaqa.tables.corpus import digest_of
from metaqa.tables.fields import Field
from metaqa.tables.learning.labels import read_labels
from metaqa.tables.sheets.matching import match_documents
from metaqa.tables.sheets.reading import SheetRow, read_sheet
from metaqa.tables.sheets.writing import write_table

SUFFIXES = (".xlsx", ".csv")
_TRIES = 5


class Typed(NamedTuple):
    """A person's cell: its text, and the places that they pointed to."""

    text: str
    picked: tuple[Span, ...] = ()


Change = Mapping[str, Typed | None]  # by field; None takes the label away


class ConflictError(UserError):
    """The page has acted on cells that have changed since it showed them."""


class _ChangedError(Exception):
    """Another program wrote the sheet while we did."""


class LabelSheet:
    """The labelled rows, by document. `version` rises whenever they change.

    A program that opened the sheet earlier may save its old copy over it. So the page's own
    corrections are remembered, and put back if the sheet returns to an earlier state of a cell.
    """

    def __init__(
        self,
        path: Path,
        folder: Folder,
        document: Callable[[str], Document | None],
        store: Store,
        encoding: str,
        say: Callable[[str], None],
    ) -> None:
        self.path, self._folder, self._document = path, folder, document
        self._store, self._encoding, self._say = store, encoding, say
        self.fields: Sequence[Field] = ()
        self.rows: dict[str, Row] = {}
        self.version, self._has_guesses = 0, False
        self._seen: bytes | None = None  # a hash of the file, when it was last read or written
        self._earlier = defaultdict[tuple[str, str], set[str | None]](set)  # by document and field

    def use(self, fields: Sequence[Field]) -> None:
        """Read the sheet for these fields, and make it if there is none."""
        self.refresh()
        before, self.fields, self._seen = (self.fields, self._seen), fields, None
        try:
            self._load(restores=False)
        except UserError:
            self.fields, self._seen = before
            raise
        self._earlier.clear()
        if not self.path.exists():
            self._write(self.rows)

    def refresh(self) -> None:
        """Take in any edit by another program."""
        if self.fields and self._digest() != self._seen:
            self._load(restores=True)

    def typed(self, name: str, field: str) -> Typed | None:
        cell = self.rows[name].cells.get(field) if name in self.rows else None
        return Typed(cell.typed, cell.picked) if cell else None

    def change(self, name: str, cells: Change, seen: Mapping[str, str | None]) -> Change:
        """Save these cells of one row, and give what undoes that. `seen` is what they replace."""
        for _ in range(_TRIES):
            self.refresh()
            before = {field: self.typed(name, field) for field in cells}
            if any((own and own.text) != seen.get(field) for field, own in before.items()):
                raise ConflictError("This row has been changed elsewhere; here it is as it stands.")
            try:
                self._write(self.rows | {name: self._changed(name, cells)})
            except _ChangedError:
                continue
            for field, own in before.items():
                self._earlier[name, field].add(own and own.text)
            return before
        raise UserError(f"{self.path}: another program keeps writing it; try again")

    def _changed(self, name: str, cells: Change) -> Row:
        row, document = self.rows.get(name, Row(name, {})), self._document(name)
        given = {field: own for field, own in cells.items() if own}
        typed = SheetRow(name, name, {field: own.text for field, own in given.items()})
        typed.picked = {field: own.picked for field, own in given.items()}
        kept = {field: cell for field, cell in row.cells.items() if field not in cells}
        every = kept | self._cells({name: typed})[name]
        for field in (f for f in self.fields if f.name in given and f.kind.choices):
            if any(value.value not in field.kind.choices for value in every[field.name].values):
                raise UserError(f"{field.name}: choose one of {some(field.kind.choices, 20)}")
        digest = digest_of(self._folder.source(name), document) if document else row.digest
        return replace(row, cells=every, checked=len(every) == len(self.fields), digest=digest)

    def _cells(self, rows: Mapping[str, SheetRow]) -> dict[str, dict[str, Cell]]:
        known = {*self._folder.names}
        each = (self._document(name) for name, row in rows.items() if row.labels and name in known)
        documents = {document.name: document for document in each if document}
        found: dict[str, dict[str, Cell]] = {name: {} for name in rows}
        for field in self.fields:
            for name, label in read_labels(rows, field, documents, self._store)[0].items():
                found[name][field.name] = label.cell(field)
        return found

    def _load(self, restores: bool) -> None:
        digest = self._digest()
        typed = read_sheet(self.path, self.fields, self._encoding) if digest else []
        matched = match_documents(typed, self._folder.names, self._folder)
        worked = {name: row for name, row in matched.items() if row.has_work}
        cells = self._cells(worked)
        ours = {key: self.typed(*key) for key in self._earlier if restores}
        self.rows = {
            name: Row(name, cells[name], "", row.checked, row.own_columns, row.digest)
            for name, row in worked.items()
        }
        self._has_guesses = any(row.unchanged and not row.checked for row in typed)
        self._seen, self.version = digest, self.version + 1
        lost = defaultdict[str, dict[str, Typed | None]](dict)
        for (name, field), own in ours.items():
            now = (found := self.typed(name, field)) and found.text
            if own and now != own.text and now in self._earlier[name, field]:
                lost[name][field] = own
        if lost:
            self.rows |= {name: self._changed(name, own) for name, own in lost.items()}
            try:
                self._write(self.rows)
            except (_ChangedError, OSError):
                self._seen = None  # so that the next look tries again
                return
            whose = f"your corrections of {some([*lost])}"
            self._say(f"The sheet was saved without {whose}, so they have been put back.")

    def _write(self, rows: Mapping[str, Row]) -> None:
        kept = {
            n: r
            for n, r in rows.items()
            if r.cells or any(v not in ("", None) for v in r.own_columns.values())
        }
        own = [*{heading: None for row in kept.values() for heading in row.own_columns}]
        written = []

        def write(staged: Path) -> None:
            write_table(staged, self.fields, [*kept.values()], {}, own)
            written.append(hashlib.sha256(staged.read_bytes()).digest())

        def check() -> bool:
            if self._digest() != self._seen:
                raise _ChangedError
            return self._has_guesses

        if copy := rewrite(self.path, write, check):
            self._say(
                f"The sheet now holds the labels alone. As it was, it is kept in {copy.name}."
            )
        self.rows, self._seen, self._has_guesses = kept, written[0], False
        self.version += 1

    def _digest(self) -> bytes:
        """Empty if there is no file, or an empty one."""
        data = self.path.read_bytes() if self.path.exists() else b""
        return data and hashlib.sha256(data).digest()
