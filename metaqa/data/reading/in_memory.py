"""Questions that are already in memory: dicts, Examples, DataFrames and Hugging Face Datasets."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

from metaqa.data.reading import objects
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.loading import DEFAULTS, columns_for, load, load_rows
from metaqa.data.writing.rows import flat_row
from metaqa.errors import UserError, some
from metaqa.examples import Example
from metaqa.settings import ReadSettings
from metaqa.settings.layers import with_changes

Data: TypeAlias = str | os.PathLike[str] | Example | Iterable[Any]
"""A path, dicts, Examples, a DataFrame, a Dataset, or a dict from domain names to any of these."""

_WANTED = "a path, a list of dicts or Examples, a DataFrame or a Dataset"


def load_examples(data: Data, *, labelled: bool = True, **reading: Any) -> list[Example]:
    """Read questions, and find each answer's place in its passage. Repairs are logged as warnings.

    Args:
        data: A file or a folder of files, dicts, Examples, a pandas DataFrame, a Hugging Face
            Dataset, or a dict from domain names to any of these.
        labelled: Whether answers are needed. Pass False for questions that are yet to be answered.
        **reading: The commands' flags for reading, such as `columns={"context": "Passage"}`,
            `encoding="cp1252"` or `strict=True`.
    """
    return aligned_examples(data, with_changes(DEFAULTS, with_column_pairs(reading)), labelled)


def with_column_pairs(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With `columns` as the flag takes them, if they came as a dict."""
    columns = settings.get("columns")
    if isinstance(columns, Mapping):
        return {**settings, "columns": [f"{ours}={theirs}" for ours, theirs in columns.items()]}
    return {**settings, "columns": [columns]} if isinstance(columns, str) else dict(settings)


def aligned_examples(
    data: Data, settings: ReadSettings = DEFAULTS, labelled: bool = True, name: str = "data"
) -> list[Example]:
    """Aligned examples. `name` stands for a file's name: in messages, ids and as the domain."""
    if isinstance(data, str | os.PathLike):
        return load(Path(data).expanduser(), settings, labelled=labelled)
    if not _is_by_domain(data, settings):
        return load_rows({name: _rows(data)}, settings, labelled)
    assert isinstance(data, Mapping)
    sources = {str(key): _source(part, settings, labelled) for key, part in data.items()}
    return load_rows(sources, settings, labelled, name_is_domain=True)


def stream_questions(data: Data) -> Iterator[Example]:
    """Questions to answer, one for each row and as they come: none is merged or left out."""
    if isinstance(data, str | os.PathLike) or _is_by_domain(data, DEFAULTS):
        return iter(aligned_examples(data, labelled=False))
    return (e for index, row in enumerate(_items(data)) for e in _row_questions(index, row))


def _row_questions(index: int, row: Any) -> Iterator[Example]:
    if isinstance(row, Example):
        yield row
    elif isinstance(row, Mapping) and all(isinstance(row.get(k), str) for k in Columns.required):
        yield Example(str(row.get("id", index)), row["context"], row["question"])
    else:
        columns = columns_for(DEFAULTS, row := _row(row))
        for record in objects.read(f"row {index + 1}", row, columns):
            if columns.needs_question and not record.question.strip():
                raise UserError(
                    f"{record.place}: the question is blank; fill it in or delete the row"
                )
            yield Example(record.id or str(index), record.context, record.question)


def _is_by_domain(data: Any, settings: ReadSettings) -> bool:
    """Whether this is a dict of domains, and not one row, a table's columns or a SQuAD file."""
    if not isinstance(data, Mapping):
        return False
    if type(data).__name__.endswith("DatasetDict"):
        raise UserError(f"this holds the splits {some([*map(str, data)])}; pass one of them")
    columns, keys = Columns(settings.columns), [str(key) for key in data]
    marks = ("question", "qas", "paragraphs", *["answer"] * columns.recognises("context", keys))
    is_squad = "data" in keys and set(keys) <= {"data", "version"}
    return bool(keys) and not is_squad and not any(columns.recognises(m, keys) for m in marks)


def _source(data: Any, settings: ReadSettings, labelled: bool) -> Iterator[Any]:
    if isinstance(data, str | os.PathLike):
        data = [replace(e, domain="") for e in aligned_examples(data, settings, labelled)]
    return _rows(data)


def _rows(data: Any) -> Iterator[Any]:
    return map(_row, _items(data))


def _items(data: Any) -> Iterable[Any]:
    if isinstance(data, Example):
        return [data]
    if isinstance(data, Mapping):
        return _transposed(_plain(data))
    if hasattr(data, "itertuples"):  # pandas; iterating would give the column names
        names = [str(name) for name in data.columns]
        Columns().match(tuple(names))  # refuses two columns of one name, which a dict would hide
        cells = data.astype(object).where(data.notna(), math.nan).itertuples(index=False)
        return (dict(zip(names, row, strict=True)) for row in cells)
    if isinstance(data, Iterable) and not isinstance(data, bytes | bytearray):
        return data
    raise UserError(f"cannot read questions from a {type(data).__name__}; pass {_WANTED}")


def _transposed(table: dict[str, Any]) -> list[dict[str, Any]]:
    """A dict of columns as rows. Any other dict is itself one row."""
    if not all(isinstance(column, list) for column in table.values()) or len(table) < 2:
        return [table] if table else []
    if len({len(column) for column in table.values()}) > 1:
        raise UserError(f"the columns {some(list(table))} differ in length; give a value a row")
    return [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


def _row(row: Any) -> Any:
    if isinstance(row, Example):
        return {key: own for key, own in flat_row(row).items() if own or key != "question"}
    if not isinstance(row, Mapping):
        raise UserError(
            f"a row is a {type(row).__name__}, {str(row)[:40]!r}; pass {_WANTED}, "
            "with a `context` and a `question` in each row"
        )
    return _plain(row)


def _plain(value: Any) -> Any:
    """The value as JSON would hold it: arrays and tuples become lists."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
