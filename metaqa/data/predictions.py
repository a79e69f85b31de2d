"""Predictions files. The suffix chooses what is written; the content says how to read it."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from metaqa.data import formats
from metaqa.data.disk import _Disk, _DiskDict
from metaqa.data.formats.columns import Columns
from metaqa.data.formats.records import as_list, as_object, as_text
from metaqa.data.writing import check_target, json_line
from metaqa.errors import UserError
from metaqa.examples import Example, Prediction
from metaqa.files import atomic

Pairs = Iterable[tuple[Example, Prediction]]
MAX_CELL_CHARS = 32_767  # Excel's
_MAX_SHEET_ROWS = 2**20
# XML cannot hold these, or loses them, so Excel reads _xHHHH_; and text that looks like that.
_NOT_XML = r"\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff"
_TO_ESCAPE = re.compile(rf"[{_NOT_XML}]|_(?=x[0-9A-Fa-f]{{4}}[_{_NOT_XML}])")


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
    with closing(_Disk()) as disk, path.open("w", encoding="utf-8") as handle:
        texts, before = _DiskDict(disk), "\n"
        for example, prediction in pairs:
            texts[example.id] = prediction.text
        handle.write("{")
        for key, text in texts.items():
            handle.write(f"{before}  {json.dumps({key: text}, ensure_ascii=False)[1:-1]}")
            before = ",\n"
        handle.write("\n}\n")


def _write_csv(path: Path, pairs: Pairs) -> None:
    with closing(_Disk()) as disk, path.open("w", encoding="utf-8", newline="") as handle:
        texts, writer = _DiskDict(disk), csv.writer(handle)
        for example, prediction in pairs:
            texts[example.id] = sorted([*texts.get(example.id, []), prediction.text])
        writer.writerow(("Id", "Predicted"))
        writer.writerows((key, text) for key, same in texts.items(by_key=True) for text in same)


def _write_jsonl(path: Path, pairs: Pairs) -> None:
    with path.open("w", encoding="utf-8", newline="") as handle:
        handle.writelines(json_line(_row(*pair)) for pair in pairs)


def _row(example: Example, best: Prediction) -> dict[str, Any]:
    return {"id": example.id, **_span(best), "runners_up": [*map(_span, best.runners_up)]}


def _span(prediction: Prediction) -> dict[str, Any]:
    return {name: getattr(prediction, name) for name in ("text", "start", "end", "confidence")}


def _write_xlsx(path: Path, pairs: Pairs) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet")
    for letter, width in zip("ABCD", (14, 60, 40, 12), strict=True):
        sheet.column_dimensions[letter].width = width
    sheet.freeze_panes = "A2"
    sheet.append(["id", "question", "answer", "confidence"])
    try:
        for row, (example, prediction) in enumerate(pairs, 2):
            cells = [WriteOnlyCell(sheet, text) for text in _escaped(row, example, prediction.text)]
            for cell in cells:
                cell.data_type, cell.number_format = "s", "@"  # "=1+1" is text, not a formula
            confidence = WriteOnlyCell(sheet)
            confidence.value, confidence.number_format = prediction.confidence, "0.000"
            sheet.append([*cells, confidence])
    finally:
        book.save(path)  # which also removes openpyxl's temporary file


def _escaped(row: int, example: Example, answer: str) -> list[str]:
    """A worksheet row's id, question and answer."""
    texts = example.id, example.question, answer
    cells = [_TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text) for text in texts]
    if row > _MAX_SHEET_ROWS:
        raise UserError(f"id {example.id}: past the last row of an Excel sheet; write .jsonl")
    if max(map(len, cells)) > MAX_CELL_CHARS:
        raise UserError(f"id {example.id}: too long for an Excel cell; write .jsonl")
    return cells


def _check_questions_fit(path: Path, examples: Iterable[Example]) -> None:
    """Refuse what the output cannot hold, before the work of answering it."""
    for row, example in enumerate(examples if path.suffix.lower() == ".xlsx" else (), 2):
        _escaped(row, example, "")


WRITERS: dict[str, Callable[[Path, Pairs], None]] = {
    ".json": _write_json,
    ".jsonl": _write_jsonl,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
