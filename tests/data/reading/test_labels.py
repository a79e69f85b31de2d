"""Labels are what people gave: whatever they typed is used, or the message says why not."""

import json
from datetime import date
from pathlib import Path

import openpyxl
import pytest

from metaqa.data.reading.loading import load, load_to_disk
from metaqa.errors import UserError
from metaqa.examples import Answer, Example
from metaqa.settings import ReadSettings
from tests.data.reading.test_formats import ASKED, PASSAGE, loaded
from tests.data.writing.test_sheets import as_csv, saved, workbook

SHEETS = Path(__file__).parents[2] / "faults/sheets"
OURS = ["question", "answer", "checked (x)", "context", "metaqa_answer", "metaqa_start"]
RIGHT = ["When?", "noon", "x", PASSAGE, "noon", 21]


def labels(examples):
    return [(e.question, e.context, e.golds) for e in examples]


@pytest.mark.parametrize(
    "name", ["no-and-rewritten.xlsx", "renamed-checked.xlsx", "csv-saved-by-libreoffice.xlsx"]
)
def test_every_correction_is_a_label(name):
    examples = load(SHEETS / name)
    assert len(examples) == 24 and examples[5].golds == ["Binwise"]
    assert labels(examples) == labels(load(SHEETS / "tick.csv"))


def test_without_the_models_answers_the_missing_column_is_named(caplog):
    assert len(load(SHEETS / "no-metaqa-cols.xlsx")) == 17
    assert "7 had no x" in caplog.text and "`metaqa_answer` is missing" in caplog.text
    assert "nobody" not in caplog.text


def test_marks_under_another_heading_are_asked_for_and_can_be_named(tmp_path, caplog):
    sheet = as_csv([[*OURS[:2], "geprüft", *OURS[3:]], RIGHT])
    with pytest.raises(UserError, match=r"`checked \(x\)` is missing; .*checked=NAME"):
        loaded(tmp_path, sheet)
    assert loaded(tmp_path, sheet, columns=("checked=geprüft",))[0].golds == ["noon"]


def test_a_users_own_column_named_checked_holds_no_marks(tmp_path):
    assert loaded(tmp_path, ASKED | {"answer": "noon", "checked": "by Ana"})[0].golds == ["noon"]


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        (OURS, ["When?", "noon", "no", PASSAGE, "noon", 21], "marked as wrong"),
        (OURS, ["When?", "", "", PASSAGE, "noon", 21], "a cleared answer"),
        (OURS, ["When?", "noon", "", PASSAGE, "tea", 21], "`metaqa_answer`, .* was typed over"),
        (["question", "Antwort", *OURS[2:]], RIGHT, "answer=NAME"),
        (["document", "Who?", "Who? confidence"], ["a.txt", "Ana", 1], "table of `ask --each`"),
        (["Document", "Who?"], ["a.txt", "Ana"], "table of `ask --each`"),
    ],
)
def test_work_that_gives_no_label_is_named_by_its_cause(tmp_path, header, row, words):
    with pytest.raises(UserError, match=words):
        loaded(tmp_path, as_csv([header, row]))


def test_corrections_in_a_new_column_are_named(tmp_path, caplog):
    loaded(tmp_path, as_csv([[*OURS, "Correct answer"], [*RIGHT, "tea"]]))
    assert "not read: Correct answer" in caplog.text


def test_a_suggestion_that_became_a_date_does_not_refuse_the_sheet(tmp_path):
    day = date(2031, 5, 31)
    rows = [OURS, ["Why?", day, "", PASSAGE, day, 0], ["What?", "tea", "", PASSAGE, day, 0]]
    assert [e.golds for e in loaded(tmp_path, saved(workbook(rows)))] == [["tea"]]


def test_a_correction_in_the_table_is_a_label(caplog):
    [example] = load(SHEETS / "table-corrected.xlsx")
    assert (example.id, example.answers) == ("1", (Answer("Top Meadow Dairy", 51),))
    assert "skipped" not in caplog.text and "not read" not in caplog.text


def test_table_cells_that_conflict_or_have_no_passage_are_named(tmp_path, caplog):
    book = openpyxl.load_workbook(SHEETS / "table-corrected.xlsx")
    book["table"].append(["new.txt", "Ana"])
    assert len(loaded(tmp_path, saved(book))) == 1
    assert "1 cells of the table are not read" in caplog.text and "table, row 8" in caplog.text
    book["answers"]["C2"] = "Meadow"
    with pytest.raises(UserError, match="table, row 2 and sheet answers, row 2 give different"):
        loaded(tmp_path, saved(book))


def test_the_blanks_of_a_partly_filled_sheet_are_left_out_and_counted(caplog):
    examples = load(SHEETS / "partly-filled.csv")
    whole = load(SHEETS / "partly-filled.csv", ReadSettings(blank_answers="unanswerable"))
    assert examples == [example for example in whole if example.answers] != whole
    assert f"{len(whole) - len(examples)} had a blank answer, which" in caplog.text
    assert not any(e.unanswerable for e in load(SHEETS / "partly-filled.csv", labelled=False))


