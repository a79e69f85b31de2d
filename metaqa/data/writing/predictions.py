"""Predictions files. The suffix chooses what is written; the content says how to read it."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, ClassVar

from metaqa.data.disk import Disk, DiskDict
from metaqa.data.reading import formats
from metaqa.data.reading.columns import Columns
from metaqa.data.reading.records import as_list, as_object, as_text
from metaqa.data.writing.rows import check_target, json_line
from metaqa.data.writing.sheets import MAX_ROWS, fits_a_cell, review_row, write_sheet
from metaqa.errors import UserError
from metaqa.examples import Example, Prediction
from metaqa.files import atomic

Pairs = Iterable[tuple[Example, Prediction]]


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
    return {key: best.text for key, best in read_answers(path)[0].items()}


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
    columns = PredictionColumns()
    for place, value in formats.values(path, "utf-8", columns):
        try:
            for item in as_list(value):
                row = as_object(item, "predictions")
                is_row = all(columns.recognises(field, row) for field in columns.required)
                fields = columns.pick(row) if is_row else {}
                for key, text in [(fields["id"], fields["answer"])] if is_row else row.items():
                    said = as_text(text, f"the prediction for {key}")
                    yield place, as_text(key, "id"), said, fields
        except UserError as error:
            raise UserError(f"{place}: {error}") from error


class PredictionColumns(Columns):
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


def _write_json(path: Path, pairs: Pairs) -> None:
    with closing(Disk()) as disk, path.open("w", encoding="utf-8") as handle:
        texts, before = DiskDict(disk), "\n"
        for example, prediction in pairs:
            texts[example.id] = prediction.text
        handle.write("{")
        for key, text in texts.items():
            handle.write(f"{before}  {json.dumps({key: text}, ensure_ascii=False)[1:-1]}")
            before = ",\n"
        handle.write("\n}\n")


def _write_csv(path: Path, pairs: Pairs) -> None:
    with closing(Disk()) as disk, path.open("w", encoding="utf-8", newline="") as handle:
        texts, writer = DiskDict(disk), csv.writer(handle)
        for example, prediction in pairs:
            texts[example.id] = sorted([*texts.get(example.id, []), prediction.text])
        writer.writerow(("Id", "Predicted"))
        writer.writerows((key, text) for key, same in texts.items(by_key=True) for text in same)


def _write_jsonl(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8", newline="") as handle:
        for example, best in pairs:
            asked = {"question": example.question, "context": example.context}
            others = {"columns": dict(example.other_columns)} if example.other_columns else {}
            handle.write(json_line(prediction_row(example, best) | asked | others))


def prediction_row(example: Example, best: Prediction) -> dict[str, Any]:
    return {"id": example.id, **_span(best), "runners_up": [*map(_span, best.runners_up)]}


def _span(prediction: Prediction) -> dict[str, Any]:
    return {name: getattr(prediction, name) for name in ("text", "start", "end", "confidence")}


def _write_xlsx(path: Path, pairs: Pairs) -> None:
    def rows() -> Iterator[dict[str, Any]]:
        for number, (example, best) in enumerate(pairs, 2):
            _check_fits(number, example, best.text)
            yield review_row(example, best)

    write_sheet(path, rows())


def _check_fits(row: int, example: Example, answer: str) -> None:
    if row > MAX_ROWS:
        raise UserError(f"id {example.id}: past the last row of an Excel sheet; write .jsonl")
    if not all(map(fits_a_cell, (example.id, example.question, answer))):
        raise UserError(f"id {example.id}: too long for an Excel cell; write .jsonl")


def check_questions_fit(path: Path, examples: Iterable[Example]) -> None:
    """Refuse what the output cannot hold, before the work of answering it."""
    for row, example in enumerate(examples if path.suffix.lower() == ".xlsx" else (), 2):
        _check_fits(row, example, "")


WRITERS: dict[str, Callable[[Path, Pairs], None]] = {
    ".json": _write_json,
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
