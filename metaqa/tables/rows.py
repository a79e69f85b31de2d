"""A table's rows: the model's cells, and people's own, of which none is lost."""

import logging
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, pairwise

from metaqa.documents.reading import Loaded
from metaqa.errors import some
from metaqa.progress import Progress, duration
from metaqa.tables.cells import Row
from metaqa.tables.corpus import Corpus
from metaqa.tables.fields import Field
from metaqa.tables.filling import Filled, Filler, Job
from metaqa.tables.learning.columns import BATCH
from metaqa.tables.learning.labels import Label
from metaqa.tables.learning.tasks import task_for
from metaqa.tables.sheets.reading import SheetRow

_log = logging.getLogger(__name__)
TableLabels = Mapping[str, Mapping[str, Label]]  # by field, then by document
_SECONDS_TO_ESTIMATE, _LONG_SECONDS = 10, 120


def batches_of(corpus: Corpus, labels: TableLabels) -> Iterator[list[Job]]:
    for at in range(0, len(corpus.names), BATCH):
        yield [
            Job(corpus.source(name), frozenset(field for field in labels if name in labels[field]))
            for name in corpus.names[at : at + BATCH]
        ]


def filled_here(filler: Filler, batches: Iterable[list[Job]]) -> Generator[list[Filled]]:
    """The next batch's files are parsed while the reader works on this one."""
    with ThreadPoolExecutor(1) as thread:
        loading = ((b, thread.submit(copy_context().run, filler.load, b)) for b in batches)
        for (jobs, loaded), _ in pairwise(chain(loading, [([], Future())])):
            yield filler.fill(jobs, loaded.result())


def killed_its_worker(job: Job) -> Filled:
    return Filled(Loaded(job.source.name, None, "it ended the worker that read it"), {})


def table_rows(
    corpus: Corpus,
    filler: Filler,
    filled: Iterable[list[Filled]],
    labels: TableLabels,
    typed: Mapping[str, SheetRow],
) -> Iterator[Row]:
    """In the order of their documents, as they are done. Those that were not read come last."""
    left, open_dates = dict(typed), {field.name: list[str]() for field in filler.fields}
    tasks = [task_for(field, filler.encoder) for field in filler.fields]

    def row(name: str, found: Filled | None, why: str = "") -> Row:
        cells, own = {}, left.pop(name, None) or SheetRow("", name)
        for task, column in zip(tasks, filler.columns, strict=True):
            field = task.field
            if label := labels[field.name].get(name):
                cells[field.name] = task.labelled_cell(column, label)
            elif found:
                cells[field.name] = cell = found.cells[field.name]
                if any(field.kind.is_ambiguous(value.value) for value in cell.values):
                    open_dates[field.name].append(name)
        digest = found.digest if found else own.digest
        return Row(name, cells, why, own.checked, own.own_columns, digest)

    for found in _with_progress(filled, len(corpus.names)):
        corpus.note(found.loaded)
        if not found.loaded.why:
            yield row(found.loaded.name, found)
    yield from [row(name, None, why) for name, why in corpus.finish().items()]
    gone = [name for name, own in left.items() if own.has_work]
    if gone:
        _log.warning("%d rows name no document, and teach nothing: %s", len(gone), some(gone))
    for field in filler.fields:
        _ask_about_order(field, open_dates[field.name])
    yield from (row(name, None, "there is no such document") for name in gone)


def _with_progress(filled: Iterable[list[Filled]], total: int) -> Iterator[Filled]:
    """Long work is estimated once. The first batch is not timed, as it loads the model."""
    began, done_then, has_said = 0.0, 0, False
    with Progress(total, "document") as progress:
        for batch in filled:
            progress.advance(len(batch))
            if not began:
                began, done_then = time.monotonic(), progress.done
            elif not has_said and (seconds := time.monotonic() - began) > _SECONDS_TO_ESTIMATE:
                left = seconds / (progress.done - done_then) * (total - progress.done)
                if has_said := left > _LONG_SECONDS:
                    _log.info(
                        "The other %s documents will take %s.",
                        f"{total - progress.done:,}",
                        duration(left),
                    )
            yield from batch


def _ask_about_order(field: Field, names: Sequence[str]) -> None:
    if names:
        _log.warning(
            "%s: does the day or the month come first? %d cells give both readings. Correct one, "
            "or give the field `day_first = true` or `day_first = false`: %s",
            *(field.name, len(names), some(names)),
        )
