"""Tables made without a model, and what a person can do to their files."""

import csv
import json
from dataclasses import replace

import openpyxl

from metaqa.tables.cells import Cell, Row, Value
from metaqa.tables.fields import load_fields
from metaqa.tables.sheets.reading import read_sheet
from metaqa.tables.table import Table

FIELDS = load_fields(
    {
        "code": "which code?",
        "due": {"question": "when?", "type": "date"},
        "total": {"question": "how much?", "type": "money"},
        "count": {"question": "how many?", "type": "number"},
    }
)
HIDDEN = ("metaqa_wrote", "metaqa_places")
CHECKED = "checked (x)"


def guess(text):
    if text in ("", "-"):
        return Cell("absent") if text else Cell("unsure", guess=Value("perhaps"), confidence=0.4)
    return Cell("found", (Value(text, text, 0, len(text), sentence=f"It is {text}."),))


def yours(text):
    return Cell("yours", () if text == "-" else (Value(text),), typed=text)


def table(cells, fields=FIELDS):
    """`cells` has, by document and field, the text of a guess, or a `Cell`."""
    rows = [
        Row(name, {key: guess(c) if isinstance(c, str) else c for key, c in own.items()})
        for name, own in cells.items()
    ]
    names = {name for own in cells.values() for name in own}
    return Table([field for field in fields if field.name in names], rows, {})


def next_table(rows, fields):
    """As `extract` would write it after reading `rows`, with new guesses for all other cells."""
    made = [
        Row(
            row.document,
            {
                f.name: yours(row.labels[f.name]) if f.name in row.labels else guess(f"{n}077")
                for f in fields
            },
            checked=row.checked,
            own_columns=row.own_columns,
        )
        for n, row in enumerate(rows, 1)
    ]
    return Table(fields, made, {})


class Shown(str):
    """A number or a date as a program shows it. It keeps its value and format as it moves."""

    @staticmethod
    def of(cell):
        if isinstance(cell.value, str | None) or cell.number_format == "General":
            return "" if cell.value is None else cell.value
        if cell.is_date:
            shown = Shown(cell.value.date())
        else:
            unit, _, decimals = cell.number_format.replace('"', "").partition("#,##0")
            shown = Shown(f"{unit}{cell.value:.{len(decimals[1:])}f}")
        shown.cell = cell.value, cell.number_format
        return shown


class Sheet:
    """A table's file, open in a spreadsheet program. `rows` are dicts by heading."""

    def __init__(self, path, written=None):
        self.path, self.book = path, None
        if written:
            written.write(path)
        if path.suffix == ".csv":
            with path.open(encoding="utf-8-sig", newline="") as handle:
                lines = list(csv.reader(handle))
        else:
            self.book = openpyxl.load_workbook(path)
            lines = [[*map(Shown.of, line)] for line in self.book["table"]]
        self.rows = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]

    def __getitem__(self, document):
        return next(row for row in self.rows if row["document"] == document)

    def sort(self, key, leave=()):
        """The columns in `leave` stay where they are."""
        moved = sorted(self.rows, key=key)
        self.rows = [
            new | {name: old[name] for name in leave if name in old}
            for old, new in zip(self.rows, moved, strict=True)
        ]

    def delete(self, *names):
        self.rows = [{k: v for k, v in row.items() if k not in names} for row in self.rows]

    def add(self, name):
        self.rows = [row | {name: ""} for row in self.rows]

    def rename(self, old, new):
        self.rows = [{new if k == old else k: v for k, v in row.items()} for row in self.rows]

    def copy_to(self, suffix):
        """To a new workbook, or a CSV file, neither of which has the other worksheets."""
        self.path, self.book = self.path.with_suffix(suffix), None

    def save(self):
        lines = [list(self.rows[0]), *(list(row.values()) for row in self.rows)]
        if self.path.suffix == ".csv":
            with self.path.open("w", encoding="utf-8", newline="") as handle:
                csv.writer(handle).writerows(lines)
            return self.path
        book = self.book or openpyxl.Workbook()
        book.remove(book.worksheets[0])
        sheet = book.create_sheet("table", 0)
        for number, line in enumerate(lines, 1):
            sheet.append([str(text) if isinstance(text, Shown) else text for text in line])
            for cell, text in zip(sheet[number], line, strict=False):
                if isinstance(text, Shown):
                    cell.value, cell.number_format = text.cell
        book.save(self.path)
        return self.path

    def labels(self, fields=FIELDS):
        return labels_in(self.save(), fields)

    def as_first_format(self):
        """As the release before wrote it: no name in the hidden cells, and no copy of them."""
        for row in self.rows:
            row |= {name: str(cell) for name, cell in row.items() if isinstance(cell, Shown)}
            for name, key in zip(HIDDEN, ("guesses", "places"), strict=True):
                row[name] = json.dumps(json.loads(row[name])[key])
        if self.book:
            del self.book["metaqa record"]


def labels_in(path, fields=FIELDS):
    return {row.document: row.labels for row in read_sheet(path, fields) if row.labels}


def changed(name, /, **more):
    return [replace(field, **more) if field.name == name else field for field in FIELDS]
