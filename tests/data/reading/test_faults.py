"""Files as annotation tools, word processors and spreadsheet programs leave them."""

import gzip
import io
import json
import tracemalloc
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openpyxl
import pytest

from metaqa.data.alignment import align
from metaqa.data.reading import text as text_module
from metaqa.data.reading.loading import load, load_files
from metaqa.data.writing.predictions import write_predictions
from metaqa.errors import UserError
from metaqa.examples import Answer, Prediction
from metaqa.settings import ReadSettings
from tests.data.reading.test_formats import ASKED, NOON, PASSAGE, loaded, predicted
from tests.data.writing.test_sheets import BODY, CLEAN, HEADER, as_csv, saved, workbook

FAULTS = Path(__file__).parents[2] / "faults"
Log = pytest.LogCaptureFixture
SPAN = {"from_name": "answer", "value": {"start": 21, "end": 25, "text": "noon"}}
PLACED = {
    "ls-line-break.json": ([[("the\nsignal box", 25)], [("thirty days", 44)]], ["respelled"]),
    "ls-word-snap.json": ([[("seasoned larch", 23)]], ["overruled"]),
    "ls-notes-box.json": ([[("noon", 20)]], []),
    "token-spaced-answer.csv": ([[("isn't too sweet", 8)], [("100% full", 40)]], ["respelled"]),
    "typographic-marks.csv": ([[("mil\u200bler", 4)], [("miller’s", 4)]], ["respelled"]),
    "inside-a-hindi-word.csv": ([[("राम", 18)]], []),
    "far-formatted-cell.xlsx": ([[("mill", 2)]], []),
    "huge-merged-range.xlsx": ([[("mill", 2)]], []),
    "answer-almost-everywhere.json.gz": ([[]], ["dropped"]),
}


def task(*annotations: list[Any], text: str = PASSAGE) -> dict[str, Any]:
    data = {"text": text, "question": "When?"}
    return {"id": 1, "data": data, "annotations": [{"result": one} for one in annotations]}


@contextmanager
def at_most_megabytes(limit: int) -> Iterator[None]:
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", PLACED)
def test_answers_get_their_true_place(name: str) -> None:
    [file] = load_files([FAULTS / name], ReadSettings(), labelled=True)
    answers = [[(a.text, a.start) for a in example.answers] for example in file.examples]
    assert (answers, list(file.findings)) == PLACED[name]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (ASKED | {"answer": [{"start": 21, "end": 25, "text": "oo"}]}, "took the offsets"),
        (ASKED | {"answer": [{"start": 4, "end": 7, "text": "noon"}]}, "offset repaired"),
        (ASKED | {"answer": "noon", "answer_start": "(21, 90)"}, "offset repaired"),
        (ASKED | {"answer": "NOON", "answer_start": "[21, 25]"}, "another case"),
        (ASKED | {"detected_answers": {"text": "tea", "char_spans": [[21, 24]]}}, "the offsets"),
    ],
)
def test_offsets_and_text_that_disagree_are_reported(
    tmp_path: Path, caplog: Log, row: Any, said: str
) -> None:
    assert loaded(tmp_path, row)[0].answers == NOON
    assert said in caplog.text


def test_notes_are_not_answers_wherever_they_stand(tmp_path: Path) -> None:
    box = {"from_name": "box", "value": {"text": ["tea"]}}
    on_the_span = {"from_name": "why", "value": SPAN["value"] | {"text": ["cost"]}}
    assert loaded(tmp_path, task([SPAN, box, on_the_span], [box]))[0].answers == NOON
    tasks = [task([SPAN]), task([box | {"from_name": "comment"}]) | {"id": 2}]
    assert [example.golds for example in loaded(tmp_path, tasks)] == [["noon"]]


@pytest.mark.parametrize(
    "content",
    [
        (FAULTS / "ls-passage-is-path.json").read_bytes(),
        task(text="s3://bucket/rules.txt"),
        task([SPAN], text="/data/local-files/?d=my rules.txt"),
        "text,question\n/data/upload/3/rules.txt,Who?",
    ],
    ids=["upload", "cloud", "local", "csv"],
)
def test_a_files_address_is_not_a_passage(tmp_path: Path, content: Any) -> None:
    with pytest.raises(UserError, match="a file's address"):
        loaded(tmp_path, content, labelled=False)


def test_a_span_with_no_text_must_lie_in_its_passage(tmp_path: Path) -> None:
    with pytest.raises(UserError, match="from 21 to 90 has no text"):
        loaded(tmp_path, task([{"value": {"start": 21, "end": 90}}]))


def test_a_no_answer_marker_is_named_or_left_out(caplog: Log) -> None:
    path = FAULTS / "no-answer-marker.csv"
    columns = ("context=review", "answer=human_ans_spans", "id=q_review_id")
    assert [e.id for e in load(path, ReadSettings(columns=columns))] == ["k1"]
    assert "2 had a no-answer marker" in caplog.text
    assert "pass no_answer='ANSWERNOTFOUND' (left out): k2, k3" in caplog.text
    caplog.clear()
    columns += ("answer_start=human_ans_indices",)
    examples = load(path, ReadSettings(columns=columns, no_answer="ANSWERNOTFOUND"))
    assert [e.id for e in examples if e.unanswerable] == ["k2", "k3"]
    assert (examples[0].answers, caplog.text) == ((Answer("the lid drips", 36),), "")


