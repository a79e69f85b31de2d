"""One review: a folder, its fields and its sheet of labels, and what the page can do to them."""

import random
import threading
from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from cachetools import LRUCache

from metaqa.data.writing.outputs import write_keeping_edits
from metaqa.documents.reading import Folder, Loaded
from metaqa.errors import UserError
from metaqa.review.learner import Learner, Lesson
from metaqa.review.sheet import Change, LabelSheet
from metaqa.store import lasting_store
from metaqa.tables.cells import Row
from metaqa.tables.extractor import check_save
from metaqa.tables.fields import TYPES, Field, load_fields

_REMEMBERED_CHARS, _UPCOMING = 50_000_000, 4


class Review:
    """`options` are those of a `TableExtractor`. Any thread may call any method."""

    def __init__(
        self, documents: Path, fields: Path, labels: Path, options: dict[str, Any]
    ) -> None:
        self._fields_path, self._options = fields, options
        self._store, encoding = lasting_store(options["keep"]).or_temporary(), options["encoding"]
        self.folder = Folder(documents, encoding, self._store)
        self.notices = deque[str](maxlen=5)
        self._lock, self._undo = threading.RLock(), list[tuple[str, Change, Change]]()
        self._loaded: LRUCache[str, Loaded] = LRUCache(
            _REMEMBERED_CHARS, lambda own: len(own.document.text) if own.document else 1
        )
        self._loaded_lock, self._shown, self.sheet_error = threading.Lock(), "", ""
        self._shuffled = random.Random(0).sample(self.folder.names, len(self.folder.names))
        self.sheet = LabelSheet(
            labels,
            self.folder,
            lambda n: self.load(n).document,
            self._store,
            encoding,
            self.notices.append,
        )
        if fields.exists():
            self.sheet.use(load_fields(fields, encoding))
        self.learner = Learner(
            self.folder, labels, options, self._lesson, self.load, self._upcoming
        )

    @property
    def fields(self) -> list[Field]:
        return [*self.sheet.fields]

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def is_learning(self) -> bool:
        return bool(self.fields) and self.learner.learned != self._lesson()

    def load(self, name: str) -> Loaded:
        with self._loaded_lock:
            loaded = self._loaded.get(name)
        if not loaded:
            loaded = self.folder.source(name).load(self._store)
            with self._loaded_lock:
                self._loaded[name] = loaded
        return loaded

    def refresh(self) -> None:
        """Take in any edit of the sheet. One that cannot be read is never written over."""
        with self._lock:
            version, self.sheet_error = self.sheet.version, ""
            try:
                self.sheet.refresh()
            except (UserError, OSError) as error:
                self.sheet_error = str(error)
        if self.sheet.version != version:
            self.learner.wake()

    def row(self, name: str) -> Row:
        """A person's cells, and the model's where there are none of those."""
        learned, yours = self.learner.learned, self.sheet.rows.get(name, Row(name, {}))
        model = self.learner.rows.get(name, Row(name, {}))
        asked = {field.name for field in self.fields if learned and field in learned.fields}
        cells = {field: cell for field, cell in model.cells.items() if field in asked}
        digest = model.digest or yours.digest
        return Row(
            name, {**cells, **yours.cells}, model.not_read, yours.checked, yours.own_columns, digest
        )

    def table(self) -> list[Row]:
        """As `extract` would give it, but that a document may not have been read yet."""
        rows = [self.row(name) for name in dict.fromkeys([*self.folder.names, *self.sheet.rows])]
        known, count = {*self.folder.names}, len(self.fields)
        for number, row in enumerate(rows):
            if row.document not in known:
                rows[number] = replace(row, not_read="there is no such document")
            elif len(row.cells) < count and not row.not_read:
                rows[number] = replace(row, not_read="it has not been read yet")
        return rows + [Row(name, {}, why) for name, why in self.folder.unknown().items()]

    def is_checked(self, name: str) -> bool:
        return name in self.sheet.rows and len(self.sheet.rows[name].cells) == len(self.fields) > 0

    def show(self, name: str) -> None:
        """The page has this document open, so its cells come first."""
        self._shown = name
        if name not in self.learner.fresh:
            self.learner.wake()

    def next(self, skipped: Collection[str] = ()) -> str | None:
        """An unchecked document, at random; one that has been read, if there is any."""
        waiting = [name for name in self._unchecked() if name not in skipped]
        return next(
            (name for name in waiting if name in self.learner.rows), next(iter(waiting), None)
        )

    def change(self, name: str, cells: Change, seen: Mapping[str, str | None]) -> None:
        with self._lock:
            if unknown := cells.keys() - {field.name for field in self.fields}:
                raise UserError(f"There is no field {min(unknown)!r} any more; reload the page.")
            self._undo.append((name, self.sheet.change(name, cells, seen), cells))
        self.learner.wake()

    def undo(self) -> str:
        """Take back the last change, and give its document."""
        with self._lock:
            if not self._undo:
                raise UserError("There is nothing to undo.")
            name, before, after = last = self._undo.pop()
            try:
                self.sheet.change(name, before, {f: own and own.text for f, own in after.items()})
            except OSError:
                self._undo.append(last)
                raise
        self.learner.wake()
        return name

    def set_fields(self, given: Sequence[Mapping[str, Any]]) -> None:
        """The page may keep a type of the user's own, but not name one: that would run its code."""
        if self._fields_path.suffix.lower() != ".toml":
            raise UserError(f"{self._fields_path}: the page can change only a .toml file of fields")
        allowed = [*TYPES, *(field.type for field in self.fields)]
        if any(own.get("type", "text") not in allowed for own in given):
            raise UserError(f"A type of your own must be written into {self._fields_path}.")
        if len(fields := load_fields({str(own.get("name", "")): own for own in given})) < len(
            given
        ):
            raise UserError("Two fields have the same name; rename one.")
        usual = Field("", "").as_dict()
        plain = {
            f.name: {k: v for k, v in f.as_dict().items() if v != usual.get(k) and k != "name"}
            for f in fields
        }
        with self._lock:
            self.sheet.use(fields)
            self._undo.clear()
            if copy := write_keeping_edits(self._fields_path, tomli_w.dumps(plain)):
                self.notices.append(f"The fields as you wrote them are kept in {copy.name}.")
        self.learner.wake()

    def save_model(self, folder: Path) -> None:
        inputs = self.folder.path, self._fields_path, self.sheet.path
        check_save(folder, False, self._options["model"], inputs)
        self.learner.save(folder)

    def _lesson(self) -> Lesson:
        rows = self.sheet.rows
        return Lesson(
            self.sheet.fields, self.sheet.version, any(row.cells for row in rows.values())
        )

    def _unchecked(self) -> list[str]:
        rows = self.learner.rows
        names = (name for name in self._shuffled if not self.is_checked(name))
        return [name for name in names if name not in rows or not rows[name].not_read]

    def _upcoming(self) -> list[str]:
        """The document that is shown and the next few; then those that have not been read."""
        waiting = self._unchecked()
        at = waiting.index(self._shown) if self._shown in waiting else 0
        unread = (name for name in waiting if name not in self.learner.rows)
        return [*filter(None, [self._shown]), *waiting[at : at + _UPCOMING], *unread]
