"""Reading no more than the labels show to be needed: fewer chunks, one question, or fewer layers.

The numbers here were chosen on documents that no reported score is from.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import or_
from statistics import fmean
from typing import NamedTuple

from metaqa.data.splits import fold_indices
from metaqa.documents.locating import Locator
from metaqa.documents.reading import Document
from metaqa.heads.features import Assumption
from metaqa.heads.head import Column
from metaqa.tables.learning.classes import ClassTask
from metaqa.tables.learning.columns import FOLDS, ColumnTask, Reading
from metaqa.tables.learning.encoder import WIDER
from metaqa.tables.learning.labels import Label
from metaqa.tables.learning.tasks import FieldTask

_log = logging.getLogger(__name__)
_FEWEST_ROWS, _FEWEST_VALUES = 8, 4
_CHUNK_COUNTS = (1, 2, 3, 4, 6, 8, 12)
_FIRST_LOOK, _SECOND_LOOK = 0.85, 0.9  # the shares of held-out rows whose values each must take in
# The shares of cells that a shared reading may lose: over all the columns, and in any one.
_MEAN_LOSS, _MOST_LOSS = 0.03, 0.25
_LEAST_F1 = 35  # below it, too few cells are right for the folds to show a loss
_MOST_QUESTION_CHARS = 260  # about as many tokens as a reader takes


class Lesson(NamedTuple):
    """What one column is to learn from."""

    task: FieldTask
    start: Column
    labels: Sequence[Label]


def fit_columns(
    lessons: Sequence[Lesson], unlabelled: Sequence[Document], may_read_less: bool
) -> list[Column]:
    """Each column after its labels. One that goes on from a saved column is read as that was."""
    columns, free = list[Column](), dict[int, ColumnTask]()
    for number, (task, start, labels) in enumerate(lessons):
        if isinstance(task, ClassTask):
            columns.append(task.fit(start, labels))
            continue
        if may_read_less and not start.rows and sum(x.can_teach for x in labels) >= _FEWEST_ROWS:
            start, free[number] = replace(start, chunks=fewest_chunks(task, labels)), task
        columns.append(task.fit(start, labels, unlabelled))
    own = {n: columns[n] for n in free if ((columns[n].held_out or {}).get("f1") or 0) >= _LEAST_F1}
    best, least = (
        dict[int, Column](),
        float(len(own)),
    )  # a cost of 1 is one pass through every layer
    for reading, cost in _shared_readings([free[number] for number in own]):
        if cost < least:
            shared, chunks = {}, _shared_chunks(own, [lessons[number] for number in own])
            for number in own:
                task, (_, start, labels) = free[number], lessons[number]
                fresh = task.zero_shot(reading._replace(chunks=chunks[number]))
                shared[number] = task.fit(
                    replace(fresh, day_first=start.day_first), labels, unlabelled
                )
            shared = _as_good(shared, own)
            if (total := cost + len(own) - len(shared)) < least:
                best, least = shared, total
    columns = [best.get(number, column) for number, column in enumerate(columns)]
    for number in free:
        _log.info("%s: %s.", free[number].field.name, describe(columns[number]))
    return columns


def describe(column: Column) -> str:
    """How its documents are read."""
    if column.classifier:
        return "chosen by the document's words"
    asked = "read with its own question"
    if column.shared_question is not None:
        alone = f"no question, up to layer {max(column.head.layers)}"
        asked = f"read once, with {'the joined questions' if column.shared_question else alone}"
    first = f"{column.chunks} likeliest chunks" if column.chunks > 1 else "likeliest chunk"
    return asked + f"; of a longer document, the {first} first" * bool(column.chunks)


def fewest_chunks(task: ColumnTask, labels: Sequence[Label]) -> int:
    """So many short ones hold the values of nearly all held-out rows; 0 if no small number does.

    Few rows with a value show less, so the number is then at least two. With hardly any, it is at
    least four, and only for a type that itself rules out the chunks in which it reads nothing.
    """
    index, question = partial(task.encoder.index, short_chunks=True), task.field.question
    assumed = reduce(or_, (x.assumes for x in labels), task.zero_shot().assumptions)
    rows = [
        (index(x.document), x, task.encoder.places(x.document, task.field, assumed))
        for x in labels
        if x.document and x.all_places
    ]
    is_narrowed = task.field.kind.is_parsed and not assumed & Assumption.ANY_TEXT
    if len(rows) < _FEWEST_VALUES and not is_narrowed:
        return 0
    held_out = []
    for fold in fold_indices([x.row.document for _, x, _ in rows], FOLDS, seed=0):
        others = ((i, x.all_places) for n, (i, x, _) in enumerate(rows) if n not in fold)
        locator = Locator.fit(others)
        held_out += [(locator, *rows[number]) for number in fold]

    def share_held(count: int) -> float:
        rows = []
        for locator, own, label, readable in held_out:
            parts = locator.chunks(own, question, count, readable)
            held = [
                any(a <= start and end <= b for a, b in parts for start, end in places)
                for places in filter(None, label.places)
            ]
            rows.append((all if task.field.several else any)(held))
        return fmean(rows or [1])

    least = 4 if len(rows) < _FEWEST_VALUES else 2 if len(rows) < _FEWEST_ROWS else 1
    counts = (count for count in _CHUNK_COUNTS if count >= least)
    return next(
        (
            n
            for n in counts
            if share_held(n) >= _FIRST_LOOK and share_held(WIDER * n) >= _SECOND_LOOK
        ),
        0,
    )


def _shared_readings(tasks: Sequence[ColumnTask]) -> Iterator[tuple[Reading, float]]:
    """Each with its cost, the cheapest first."""
    if not tasks:
        return
    encoder = tasks[0].encoder
    layers = tuple(sorted({max(round(encoder.depth / share), 1) for share in (3, 2)}))
    yield Reading("", layers), layers[-1] / encoder.depth
    questions = [task.field.question.strip() for task in tasks]
    while len(joined := " ".join(questions)) > _MOST_QUESTION_CHARS and len(questions) > 1:
        questions.pop()
    yield Reading(joined, encoder.layers), 1.0


def _shared_chunks(columns: Mapping[int, Column], lessons: Sequence[Lesson]) -> dict[int, int]:
    """Where one column reads most documents whole, the others may as well share all of that."""
    widest, (task, _, labels) = (
        max(columns.values(), key=lambda c: c.chunks or math.inf),
        lessons[0],
    )
    assert isinstance(task, ColumnTask)
    if fmean(task.encoder.is_short(x.document, widest) for x in labels if x.document) > 0.5:
        return dict.fromkeys(columns, widest.chunks)
    return {number: column.chunks for number, column in columns.items()}


def _as_good(shared: Mapping[int, Column], own: Mapping[int, Column]) -> dict[int, Column]:
    """The `shared` columns, without those that lose most against their `own` questions."""
    losses = {number: _accuracy(own[number]) - _accuracy(shared[number]) for number in shared}
    kept = sorted((n for n in shared if losses[n] <= _MOST_LOSS), key=losses.__getitem__)
    while sum(losses[number] for number in kept) > _MEAN_LOSS * len(own):
        kept.pop()
    return {number: shared[number] for number in kept}


def _accuracy(column: Column) -> float:
    """The share of held-out cells that were right, steadied by their mean confidence."""
    scores = column.held_out
    return float(scores["right"] / scores["cells"] + scores["confidence"]) / 2 if scores else 0.0
