"""Predictions files. The suffix chooses what is written; the content says how to read it."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

from metaqa.data import formats
from metaqa.data.formats.columns import Columns
from metaqa.data.formats.records import as_list, as_object, as_text
from metaqa.data.writing import check_target, json_line
from metaqa.errors import UserError
from metaqa.examples import Example, Prediction
from metaqa.files import atomic

Pairs = Iterable[tuple[Example, Prediction]]
MAX_CELL_CHARS = 32_767  # Excel's


def check_output_path(path: Path) -> None:
    check_target(path, WRITERS)


def write_predictions(
    path: Path, examples: Iterable[Example], predictions: Iterable[Prediction]
) -> None:
    check_output_path(path)
    with atomic(path) as partial:
        WRITERS[path.suffix.lower()](partial, zip(examples, predictions, strict=True))


def read_predictions(path: Path) -> dict[str, str]:
    """The predicted text for each id."""
    if not path.exists() or path.is_dir():
        raise UserError(f"{path}: no such file; pass one that `metaqa predict` wrote")
    found: dict[str, str] = {}
    try:
        for place, key, text in _entries(path):
            if found.setdefault(key, text) != text:
                raise UserError(f"{place}: id {key} has two different predictions; keep one")
        if not found:
            raise UserError("holds no predictions; pass a file that `metaqa predict` wrote")
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    return found


def _entries(path: Path) -> Iterator[tuple[str, str, str]]:
    columns = PredictionColumns()
    for place, value in formats.values(path, "utf-8", columns):
        try:
            for item in as_list(value):
                row = as_object(item, "predictions")
                is_row = all(columns.recognises(field, row) for field in columns.required)
                fields = columns.pick(row) if is_row else {}
                for key, text in [(fields["id"], fields["answer"])] if is_row else row.items():
                    yield place, as_text(key, "id"), as_text(text, f"the prediction for {key}")
        except UserError as error:
            raise UserError(f"{place}: {error}") from error


class PredictionColumns(Columns):
    """The column names that a predictions file may use."""

    names: ClassVar = {
        "id": ("id", "qid"),
        "answer": ("predicted", "predictiontext", "prediction", "text", "answer"),
    }
    required = ("id", "answer")

    def lacking(self, field: str, names: Iterable[str]) -> UserError:
        return UserError("not a predictions file; a sheet needs the columns Id and Predicted")


def _write_json(path: Path, pairs: Pairs) -> None:
    texts = {example.id: prediction.text for example, prediction in pairs}
    path.write_text(json.dumps(texts, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _write_csv(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8", newline="") as handle:
        rows = sorted((example.id, prediction.text) for example, prediction in pairs)
        csv.writer(handle).writerows([("Id", "Predicted"), *rows])


def _write_jsonl(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8", newline="") as handle:
        for example, best in pairs:
            row = {"id": example.id, **_span(best), "runners_up": [*map(_span, best.runners_up)]}
            handle.write(json_line(row))


def _span(prediction: Prediction) -> dict[str, Any]:
    return {name: getattr(prediction, name) for name in ("text", "start", "end", "confidence")}


def _write_xlsx(path: Path, pairs: Pairs) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.append(["id", "question", "answer", "confidence"])
    for row, (example, prediction) in enumerate(pairs, 2):
        for column, text in enumerate((example.id, example.question, prediction.text), 1):
            # XML cannot hold control characters, and loses returns: Excel reads them as _xHHHH_.
            escaped = ILLEGAL_CHARACTERS_RE.sub(lambda m: f"_x{ord(m[0]):04X}_", text)
            escaped = escaped.replace("\r", "_x000D_")
            if len(escaped) > MAX_CELL_CHARS:
                raise UserError(f"id {example.id}: too long for an Excel cell; write .jsonl")
            cell = sheet.cell(row, column, escaped)
            cell.data_type, cell.number_format = "s", "@"  # "=1+1" is text, not a formula
        sheet.cell(row, 4, prediction.confidence).number_format = "0.000"
    for letter, width in zip("ABCD", (14, 60, 40, 12), strict=True):
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    book.save(path)


WRITERS: dict[str, Callable[[Path, Pairs], None]] = {
    ".json": _write_json,
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
