"""From answers to a corrected sheet and back into training."""

import csv
import datetime
import json
from pathlib import Path

import pytest
from openpyxl import Workbook, load_workbook

from metaqa import UserError, load_examples
from metaqa.data.picking import spread_over_passages
from metaqa.examples import Example, Prediction
from metaqa.inference.pipeline import Pipeline

PASSAGE = "=red mill, blue tower, red mill, green tower"


@pytest.fixture(autouse=True)
def last_red_mill(monkeypatch):
    """Readers answer with the passage's last "red mill", less surely the longer the question."""

    def answers(_pipeline, examples, *_):
        places = [(e.context.rfind("red mill"), 1 / len(e.question)) for e in examples]
        return [Prediction("red mill", at, at + 8, confidence) for at, confidence in places]

    monkeypatch.setattr(Pipeline, "stream", lambda *arguments: iter(answers(*arguments)))


@pytest.fixture
def run(metaqa, tiny_model):
    with Path("in.csv").open("w", newline="") as file:
        rows = [[PASSAGE, "what" + "?" * n, f"00{n}", "-1", "mine"] for n in range(1, 7)]
        csv.writer(file).writerows([["Context", "Question", "Ref", "text", "Confidence"], *rows])
    return lambda command, *flags, **more: metaqa(command, "--model", tiny_model, *flags, **more)


def table(path, sheet=-1):
    if path.endswith(".csv"):
        with Path(path).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    names, *rows = load_workbook(path).worksheets[sheet].values
    return [dict(zip(names, row, strict=True)) for row in rows]


def save(path, rows):
    cells = [list(rows[0]), *(list(row.values()) for row in rows)]
    if path.endswith(".csv"):
        with Path(path).open("w", newline="") as file:
            return csv.writer(file, delimiter=";").writerows(cells)
    sheet = (book := Workbook()).active
    for row in cells:
        sheet.append(row)
        for cell in sheet[sheet.max_row]:
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(path)


def golds(path):
    return {e.question: [(a.text, a.start) for a in e.answers] for e in load_examples(path)}


@pytest.mark.parametrize(
    ("command", "out"), [("predict", "a.xlsx"), ("suggest", "a.xlsx"), ("suggest", "a.csv")]
)
def test_only_checked_and_corrected_rows_are_labels(run, command, out, caplog):
    run(command, "--input", "in.csv", "--out", out)
    with pytest.raises(UserError, match="nobody has checked"):
        load_examples(out)
    run(command, "--input", "in.csv", "--out", out)  # nothing is lost yet
    rows = sorted(table(out), key=lambda row: row["question"])
    rows[0]["checked (x)"] = " X"
    rows[1]["answer"] = "tower"
    rows[2] |= {"answer": "", "checked (x)": "yes"}
    rows[3]["answer"] = ""
    rows[5]["answer"] = "red\xa0mill "
    rows[4] |= {"answer": "blue", "checked (x)": "no"}
    save(out, rows)
    assert golds(out) == {
        "what?": [("red mill", 23)],
        "what??": [("tower", 16)],
        "what???": [],
        "what?????": [("blue", 11)],
    }
    assert "1 had a model's answer that nobody has checked" in caplog.text
    assert "1 had a cleared answer" in caplog.text
    assert load_examples(out)[0].context == PASSAGE

    assert "it was edited" in run(command, "--input", "in.csv", "--out", out, status=2).err
    run("suggest", "--input", out, "--out", "next.xlsx")
    assert sorted(len(row["question"]) for row in table("next.xlsx")) == [8, 10]
    assert list(table("next.xlsx")[0]) == list(rows[0])


@pytest.mark.parametrize("kept", ["checked (x)", "metaqa_answer", "metaqa_start"])
def test_any_one_of_our_columns_keeps_suggestions_from_training(run, kept):
    run("predict", "--input", "in.csv", "--out", "a.xlsx")
    wanted = ("context", "question", "answer", kept)
    save("b.xlsx", [{name: row[name] for name in wanted} for row in table("a.xlsx")])
    with pytest.raises(UserError, match=r"holds no labels: 6 had .* the column `.*` is missing"):
        load_examples("b.xlsx")


def test_an_unclear_mark_is_refused_by_row(run):
    run("suggest", "--input", "in.csv", "--out", "a.csv")
    save("a.csv", [row | {"checked (x)": "maybe"} for row in table("a.csv")])
    with pytest.raises(UserError, match=r"line 2: `checked \(x\)` is 'maybe'"):
        load_examples("a.csv")


def test_other_columns_and_the_passage_are_kept_as_text(run):
    for out in ("a.xlsx", "a.jsonl"):
        run("predict", "--input", "in.csv", "--out", out)
    row, line = table("a.xlsx")[0], json.loads(Path("a.jsonl").read_text().splitlines()[0])
    assert list(row)[:4] == ["id", "question", "answer", "confidence"]
    assert [row[name] for name in ("Ref", "text (yours)", "Confidence (yours)")] == [
        *line["columns"].values()
    ]
    assert line["columns"] == {"Ref": "001", "text": "-1", "Confidence": "mine"}
    assert row["context"] == line["context"] == PASSAGE
    assert not any(c.data_type == "f" for r in load_workbook("a.xlsx").active.rows for c in r)
    run("suggest", "--input", "in.csv", "--out", "a.csv")
    assert table("a.csv")[0]["context"] == f"'{PASSAGE}"


