"""`TableExtractor` and `extract`: from documents, fields and some filled rows to a table."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from metaqa.errors import UserError, option, printable
from metaqa.extras import naming_extras
from metaqa.files import refuse_inputs_as_outputs
from metaqa.heads.head import Column
from metaqa.inference.reader import Reader
from metaqa.settings import DEFAULT_READER, Precision
from metaqa.settings.tables import MOST_CHUNKS
from metaqa.storage.saving import check_destination
from metaqa.storage.shipped import choose_reranker
from metaqa.store import Store, TemporaryStore, lasting_store
from metaqa.tables.cells import Row
from metaqa.tables.corpus import Corpus, DocumentsLike, open_corpus, read_some
from metaqa.tables.fields import FieldsLike, load_fields
from metaqa.tables.filling import Filler, RemoteFiller
from metaqa.tables.learning.columns import COMPARED, distinct
from metaqa.tables.learning.encoder import CachedEncoder
from metaqa.tables.learning.labels import read_labels, warn_of_unusable
from metaqa.tables.learning.lazy_reader import LazyReader
from metaqa.tables.learning.readings import Lesson, describe, fit_columns
from metaqa.tables.learning.saved import save_columns, saved_fields, starting_column
from metaqa.tables.learning.tasks import FieldTask, task_for
from metaqa.tables.rows import TableLabels, batches_of, filled_here, killed_its_worker, table_rows
from metaqa.tables.sheets.matching import match_documents
from metaqa.tables.sheets.reading import SheetRow, read_sheet
from metaqa.tables.table import RowStream, Table
from metaqa.workers import dask_workers, local_workers

_log = logging.getLogger(__name__)
_MOST_KEPT_DOCUMENTS = 2000


class _Input(NamedTuple):
    """Documents, with a sheet's rows matched to them and its labels found in them."""

    corpus: Corpus
    rows: dict[str, SheetRow]  # by document
    labels: TableLabels
    day_first: dict[str, bool | None]  # by field, as far as the labels show it


