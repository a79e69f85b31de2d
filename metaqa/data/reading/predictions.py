"""Predictions files, ours or another tool's. The content says how to read one."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from metaqa.data.reading import formats
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.records import as_list, as_object, as_shown, as_text
from metaqa.errors import UserError
from metaqa.examples import Prediction


def read_answers(path: Path) -> tuple[dict[str, Prediction], bool]:
    """The prediction for each id, as far as the file tells it, and if all have a confidence."""
    if not path.exists() or path.is_dir():
        raise UserError(f"{path}: no such file; pass one that `metaqa predict` wrote")
    found: dict[str, Prediction] = {}
    rated = True
    try:
        for place, key, text, fields in _entries(path):
            start, confidence = (_number(fields.get(name)) for name in ("start", "confidence"))
            rated, at = rated and confidence is not None and confidence <= 1, int(start or 0)
            best = Prediction(text, at, at + len(text), confidence or 0.0)
            if found.setdefault(key, best).text != text:
                raise UserError(f"{place}: id {key} has two different predictions; keep one")
        if not found:
            raise UserError("holds no predictions; pass a file that `metaqa predict` wrote")
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return found, rated


def _number(cell: Any) -> float | None:
    """None for any cell that is not a number from 0 on: the file need not be ours."""
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= (number := float(cell)) < float("inf"):
            return number
    return None


def _entries(path: Path) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    columns = _PredictionColumns()
    for place, value in formats.values(path, "utf-8", columns):
        try:
            for item in as_list(value):
                row = as_object(item, "predictions")
                is_row = all(columns.recognises(field, row) for field in columns.required)
                fields = columns.pick(row) if is_row else {}
                for key, text in [(fields["id"], fields["answer"])] if is_row else row.items():
                    said = as_text(text, f"the prediction for {key}")
                    yield place, as_shown(key), said, fields
        except UserError as error:
            raise UserError(f"{place}: {error}") from error


class _PredictionColumns(Columns):
    """The column names that a predictions file may use."""

    names: ClassVar = {
        "id": ("id", "qid"),
        "answer": ("metaqaanswer", "predicted", "predictiontext", "prediction", "text", "answer"),
        "start": ("metaqastart", "start"),
        "confidence": ("confidence",),
    }
    required = ("id", "answer")

    def lacking(self, field: str, names: Iterable[str]) -> UserError:
        return UserError("not a predictions file; a sheet needs the columns Id and Predicted")
