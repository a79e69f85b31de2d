"""A table's columns, saved with their reader for the next documents."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from metaqa.errors import UserError, option
from metaqa.heads.head import Column
from metaqa.inference.reader import Reader
from metaqa.storage.cards import table_card
from metaqa.tables.fields import TYPES, Field, load_fields
from metaqa.tables.learning.tasks import FieldTask

_log = logging.getLogger(__name__)
# A head holds for these alone.
_OF_THE_HEAD = ("question", "type", "several", "language", "choices", "pattern")


def saved_fields(columns: Sequence[Column], trust_code: bool) -> list[Field]:
    """A saved model may be a stranger's, so a type that it names is imported only on trust."""
    if not columns:
        raise UserError(f"pass {option('fields')}, or a model that `extract` has saved")
    for kind in (column.field["type"] for column in columns):
        if kind not in TYPES and not trust_code:
            raise UserError(
                f"a field of the model has a type of its own, {kind!r}. If you trust that code, "
                f"pass {option('trust_code', True)}, or name it yourself in {option('fields')}"
            )
    return load_fields({column.field["name"]: column.field for column in columns})


def starting_column(task: FieldTask, saved: Sequence[Column], rows: int = 0) -> Column:
    """The `saved` column for this field, if it knows more than the `rows` new labels can teach.

    With as many rows as it had, or more, they may well be its own again, so learning starts afresh.
    """
    own, fresh = task.field.as_dict(), task.zero_shot()
    for column in saved:
        if all(column.field.get(key) == own.get(key) for key in _OF_THE_HEAD):
            if not column.rows or rows >= column.rows + column.rows_added:
                return fresh
            # A head of an earlier release may lack some features, and the record of its layers.
            means = dict(zip(fresh.head.features, fresh.head.weights, strict=True))
            head = replace(
                column.head.with_features(means), layers=column.head.layers or fresh.head.layers
            )
            scores = column.held_out and column.held_out | {
                "source": f"{column.held_out['cells']} earlier rows, saved with the model"
            }
            order = column.day_first if fresh.day_first is None else fresh.day_first
            return replace(column, field=own, head=head, day_first=order, held_out=scores)
    if any(column.rows and column.field["name"] == own["name"] for column in saved):
        _log.warning("%s: has changed, so the model's saved head is not used.", own["name"])
    return fresh


def save_columns(
    reader: Reader, columns: Sequence[Column], folder: str | Path, overwrite: bool
) -> None:
    saving = reader.with_heads(replace(reader.models[0].heads, columns=tuple(columns)))
    [model] = saving.models
    rows, has_more = max(c.rows for c in columns), any(c.rows_added for c in columns)
    model.card = table_card(model.card, len(columns), rows, has_more)
    saving.save(folder, overwrite=overwrite)