@pytest.mark.parametrize(
    ("rows", "warned"),
    [
        ("A mill.,Who?,n/a", True),
        ("It was stamped UNANSWERABLE in red.,How?,UNANSWERABLE", True),
        ("A mill. NIL,Who?,NIL\nA kiln. NIL,Who?,kiln", True),
        ("It is unknown.,Who?,unknown", False),
        ("Run by NASA,Who?,NASA\nA kiln.,Who?,kiln", False),
    ],
)
def test_other_markers_are_noticed(tmp_path: Path, caplog: Log, rows: str, warned: bool) -> None:
    assert loaded(tmp_path, "context,question,answer\n" + rows)[0].golds
    assert ("no_answer=" in caplog.text) == warned


def test_blank_answers_mean_unanswerable_only_if_asked(tmp_path: Path, caplog: Log) -> None:
    sheet = "id,context,question,answer\na,A mill,What?,mill\nb,A mill,Who?,\nc,A mill,Why?,-"
    examples = loaded(tmp_path, sheet, no_answer="-")
    assert [(e.id, e.unanswerable) for e in examples] == [("a", False), ("c", True)]
    assert "only with blank_answers='unanswerable' (left out): b" in caplog.text
    assert loaded(tmp_path, sheet, blank_answers="unanswerable")[1].unanswerable
    assert "(read as unanswerable): b" in caplog.text


def test_a_blank_question_is_left_out_and_reported(tmp_path: Path, caplog: Log) -> None:
    sheet = "context,question,answer\nA mill,,mill\nA kiln,What?,kiln"
    assert [example.id for example in loaded(tmp_path, sheet)] == ["flat-2"]
    assert "1 had a blank question (left out): line 2" in caplog.text
    with pytest.raises(UserError, match="blank question"):
        loaded(tmp_path, sheet, strict=True)


@pytest.mark.parametrize("separator", "\t,;")
def test_stray_quotes_do_not_join_rows(tmp_path: Path, separator: str) -> None:
    sheet = (FAULTS / "stray-quotes.tsv").read_text("utf-8").replace("\t", separator)
    with pytest.raises(UserError, match="line 2: a cell opens with a quote"):
        loaded(tmp_path, sheet)


def test_a_quoted_passage_may_look_like_rows(tmp_path: Path) -> None:
    [example] = loaded(tmp_path, 'context,question,answer\n"a, b, c\nd",Who?,d')
    assert example.context == "a, b, c\nd"


def test_a_hidden_worksheet_is_left_out_and_named(caplog: Log) -> None:
    book = openpyxl.load_workbook(FAULTS / "hidden-worksheet.xlsx")
    [hidden] = [sheet.title for sheet in book if sheet.sheet_state != "visible"]
    assert len(load(FAULTS / "hidden-worksheet.xlsx")) == 2
    assert f"hidden worksheets (unhide one to have it read): {hidden}" in caplog.text


@pytest.mark.parametrize("name", ["far-formatted-cell.xlsx", "huge-merged-range.xlsx"])
def test_empty_cells_take_no_memory(name: str) -> None:
    with at_most_megabytes(20):
        assert len(load(FAULTS / name)) == 1


def test_the_search_is_linear() -> None:
    class Counting(str):
        compared = 0

        def find(self, text: str, *bounds: Any) -> int:
            self.compared += len(text)
            return super().find(text, *bounds)

    context = Counting("a " * 4000)
    assert align(context, "a " * 1999 + "a", 3001)[0] == Answer("a " * 1999 + "a", 3000)
    assert context.compared < 3 * len(context)
    # Work that grew with the product of these lengths would take many minutes.
    assert align("a " * 100_000, "A " * 50_000 + "b", None) == (None, ["dropped"])


def test_a_workbook_holds_characters_that_xml_forbids(tmp_path: Path) -> None:
    [example] = load(FAULTS / "character-that-xml-forbids.jsonl", labelled=False)
    write_predictions(tmp_path / "a.xlsx", [example], [Prediction("name_x0041_")])
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").active["B2"].value == "what _xFFFE_ is it"
    assert predicted(tmp_path / "a.xlsx") == {example.id: "name_x0041_"}


def test_escapes_in_shared_strings_are_undone_once(tmp_path: Path) -> None:
    """Excel keeps its text in a table of strings."""
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    table = '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><si><t>'
    edits = {
        '<c r="B2" t="n">': '<c r="B2" t="s">',
        "</Types>": f'<Override PartName="/xl/text.xml" ContentType="{kind}"/></Types>',
    }
    plain = zipfile.ZipFile(io.BytesIO(saved(workbook([["id", "answer"], ["a", 0]]))))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as book:
        book.writestr("xl/text.xml", table + "a_x005F_x0041_ _xD83C__xDF89_</t></si></sst>")
        for name in plain.namelist():
            part = plain.read(name).decode()
            for old, new in edits.items():
                part = part.replace(old, new).replace("sharedStrings.xml", "text.xml")
            book.writestr(name, part)
    assert predicted(tmp_path / "a.xlsx") == {"a": "a_x0041_ 🎉"}


def test_gzip_past_its_limit_is_refused_in_little_memory(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(text_module, "MAX_UNPACKED_BYTES", 32 * 2**20)
    packed = gzip.compress(json.dumps("a" * 2**20).encode()) * 33
    with at_most_megabytes(8), pytest.raises(UserError, match="limit of 32 MiB"):
        loaded(tmp_path, packed)


@pytest.mark.parametrize("save", [as_csv, lambda rows: saved(workbook(rows))], ids=["csv", "xlsx"])
def test_a_header_too_far_down_names_the_limit(tmp_path: Path, save: Any) -> None:
    assert loaded(tmp_path, save([*[["note"]] * 100, HEADER, *BODY])) == CLEAN
    with pytest.raises(UserError, match="At most 100 rows may lie above the header"):
        loaded(tmp_path, save([*[["note"]] * 101, HEADER, *BODY]))