class TableExtractor:
    """Learns a column for each field from a few filled rows, and fills tables with them.

    Args:
        fields: A TOML file, a dict of its shape, or a list or file of questions. None: those that
            the model was saved with.
        model: A Reader, a hub name, a model folder, a run folder or an export.
        reranker: auto for the model's own, else the package's for this reader, if it has one;
            off; multitask for the package's baseline; or the folder of a run that learned one.
        stretches: The most chunks of a document to read for a field. Shorter ones are read whole.
        reading: auto lets each column read as little as its cross-validation allows; full asks
            each field's own question of all the text, with every layer.
        jobs: The number of processes that fill the rows.
        scheduler: The address of a Dask scheduler, whose workers fill them instead.
        keep: Keep what has been read in the cache folder, so that the next run is quick.
        device: auto, cpu, cuda or cuda:N.
        precision: fp32, bf16, fp16, or auto for the fastest that the hardware has.
        encoding: That of text files and sheets which are not in UTF-8.
        trust_code: Import the code that a saved model names. It can do anything.
    """

    def __init__(
        self,
        fields: FieldsLike | None = None,
        *,
        model: Reader | str | Path = DEFAULT_READER,
        reranker: str | Path = "auto",
        stretches: int = MOST_CHUNKS,
        reading: Literal["auto", "full"] = "auto",
        jobs: int = 1,
        scheduler: str | None = None,
        keep: bool = True,
        device: str = "auto",
        precision: Precision = "auto",
        encoding: str = "utf-8",
        trust_code: bool = False,
    ) -> None:
        for name, count in (("stretches", stretches), ("jobs", jobs)):
            if not (isinstance(count, int) and count > 0):
                raise UserError(f"{option(name, count)}: pass a whole number above 0")
        if reading not in ("auto", "full"):
            raise UserError(f"{option('reading', reading)}: pass auto or full")
        if jobs > 1 and scheduler:
            raise UserError(f"pass {option('jobs')} or {option('scheduler')}, not both")
        if (jobs > 1 or scheduler) and isinstance(model, Reader):
            raise UserError("workers load the model themselves; save it, and pass its folder")
        self._jobs, self._scheduler, self._keep, self._reading = jobs, scheduler, keep, reading
        self._lasting, self._encoding = lasting_store(keep), encoding
        self._store = self._lasting.or_temporary()
        self._model = LazyReader(model, self._store, device, precision, trust_code)
        if fields is None:
            self.fields = saved_fields(self._model.heads.columns, trust_code)
        else:
            self.fields = load_fields(fields, encoding)
        self._encoder, self._reranker = CachedEncoder(self._model, self._store, stretches), reranker

    @classmethod
    def load(cls, folder: str | Path, **options: Any) -> Self:
        """Open what `save` or `extract --save` wrote, or an export of that.

        Args:
            folder: A model with columns.
            **options: As for the constructor.
        """
        return cls(model=folder, **options)

    @property
    def readings(self) -> dict[str, str]:
        """How each field's documents are read, in words."""
        return {c.field["name"]: describe(c) for c in self._columns}

    @property
    def scores(self) -> dict[str, dict[str, Any]]:
        """The cross-validated figures of each field that has learned from two rows or more."""
        return {c.field["name"]: c.held_out for c in self._columns if c.held_out}

    def fit(self, documents: DocumentsLike, labels: Any) -> Self:
        """Learn the columns. Each call starts again from those of the model, if it has any.

        Args:
            documents: A file or a folder, `Documents`, or a dict from names to texts.
            labels: Filled rows: a sheet, a DataFrame, or dicts, with a `document` column.
        """
        given = self._read(documents, labels)
        for name in (name for name, row in given.rows.items() if row.labels):
            if name not in given.corpus.names or name in given.corpus.passed_over:
                why = given.corpus.passed_over.get(name, "there is no such document")
                _log.warning("%s", printable(f"The row of {name} teaches nothing: {why}."))
        self._fit(given)
        return self

    def predict(self, documents: DocumentsLike, labels: Any = None) -> Table:
        """A table with a row for each document.

        Args:
            documents: As for `fit`.
            labels: Filled rows, whose cells the table keeps as they are. It learns nothing here.
        """
        return self._predict(self._read(documents, labels))

    def fit_predict(self, documents: DocumentsLike, labels: Any) -> Table:
        """`fit`, and then `predict`, with the labels read once.

        Args:
            documents: As for `fit`.
            labels: As for `fit`. With None, nothing is learned.
        """
        self._fit(given := self._read(documents, labels))
        return self._predict(given)

    def stream(
        self, documents: DocumentsLike, labels: Any = None, *, fit: bool = False
    ) -> RowStream:
        """The rows of `predict`, each as it is done, for a table too large for memory.

        Args:
            documents: As for `fit`.
            labels: As for `predict`.
            fit: First learn from the labels, as `fit_predict` does.
        """
        given = self._read(documents, labels)
        if fit:
            self._fit(given)
        return RowStream(
            self._rows(given), [*{n: None for r in given.rows.values() for n in r.own_columns}]
        )

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write the reader, the fields and their heads, which hold no text of the documents.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a reader that was saved there before.
        """
        save_columns(self._model.reader, self._columns, folder, overwrite)

    def with_fields(self, fields: FieldsLike) -> Self:
        """One for other fields, which has learned nothing yet. It shares this one's reader.

        Args:
            fields: As for the constructor.
        """
        other = copy(self)
        other.fields = load_fields(fields, self._encoding)
        vars(other).pop("_tasks", None)
        vars(other).pop("_columns", None)
        return other

    def filler(self) -> Filler:
        """What fills a few documents at a time with the columns as they are now."""
        return Filler(self.fields, self._columns, self._encoder, self._lasting)

    @cached_property
    def _tasks(self) -> list[FieldTask]:
        reranker = choose_reranker(self._reranker, self._model.heads, self._model.facts.fingerprint)
        return [task_for(field, self._encoder, reranker) for field in self.fields]

    @cached_property
    def _columns(self) -> list[Column]:
        return [starting_column(task, self._model.heads.columns) for task in self._tasks]

    def _read(self, documents: DocumentsLike, sheet: Any) -> _Input:
        corpus = open_corpus(documents, self._encoding, self._store)
        typed = [] if sheet is None else read_sheet(sheet, self.fields, self._encoding)
        rows = match_documents(typed, corpus.names, corpus)
        labelled = read_some(corpus, {name: row for name, row in rows.items() if row.labels})
        if sheet is not None and not labelled:
            _log.warning("No row is filled in or marked for a document that was read.")
        labels, day_first = {}, {}
        for field in self.fields:
            labels[field.name], day_first[field.name] = read_labels(
                rows, field, labelled, self._store
            )
            warn_of_unusable(field, labels[field.name])
        return _Input(corpus, rows, labels, day_first)

    def _fit(self, given: _Input) -> None:
        lessons, labelled = [], {name for own in given.labels.values() for name in own}
        others = (given.corpus.read(name) for name in given.corpus.names if name not in labelled)
        wanted = COMPARED - len(labelled) if labelled and self._reranker != "off" else 0
        unlabelled = [*islice(filter(None, others), max(wanted, 0))]
        for task in self._tasks:
            labels = distinct(given.labels[task.field.name].values())
            start = starting_column(task, self._model.heads.columns, len(labels))
            if (day_first := given.day_first[task.field.name]) is not None:
                start = replace(start, day_first=day_first)
            lessons.append(Lesson(task, start, labels))
        self._columns = fit_columns(lessons, unlabelled, may_read_less=self._reading == "auto")

    def _predict(self, given: _Input) -> Table:
        return Table(self.fields, [*self._rows(given)], self.scores)

    def _rows(self, given: _Input) -> Iterator[Row]:
        """The states of a large pile are not kept: they would push its rows out of the store."""
        corpus, encoder = given.corpus, self._encoder
        if not (keeps_states := len(corpus.names) <= _MOST_KEPT_DOCUMENTS):
            encoder = CachedEncoder(self._model, TemporaryStore(), encoder.chunks)
        filler = Filler(self.fields, self._columns, encoder, self._lasting)
        batches = batches_of(corpus, given.labels)
        with ExitStack() as stack:
            if self._jobs > 1 or self._scheduler:
                with naming_extras(option("scheduler")):
                    address = self._scheduler
                    workers = stack.enter_context(
                        dask_workers(address) if address else local_workers(self._jobs)
                    )
                remote = RemoteFiller.of(filler, self._keep, keeps_states)
                filled = workers.in_order(remote, batches, killed_its_worker)
            else:
                filled = filled_here(filler, batches)
            stack.callback(filled.close)
            yield from table_rows(corpus, filler, filled, given.labels, given.rows)


def check_save(
    save: str | Path, overwrite: bool, model: Reader | str | Path, inputs: Iterable[Any]
) -> None:
    """Refuse, before the work, a folder that `TableExtractor.save` could not or may not write."""
    check_destination(save, overwrite, LazyReader(model, Store()).is_export)
    paths = [Path(name) for name in inputs if isinstance(name, str | os.PathLike)]
    refuse_inputs_as_outputs([Path(save)], paths, "save")


def extract(
    documents: DocumentsLike,
    fields: FieldsLike | None = None,
    labels: Any = None,
    *,
    model: Reader | str | Path = DEFAULT_READER,
    save: str | Path | None = None,
    overwrite: bool = False,
    reranker: str | Path = "auto",
    stretches: int = MOST_CHUNKS,
    reading: Literal["auto", "full"] = "auto",
    jobs: int = 1,
    scheduler: str | None = None,
    keep: bool = True,
    device: str = "auto",
    precision: Precision = "auto",
    encoding: str = "utf-8",
    trust_code: bool = False,
) -> Table:
    """Fill a table with a row for each document, and learn its columns from any filled rows.

    Args:
        documents: A file or a folder, `Documents`, or a dict from names to texts.
        fields: A TOML file, a dict of its shape, or a list or file of questions. None: those that
            the model was saved with.
        labels: Filled rows: a sheet, a DataFrame, or dicts, with a `document` column.
        model: A Reader, a hub name, a model folder, a run folder or an export.
        save: A folder in which to keep the reader, the fields and their heads.
        overwrite: Replace a reader that was saved there before.
        reranker: auto for the model's own, else the package's for this reader, if it has one;
            off; multitask for the package's baseline; or the folder of a run that learned one.
        stretches: The most chunks of a document to read for a field. Shorter ones are read whole.
        reading: auto lets each column read as little as its cross-validation allows; full asks
            each field's own question of all the text, with every layer.
        jobs: The number of processes that fill the rows.
        scheduler: The address of a Dask scheduler, whose workers fill them instead.
        keep: Keep what has been read in the cache folder, so that the next run is quick.
        device: auto, cpu, cuda or cuda:N.
        precision: fp32, bf16, fp16, or auto for the fastest that the hardware has.
        encoding: That of text files and sheets which are not in UTF-8.
        trust_code: Import the code that a saved model names. It can do anything.
    """
    if save is not None:
        check_save(save, overwrite, model, (documents, fields, labels))
    extractor = TableExtractor(
        fields,
        model=model,
        reranker=reranker,
        stretches=stretches,
        reading=reading,
        jobs=jobs,
        scheduler=scheduler,
        keep=keep,
        device=device,
        precision=precision,
        encoding=encoding,
        trust_code=trust_code,
    )
    table = extractor.fit_predict(documents, labels)
    if save is not None:
        extractor.save(save, overwrite=overwrite)
    return table
