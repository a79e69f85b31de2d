"""The two kinds of task that learn a field: one finds spans, and the other chooses a class."""

from collections.abc import Sequence

from metaqa.documents.reading import Document
from metaqa.heads.head import Column
from metaqa.heads.reranking.network import Reranker
from metaqa.tables.cells import Cell
from metaqa.tables.fields import Field
from metaqa.tables.learning.classes import ClassTask
from metaqa.tables.learning.columns import ColumnTask, predict
from metaqa.tables.learning.encoder import CachedEncoder

FieldTask = ColumnTask | ClassTask


def task_for(field: Field, encoder: CachedEncoder, reranker: Reranker | None = None) -> FieldTask:
    return ClassTask(field) if field.kind.choices else ColumnTask(field, encoder, reranker)


def cells_of(requests: Sequence[tuple[FieldTask, Column, Document]]) -> list[Cell]:
    """A cell for each. Those that need the reader are read together."""
    spans = iter(predict([(t, c, d) for t, c, d in requests if isinstance(t, ColumnTask)]))
    return [next(spans) if isinstance(t, ColumnTask) else t.predict(c, d) for t, c, d in requests]