def test_dates_unnamed_columns_and_given_answers_are_kept(run):
    sheet = (book := Workbook()).active
    sheet.append(["context", "question", "answer", "signed", None, "signed"])
    sheet.append(["a red mill", "what?", "mill", datetime.date(2020, 1, 31), "odd", 7])
    book.save("in.xlsx")
    run("predict", "--input", "in.xlsx", "--out", "a.xlsx")
    expected = {"answer (yours)": "mill", "signed": "2020-01-31", "column 5": "odd"}
    assert (expected | {"signed column 6": "7"}).items() <= table("a.xlsx")[0].items()


def test_a_passage_too_long_for_a_cell_is_cut_around_its_answer(run):
    row = {
        "context": "a red mill. " + "so " * 20_000 + "red mill. " + "so " * 9000,
        "question": "?",
    }
    Path("long.jsonl").write_text(json.dumps(row))
    said = run("predict", "--input", "long.jsonl", "--out", "a.xlsx").err
    assert "cut to the part around the answer" in said
    save("a.xlsx", [table("a.xlsx")[0] | {"checked (x)": "x"}])
    [example] = load_examples("a.xlsx", strict=True)
    assert example.context[example.answers[0].start - 3 :].startswith("so red mill. so")


def test_label_studio_tasks_hold_predictions_that_are_not_labels(run):
    run("suggest", "--input", "in.csv", "--out", "a.json", "--pick", "unsure", "--n", 2)
    tasks = json.loads(Path("a.json").read_text())
    assert [task["data"]["Ref"] for task in tasks] == ["006", "005"]
    with pytest.raises(UserError, match="holds no answers"):
        load_examples("a.json")
    tasks[0]["annotations"] = tasks[0]["predictions"]
    Path("a.json").write_text(json.dumps(tasks))
    assert golds("a.json") == {"what??????": [("red mill", 23)]}


def test_picks_reach_every_passage_before_any_repeats():
    pool = [Example(str(n), f"passage {max(n, 50)}", "?") for n in range(55)]
    assert len({pool[index].context for index in spread_over_passages(pool, 5, 0)}) == 5
    assert len({*spread_over_passages(pool, 9, 0)}) == 9 and spread_over_passages(
        pool, 9, 0
    ) != spread_over_passages(pool, 9, 1)


@pytest.fixture
def ask(run):
    Path("docs/old").mkdir(parents=True)
    Path("docs/one.md").write_text("Filler comes first. " * 90 + "The red mill stands here.")
    Path("docs/old/two.txt").write_text("A red mill stood there.")
    Path("q.csv").write_text("Question,Owner\nWhich mill stands?,sales\nWhich mill stood?,law\n")
    return lambda *flags, **more: run(
        "ask", "--documents", "docs", "--stretches", 1, *flags, **more
    )


def test_ask_prints_and_writes_answers_that_can_be_trained_on(ask):
    printed = ask("--question", "Which mill stood?")
    assert "red mill  (old/two.txt;" in printed.out and "not calibrated" in printed.err
    ask("--questions", "q.csv", "--out", "a.jsonl")
    row = json.loads(Path("a.jsonl").read_text().splitlines()[0])
    assert Path("docs", row["document"]).read_text()[row["start"] : row["end"]] == row["text"]
    assert (row["document"], row["columns"]) == ("one.md", {"Owner": "sales"})
    ask("--questions", "q.csv", "--out", "a.xlsx")
    assert [row["Owner"] for row in table("a.xlsx")] == ["sales", "law"]
    save("a.xlsx", [row | {"checked (x)": "x"} for row in table("a.xlsx")])
    assert [e.answers[0].text for e in load_examples("a.xlsx", strict=True)] == ["red mill"] * 2


@pytest.mark.parametrize("out", ["a.csv", "a.xlsx"])
def test_each_writes_a_row_for_each_document(ask, out):
    Path("q.txt").write_bytes(b"\xef\xbb\xbfWhich mill, then?\r\n\r\nWhat is red?\r\n")
    ask("--questions", "q.txt", "--each", "--out", out)
    names = ("document", "Which mill, then?", "What is red?")
    assert [[row[name] for name in names] for row in table(out, 0)] == [
        [document, "red mill", "red mill"] for document in ("old/two.txt", "one.md")
    ]
    if out == "a.xlsx":
        assert len(load_examples(out, labelled=False)) == 4


def test_mistakes_with_documents_name_the_cure(ask, run):
    assert "--question TEXT or" in ask(status=2).err
    assert "inside the input" in ask("--question", "?", "--out", "docs/a.csv", status=2).err
    for given in ("docs", "docs/old/two.txt"):
        assert "metaqa ask" in run("predict", "--input", given, "--out", "a.json", status=2).err
