"""Amounts and dates as such, which read back unchanged."""

from datetime import datetime

import pytest
from openpyxl import Workbook, load_workbook

from metaqa import Table
from metaqa.tables.cells import Cell, Row, Value
from metaqa.tables.fields import load_fields
from metaqa.tables.sheets.reading import read_sheet

TYPES = {"paid": "money", "count": "number", "due": "date"}
FIELDS = load_fields({name: {"question": f"{name}?", "type": kind} for name, kind in TYPES.items()})
VALUES = [
    ("$1250.50", "7", "2031-05-08"),
    ("-EUR 80", "-0.125", "2031-05"),
    ("19.99", "12345678901234567890", "1850-01-02"),
    ("JPY 1200", "1.125", "2031-05-08 or 2031-08-05"),
]
CELLS = [dict(zip(TYPES, values, strict=True)) for values in VALUES]
ROWS = [
    Row(f"{n}.txt", {k: Cell("found", (Value(v),)) for k, v in own.items()})
    for n, own in enumerate(CELLS)
]


@pytest.fixture
def path(tmp_path):
    Table(FIELDS, ROWS, {}).save(tmp_path / "table.xlsx")
    return tmp_path / "table.xlsx"


def edited(path, **cells):
    book = load_workbook(path)
    for place, value in cells.items():
        book["table"][place] = value
    book.save(path)
    return [row.labels for row in read_sheet(path, FIELDS)]


def test_a_workbook_has_numbers_and_dates_where_it_can_hold_them(path):
    sheet = load_workbook(path)["table"]
    assert [row[1:4] for row in sheet.values][1:] == [
        (1250.5, 7, datetime(2031, 5, 8)),
        (-80, -0.125, "2031-05"),
        (19.99, "12345678901234567890", "1850-01-02"),
        (1200, 1.125, "2031-05-08 or 2031-08-05"),
    ]
    assert [sheet[at].number_format for at in ("B2", "B3")] == ['"$"#,##0.00', '"EUR "#,##0']
    assert edited(path) == [{}] * 4
    assert edited(path, E2="x", E3="x", E4="x")[:3] == CELLS[:3]


def test_a_corrected_number_or_date_is_a_label_however_like_the_old_one(path):
    labels = edited(path, B2=125050, C5=1125, D2=datetime(2031, 8, 5), B3=80)
    assert labels == [
        {"paid": "$125050", "due": "2031-08-05"},
        {"paid": "EUR 80"},
        {},
        {"count": "1125"},
    ]


def test_the_guesses_of_a_dropped_field_do_not_become_a_persons(path):
    assert [row.own_columns for row in read_sheet(path, FIELDS[1:])] == [{"paid": ""}] * 4


def test_a_persons_cell_is_typed_only_if_it_holds_nothing_else(tmp_path):
    texts = ["$1,250", "$1,250 net"]
    rows = [
        Row(f"{n}", {"paid": Cell("yours", (Value("$1250"),), typed=t)})
        for n, t in enumerate(texts)
    ]
    Table(FIELDS, rows, {}).save(path := tmp_path / "table.xlsx")
    assert [row[1] for row in load_workbook(path)["table"].values] == ["paid", 1250, texts[1]]
    assert edited(path) == [{"paid": text} for text in texts]


def test_a_typed_frame_adds_up_and_keeps_what_it_cannot_type():
    frame = Table(FIELDS, ROWS, {}).to_pandas(typed=True)
    assert frame["paid"].sum() == pytest.approx(2390.49)
    assert frame["paid currency"].tolist() == ["$", "EUR", None, "JPY"]
    assert frame["due"].min() == datetime(1850, 1, 2) and frame["due"].isna().tolist() == [
        0,
        0,
        0,
        1,
    ]
    assert frame["due text"].tolist() == [own["due"] for own in CELLS]


def test_amounts_that_have_lost_their_formats_are_no_labels(path):
    """As after `pandas.read_excel` and `to_excel`."""
    copy = Workbook()
    for row in load_workbook(path)["table"].values:
        copy.active.append(row)
    copy.save(path)
    assert [row.labels for row in read_sheet(path, FIELDS)] == [{}] * 4
