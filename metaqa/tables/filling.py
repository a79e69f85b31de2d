"""Filling the cells of a batch of documents, in this process or in a worker. Both run this code."""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from metaqa.documents.reading import Document, Loaded, Source
from metaqa.errors import AS_FLAGS, UserError
from metaqa.heads.head import Column
from metaqa.progress import quietly
from metaqa.settings import Precision
from metaqa.store import Arrays, Store, TemporaryStore, from_json_array, json_array, lasting_store
from metaqa.tables.cells import Cell, Digest
from metaqa.tables.corpus import InMemorySource, digest_of
from metaqa.tables.fields import Field
from metaqa.tables.learning.encoder import CachedEncoder
from metaqa.tables.learning.lazy_reader import LazyReader
from metaqa.tables.learning.tasks import cells_of, task_for

_CELLS = TypeAdapter(dict[str, Cell])


class Job(NamedTuple):
    """One document, and the fields that a person has filled in for it."""

    source: Source | InMemorySource
    labelled: frozenset[str] = frozenset()


class Filled(NamedTuple):
    """What came of a `Job`."""

    loaded: Loaded  # without its document
    cells: dict[str, Cell]
    digest: Digest | None = None


@dataclass
class Filler:
    """Finished rows are kept in `store`, so that a stopped run goes on where it was."""

    fields: Sequence[Field]
    columns: Sequence[Column]
    encoder: CachedEncoder
    store: Store

    def load(self, jobs: Sequence[Job]) -> list[Loaded]:
        return [job.source.load(self.store) for job in jobs]

    def fill(self, jobs: Sequence[Job], loaded: Sequence[Loaded]) -> list[Filled]:
        read = [(job, own.document) for job, own in zip(jobs, loaded, strict=True) if own.document]
        keys = [[*self._key, *_about(document), sorted(job.labelled)] for job, document in read]
        store = self.store if all(f.kind.is_built_in for f in self.fields) else Store()
        rows = store.many(keys, lambda numbers: self._rows([read[n] for n in numbers]))
        found = {
            document.name: (
                _CELLS.validate_python(from_json_array(row["json"])),
                digest_of(job.source, document),
            )
            for (job, document), row in zip(read, rows, strict=True)
        }
        return [
            Filled(own._replace(document=None), *found.get(own.name, ({}, None))) for own in loaded
        ]

    def _rows(self, read: Sequence[tuple[Job, Document]]) -> list[Arrays]:
        tasks = [task_for(own, self.encoder) for own in self.fields]
        wanted = [
            (number, (task, column, document))
            for number, (job, document) in enumerate(read)
            for task, column in zip(tasks, self.columns, strict=True)
            if task.field.name not in job.labelled
        ]
        rows: list[dict[str, Cell]] = [{} for _ in read]
        for (number, (task, *_)), cell in zip(
            wanted, cells_of([own for _, own in wanted]), strict=True
        ):
            rows[number][task.field.name] = cell
        return [{"json": json_array(_CELLS.dump_python(row))} for row in rows]

    @cached_property
    def _key(self) -> list[Any]:
        """All that a row depends on, beside its document."""
        model, columns = self.encoder.model, _digest([asdict(column) for column in self.columns])
        return ["row", _code_version(), model.facts, model.precision, self.encoder.chunks, columns]


@dataclass
class RemoteFiller:
    """A `Filler` as it is sent to workers. Each loads the model once, and keeps it."""

    fields: Sequence[Field]
    columns: Sequence[Column]
    model: str
    identity: str  # of the reader that the columns were fitted to
    options: tuple[str, Precision, bool]  # the last three of a `LazyReader`
    chunks: int
    keep: bool
    keeps_states: bool
    as_flags: bool = field(default_factory=AS_FLAGS.get)

    @classmethod
    def of(cls, filler: Filler, keep: bool, keeps_states: bool) -> "RemoteFiller":
        reader, chunks = filler.encoder.model, filler.encoder.chunks
        folder = Path(name := str(reader.model)).expanduser()
        model = str(folder.absolute()) if folder.exists() else name
        options = reader.device, reader.asked_precision, reader.trust_code
        about = model, reader.facts.identity, options, chunks, keep, keeps_states
        return cls(filler.fields, filler.columns, *about)

    def __call__(self, jobs: Sequence[Job]) -> list[Filled]:
        AS_FLAGS.set(self.as_flags)
        for source in (job.source for job in jobs if isinstance(job.source, Source)):
            if not source.place.folder.is_dir():
                raise UserError(
                    f"a worker cannot see {source.place.folder}; give it the same path there"
                )
        with _ONE_AT_A_TIME, quietly():  # a Dask worker may have several threads
            if _KEPT.get("for") != (
                own := (
                    self.model,
                    self.identity,
                    self.options,
                    self.chunks,
                    self.keep,
                    self.keeps_states,
                )
            ):
                store = lasting_store(self.keep)
                reader = LazyReader(self.model, store.or_temporary(), *self.options)
                if reader.facts.identity != self.identity:
                    raise UserError(f"{self.model}: is another model on a worker; copy it there")
                states = reader.store if self.keeps_states else TemporaryStore()
                _KEPT.update(
                    {"for": own, "parts": (CachedEncoder(reader, states, self.chunks), store)}
                )
            filler = Filler(self.fields, self.columns, *_KEPT["parts"])
            return filler.fill(jobs, filler.load(jobs))


_KEPT: dict[str, Any] = {}
_ONE_AT_A_TIME = threading.Lock()


def _about(document: Document) -> list[Any]:
    return [document.digest, document.page_starts, document.ocr, _digest(document.boxes)]


def _digest(value: Any) -> str:
    def of_array(array: Any) -> str:
        return hashlib.sha256(np.asarray(array).tobytes()).hexdigest()

    return hashlib.sha256(json.dumps(value, default=of_array).encode()).hexdigest()


@cache
def _code_version() -> str:
    """A row depends on too much code for a number that is raised by hand."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
