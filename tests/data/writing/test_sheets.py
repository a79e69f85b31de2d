"""CSV, TSV and xlsx sheets, as people save them."""

import csv
import gzip
import io
from datetime import date
from pathlib import Path
from typing import Any

import openpyxl
import pytest

from metaqa.data.reading import xlsx
from metaqa.data.reading.loading import load
from metaqa.errors import UserError
from metaqa.examples import Answer, Example
from tests.data.reading.test_formats import INPUTS, loaded

FERRY = ' Tickets; "open" ones,\r\ncost 1.50 | café'
HEADER = ["id", "context", "question", "answer"]
BODY = [["007", FERRY, "What, then, is the price?", "1.50"], ["8", "None came.", "Who?", "None"]]
CLEAN = [
    Example("007", FERRY, BODY[0][2], (Answer("1.50", 29),), domain="flat"),
    Example("8", "None came.", "Who?", (Answer("None", 0),), domain="flat"),
]


def as_csv(rows: list[list[Any]], **dialect: Any) -> str:
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def workbook(*sheets: list[list[Any]]) -> Any:
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append([c.replace("\r", "_x000D_") if isinstance(c, str) else c for c in row])
    return book


def saved(book: Any) -> bytes:
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


LAYOUTS = {
    "plain": [HEADER, *BODY],
    "reordered": [row[::-1] for row in [HEADER, *BODY]],
    "other spelling": [["ID", "Passage ", "QUESTION:", "Answer Text"], *BODY],
    "title": [["[Draft] Questions; round 2"], ["Context"], [], HEADER, *BODY],
    "blank rows": [[], HEADER, ["", " ", "", ""], BODY[0], [], BODY[1], [""] * 9],
    "repeated header": [HEADER, BODY[0], HEADER, BODY[1]],
    "index column": [["", *HEADER], ["0", *BODY[0]], ["1", *BODY[1]]],
    "extra columns": [[*HEADER, "note", "note", ""], [*BODY[0], "x"], BODY[1]],
    "offsets": [[*HEADER, "answer_start"], [*BODY[0], "2.9E+01"], [*BODY[1], "0,0"]],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("separator", ",;\t|")
def test_delimited_layouts(tmp_path: Path, layout: str, separator: str) -> None:
    assert loaded(tmp_path, as_csv(LAYOUTS[layout], delimiter=separator), strict=True) == CLEAN


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workbook_layouts(tmp_path: Path, layout: str) -> None:
    assert loaded(tmp_path, saved(workbook(LAYOUTS[layout])), strict=True) == CLEAN


SAVED = {
    "newlines": as_csv([HEADER, *BODY], lineterminator="\n"),
    "returns": as_csv([HEADER, *BODY], lineterminator="\r"),
    "all quoted, with a mark": "\ufeff" + as_csv([HEADER, *BODY], quoting=csv.QUOTE_ALL),
    "separator line": "sep=;\n" + as_csv([HEADER, *BODY], delimiter=";"),
    "stray quotes in the title": '"Ferry" questions\n' + as_csv([HEADER, *BODY]),
    "spaces": as_csv([HEADER, *BODY], quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "gzip": gzip.compress(as_csv([HEADER, *BODY]).encode()),
}


@pytest.mark.parametrize("way", SAVED)
def test_other_ways_of_saving(tmp_path: Path, way: str) -> None:
    assert loaded(tmp_path, SAVED[way], strict=True) == CLEAN


def test_a_named_encoding_reads_like_utf8(tmp_path: Path) -> None:
    named = loaded(tmp_path, (INPUTS / "sheet-cp1252.csv").read_bytes(), encoding="cp1252")
    clean = load(INPUTS / "sheet.csv")
    assert [(e.context, e.answers) for e in named] == [(e.context, e.answers) for e in clean]


def test_columns_can_be_named(tmp_path: Path) -> None:
    sheet = as_csv([["#", "Body", "Question", "Text"], *BODY])
    assert loaded(tmp_path, sheet, columns=("id=#", "context=body", "answer=Text")) == CLEAN
    with pytest.raises(UserError, match="no `Gold` column"):
        loaded(tmp_path, sheet, columns=("context=body", "answer=Gold"))
    with pytest.raises(UserError, match="OURS=YOURS"):
        loaded(tmp_path, sheet, columns=("Body=context",))


def test_an_unread_answer_column_is_named(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    assert loaded(tmp_path, as_csv([[*HEADER, "Answer 2"], *BODY])) == CLEAN
    assert "not read: Answer 2" in caplog.text


def test_a_bracketed_answer_in_its_passage_is_text(tmp_path: Path) -> None:
    [example] = loaded(tmp_path, "context,question,answer\nSee [1].,Where?,[1]")
    assert example.answers == (Answer("[1]", 4),)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("a, b,Who?,b", "line 2: 4 cells under a header of 3"),
        ('a,Who?,a\n"never closed,Who?,a\nb,Who?,b', "line 3: cannot split"),
        ('"Hi" she said,Who?,she', "line 2: cannot split"),
        ('"a\nb",Who?,a\na,b,c,d', "line 4: 4 cells"),
        ("", "holds no questions"),
    ],
)
def test_broken_rows_are_refused_by_line(tmp_path: Path, rows: str, words: str) -> None:
    with pytest.raises(UserError, match=words):
        loaded(tmp_path, "context,question,answer\n" + rows)


def test_two_columns_of_one_name_are_refused(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="line 1: two columns are named 'answer'"):
        loaded(tmp_path, as_csv([[*HEADER, "Answer"], *BODY]))


@pytest.mark.parametrize(
    ("value", "style", "shown"),
    [
        (1987, "General", "1987"),
        (0.1 + 0.2, "General", "0.3"),
        (7, "000", "007"),
        (1.5, "0.00", "1.50"),
        (0.125, "0%", "13%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (True, "General", "TRUE"),
    ],
)
def test_a_cell_is_what_excel_shows(tmp_path: Path, value: Any, style: str, shown: str) -> None:
    book = workbook([HEADER, ["a", f"It is {shown}.", "What?", value]])
    book.active["D2"].number_format = style
    assert loaded(tmp_path, saved(book), strict=True)[0].answers == (Answer(shown, 6),)


@pytest.mark.parametrize("value", [date(2020, 3, 1), "=1+1", "#NAME?"])
def test_a_cell_of_unknown_text_is_refused_only_if_used(tmp_path: Path, value: Any) -> None:
    unused = [[*HEADER, "note"], [*BODY[0], value], BODY[1]]
    assert loaded(tmp_path, saved(workbook(unused))) == CLEAN
    with pytest.raises(UserError, match=r"row 2: cell D2 .* as Text"):
        loaded(tmp_path, saved(workbook([HEADER, [*BODY[0][:3], value]])))


def test_a_merged_passage_serves_all_its_rows(tmp_path: Path) -> None:
    book = workbook([HEADER, BODY[1], ["9", None, "Did what?", "came"]])
    book.active.merge_cells("B2:B3")
    assert loaded(tmp_path, saved(book))[1].answers == (Answer("came", 5),)


def test_every_worksheet_is_read_or_named(tmp_path: Path, caplog: pytest.LogCaptureFixture) -> None:
    book = workbook([["Notes"]], [HEADER, BODY[0]], [], [HEADER, BODY[1]])
    assert loaded(tmp_path, saved(book)) == CLEAN
    assert caplog.messages[0].endswith("lack the header: Sheet")


def test_workbooks_are_limited(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    book = workbook([HEADER, *BODY])
    book.active["ZZ1000000"] = "far"
    with pytest.raises(UserError, match="limit of 10,000,000 cells"):
        loaded(tmp_path, saved(book))
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="MiB unpacked"):
        loaded(tmp_path, saved(workbook([HEADER, *BODY])))
