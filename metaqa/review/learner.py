"""The thread that learns the columns and fills the rows, so that the page never waits for it."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from metaqa.documents.reading import Folder, Loaded
from metaqa.errors import UserError
from metaqa.extras import naming_extras
from metaqa.progress import quietly
from metaqa.tables.cells import Row
from metaqa.tables.extractor import TableExtractor
from metaqa.tables.fields import Field
from metaqa.tables.filling import Job

_log = logging.getLogger(__name__)
_BATCH = 4  # documents; few, so that a row which the page asks for is soon done


class Lesson(NamedTuple):
    """What the columns are to be learned from."""

    fields: Sequence[Field]
    version: int  # of the sheet
    has_labels: bool


class Learner:
    """It alone uses the extractor. Other threads read its attributes, and call `wake`.

    `upcoming` gives the documents to fill first, such as those that the page will offer next.
    """

    def __init__(
        self,
        folder: Folder,
        sheet: Path,
        options: dict[str, Any],
        lesson: Callable[[], Lesson],
        load: Callable[[str], Loaded],
        upcoming: Callable[[], Iterable[str]],
    ) -> None:
        self._folder, self._sheet, self._options = folder, sheet, options
        self._lesson, self._load, self._upcoming = lesson, load, upcoming
        self.rows: dict[str, Row] = {}  # the model's, perhaps from earlier labels
        self.fresh: set[str] = set()  # the documents whose rows are from the latest fit
        self.scores: dict[str, dict[str, Any]] = {}
        self.learned: Lesson | None = None
        self.error = ""
        self._extractor: TableExtractor | None = None
        self._saves: list[tuple[Path, Future[None]]] = []
        self._woken, self._is_closed = threading.Event(), False
        self._thread = threading.Thread(target=copy_context().run, args=[self._run], daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def close(self) -> None:
        """Wait for the step that is under way: torch aborts if Python ends beneath it."""
        self._is_closed = True
        self.wake()
        self._thread.join()

    def save(self, folder: Path) -> None:
        """Save the model, once it has learned from every label so far."""
        self._saves.append((folder, done := Future[None]()))
        self.wake()
        done.result()

    def _run(self) -> None:
        while not self._is_closed:
            self._woken.clear()
            saves, self._saves = self._saves, []
            try:
                with quietly(), naming_extras():
                    is_busy = self._step(saves)
                self.error = ""
            except Exception as error:  # the page shows it, and the next change tries again
                if not isinstance(error, UserError | OSError):
                    _log.exception("Learning failed.")
                self.error, is_busy = str(error) or type(error).__name__, False
                for _, done in (save for save in saves if not save[1].done()):
                    done.set_exception(UserError(self.error))
            if not is_busy:
                self._woken.wait()

    def _step(self, saves: Sequence[tuple[Path, Future[None]]]) -> bool:
        """Learn if there is anything new, and fill one batch. False if there was nothing to do."""
        lesson = self._lesson()
        if saves and not lesson.fields:
            raise UserError("There is no field yet; add one.")
        if lesson.fields and self._folder.names and lesson != self.learned:
            self._learn(lesson)
        for folder, done in saves:
            try:
                assert self._extractor
                self._extractor.save(folder)
                done.set_result(None)
            except (UserError, OSError) as error:
                done.set_exception(error)
        order = chain(self._upcoming(), self._folder.names)
        waiting = dict.fromkeys(name for name in order if name not in self.fresh)
        if not self._extractor or not waiting:
            return False
        jobs = [Job(self._folder.source(n)) for n in islice(waiting, _BATCH if self.rows else 1)]
        loaded = [self._load(job.source.name) for job in jobs]
        for (name, _, why, *_), cells, digest in self._extractor.filler().fill(jobs, loaded):
            self.rows[name] = Row(name, cells, why, digest=digest)
            self.fresh.add(name)
        return True

    def _learn(self, lesson: Lesson) -> None:
        fields = {field.name: field.as_dict() for field in lesson.fields}
        earlier = self._extractor
        extractor = (
            earlier.with_fields(fields) if earlier else TableExtractor(fields, **self._options)
        )
        if lesson.has_labels:
            extractor.fit(self._folder.path, self._sheet)
        if self.learned and self.learned.fields != lesson.fields:
            self.rows = {}
        self._extractor, self.scores, self.fresh, self.learned = (
            extractor,
            extractor.scores,
            set(),
            lesson,
        )