@pytest.mark.parametrize(
    ("said", "is_label"),
    [
        ({"answer": " "}, False),
        ({"answers": [""]}, False),
        ({"answers": {"text": "", "answer_start": -1}}, False),
        ({"answers": {"text": None, "answer_start": None}}, False),
        ({"answers": "[]", "is_impossible": "False"}, False),
        ({"answers": []}, True),
        ({"answers": {"text": [], "answer_start": []}}, True),
        ({"answer": "", "is_impossible": "yes"}, True),
    ],
)
def test_a_blank_is_a_label_only_where_the_file_says_so(tmp_path, said, is_label):
    examples = loaded(tmp_path, [ASKED | {"answer": "noon"}, ASKED | {"id": "b"} | said])
    assert [e.unanswerable for e in examples[1:]] == [True] * is_label


@pytest.mark.parametrize(
    ("before", "text"),
    [("", "thesignalbox"), ("", "thesignal box"), ("", "hesignal bo"), ("🎉🎉 ", "thesignal box")],
)
def test_label_studio_text_without_its_line_breaks_takes_the_offsets(tmp_path, before, text):
    start = len(before.encode("utf-16-le")) // 2 + 3
    result = [{"value": {"start": start, "end": start + 14, "text": text}}]
    data = {"text": f"{before}In the\nsignal box now.", "question": "Where?"}
    [example] = loaded(tmp_path, json.dumps({"data": data, "annotations": [{"result": result}]}))
    assert example.answers == (Answer("the\nsignal box", len(before) + 3),)


def test_swapped_columns_are_noticed_and_can_be_named(tmp_path, caplog):
    with pytest.raises(UserError, match="the question and the passage look swapped"):
        load(SHEETS / "columns.csv")
    named = ReadSettings(columns=("context=question", "question=context"), strict=True)
    assert [e.golds for e in load(SHEETS / "columns.csv", named)] == [["Tuesdays"], ["25 kg"]]
    assert not caplog.text
    loaded(tmp_path, f"context,question\nWhen?,{PASSAGE}", labelled=False)
    assert "look swapped" in caplog.text


@pytest.mark.parametrize("texts", [("cut \ud83c", "What?"), ("A mill", "\udc00?")])
def test_an_example_refuses_half_a_character(texts):
    with pytest.raises(UserError, match=r"^id \\x1b: the \w+ holds '\\ud...', half of a char"):
        Example("\x1b", *texts)


@pytest.mark.parametrize(
    "marker", ["CANNOTANSWER", "answernotfound", "<no_answer>", "UNANSWERABLE"]
)
@pytest.mark.parametrize("in_passage", [True, False])
def test_an_unmistakable_marker_is_never_an_answer(tmp_path, caplog, marker, in_passage):
    row = ASKED | {"context": PASSAGE + f" {marker}" * in_passage}
    rows = [row | {"id": "a", "answers": [marker]}, row | {"id": "b", "answers": [marker, "noon"]}]
    assert [(e.id, e.golds) for e in loaded(tmp_path, rows)] == [("b", ["noon"])]
    assert f"no_answer={marker!r} (left out): a" in caplog.text
    assert "(took the others): b" in caplog.text
    assert not loaded(tmp_path, rows, labelled=False)[0].labelled
    assert loaded(tmp_path, rows, no_answer=marker)[0].unanswerable
    with pytest.raises(UserError, match=r"holds no labels: .*no_answer="):
        loaded(tmp_path, rows[:1])


def marked_rows(*others):
    return [["question", "answer", "Checked", "context", *others]] + [
        [question, "noon", mark, PASSAGE, *["1"] * len(others)]
        for question, mark in [("Right?", "x"), ("Wrong?", "no"), ("Unseen?", "")]
    ]


@pytest.mark.parametrize("save", [as_csv, lambda rows: saved(workbook(rows))], ids=["csv", "xlsx"])
@pytest.mark.parametrize(
    "kept", [["confidence"], ["confidence", "id", "domain"], ["page", "sentence"]]
)
def test_marks_count_in_what_is_left_of_our_sheet(tmp_path, caplog, save, kept):
    assert [e.question for e in loaded(tmp_path, save(marked_rows(*kept)))] == ["Right?"]
    assert "2 had no x" in caplog.text


def test_in_any_sheet_a_no_under_checked_is_no_label(tmp_path, caplog):
    sheet = as_csv(marked_rows())
    assert [e.question for e in loaded(tmp_path, sheet)] == ["Right?", "Unseen?"]
    assert "1 had a no under `checked`" in caplog.text
    assert "1 had an answer with nothing under `checked`" in caplog.text
    assert len(loaded(tmp_path, sheet, columns=("checked=Checked",))) == 1


def test_a_users_own_checked_column_is_still_passed_on(tmp_path):
    (path := tmp_path / "own.csv").write_text(
        "context,question,answer,checked\nA mill,What?,mill,Ana"
    )
    with load_to_disk(path, ReadSettings()) as [file]:
        assert file.examples[0].other_columns == (("checked", "Ana"),)
