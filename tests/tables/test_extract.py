"""Filling a table, learning from its rows, and keeping what has been read."""

import json
import random
import re
import stat
import subprocess
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pytest
from openpyxl import load_workbook

import metaqa
from metaqa import UserError
from metaqa.data.windows import Windower
from metaqa.files import cache_folder
from metaqa.tables.cells import Cell, Row
from metaqa.tables.evaluation import judge_table
from metaqa.tables.report import write_report
from tests.documents.files import at, write_pdf
from tests.tables import pile
from tests.tables.pile import FIELDS

TEXTS, LABELS, GOLD = pile.texts(range(32)), pile.rows(range(20)), pile.rows(range(20, 32))


@pytest.fixture(scope="module")
def table(reader):
    return metaqa.extract(TEXTS, FIELDS, LABELS, model=reader)


@pytest.fixture
def read(monkeypatch):
    """The texts that are tokenised for the reader from now on."""
    texts, cut = [], Windower.__call__

    def noting(windower, examples):
        texts.extend(example.context for example in examples if example.question == "when?")
        return cut(windower, examples)

    monkeypatch.setattr(Windower, "__call__", noting)
    return texts


def any_word(name):
    return random.Random(name).choice(TEXTS[name].split())


def shown(table):
    return {row.document: [cell.shown for cell in row.cells.values()] for row in table.rows}


def test_each_column_is_learned_from_the_filled_rows(reader, table):
    before = metaqa.score_table(GOLD, metaqa.extract(TEXTS, FIELDS, model=reader))
    after = metaqa.score_table(GOLD, table)
    assert before["all"]["f1"] < 55 and after["all"]["absent_filled"] == 0
    assert min(own["f1"] for own in after["fields"].values()) > 85
    values = [(r.document, v) for r in table.rows for c in r.cells.values() for v in c.values]
    assert values and all(TEXTS[name][v.start : v.end] == v.text for name, v in values)


def test_cross_validation_tells_a_learnable_column_from_noise(reader, table):
    noise = [{"document": name, "colour": any_word(name)} for name in TEXTS]
    found = metaqa.extract(TEXTS, {"colour": "which colour?"}, noise, model=reader)
    assert (table.scores["due"]["trusted"], found.scores["colour"]["trusted"]) == ("yes", "no")


def test_a_persons_cells_are_kept_and_never_scored(table):
    assert shown(table)["d03.txt"] == list(LABELS[3].values())[1:]
    assert table.to_pandas().iloc[3].tolist()[1:] == [
        None,
        LABELS[3]["owner"].split("; "),
        "2014-05-16",
    ]
    assert metaqa.score_table(LABELS + GOLD, table)["labels_left_out"] == 60


def test_a_value_that_is_nowhere_is_named_and_is_not_taken_for_absent(reader, table, caplog):
    more = [{"document": f"d{n}.txt", "colour": "purple", "due": "soon"} for n in range(20, 26)]
    found = metaqa.extract(TEXTS, FIELDS, LABELS + more, model=reader)
    assert "d20.txt ('purple')" in caplog.text and "d20.txt ('soon')" in caplog.text
    assert shown(found)["d20.txt"][::2] == ["purple", "soon"]
    assert found.to_pandas()[26:].equals(table.to_pandas()[26:])


def test_only_a_changed_file_is_read_again(tiny_model, tmp_path, read):
    folder = pile.write(tmp_path / "docs", range(40, 44))
    first = metaqa.extract(folder, FIELDS, model=tiny_model)
    read.clear()
    (folder / "d41.txt").write_text("Tower said red on 1 May 2020")
    second = metaqa.extract(folder, FIELDS, model=tiny_model)
    assert set(read) == {"Tower said red on 1 May 2020"} and first.rows[0] == second.rows[0]
    assert stat.S_IMODE((cache_folder() / "documents").stat().st_mode) == 0o700


def test_nothing_is_kept_if_that_is_asked(reader, tmp_path, monkeypatch):
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path))
    write_pdf(pdf := tmp_path / "a.pdf", at(72, 700, "Tower said red"))
    assert metaqa.extract(pdf, FIELDS, model=reader, keep=False).rows[0].cells
    assert list(tmp_path.iterdir()) == [pdf]


def test_a_rerun_after_corrections_does_not_load_torch(tiny_model, tmp_path):
    folder, fields = pile.write(tmp_path / "docs", range(8)), {"colour": "which colour?"}
    metaqa.extract(folder, fields, model=tiny_model)
    call = f"metaqa.extract({str(folder)!r}, {fields}, {LABELS[:4]}, model={str(tiny_model)!r})"
    code = f"import sys, metaqa; print({call}.scores['colour']['cells'], 'torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["4", "False"]


def long_document(number):
    """The date lies deep inside, near words that the question lacks, and every chunk has a lure."""
    chunks = [f"People said when {'many would ' * 90}on {n + 1} June 1999." for n in range(14)]
    chunks[5 + number % 7] = f"The garden tower {'water time ' * 90}is {13 + number} May 2014."
    return "\n\n".join(chunks)


def test_labels_teach_where_to_look_in_a_long_document(reader):
    texts, due = {str(n): long_document(n) for n in range(8)}, {"due": FIELDS["due"]}
    gold = {str(n): {"due": f"{13 + n} May 2014"} for n in range(8)}
    counts = []
    for labels in (None, dict(list(gold.items())[:5])):
        table = metaqa.extract(texts, due, labels, model=reader, stretches=3)
        counts.append(metaqa.score_table(gold, table, documents=texts)["all"])
        assert table.rows[-1].cells["due"].read[0][0] == 0
    assert (counts[0]["never_read"], counts[1]["never_read"], counts[1]["found"]) == (8, 0, 3)


def test_a_date_with_two_readings_is_asked_about_unless_something_settles_it(reader, caplog):
    labels = {f"{n}": {"due": f"{13 + n} May 2014"} for n in range(6)}
    texts = {name: f"due {cells['due']}" for name, cells in labels.items()}
    texts |= {"open": "due 5/8/14", "shown": "due 5/8/14"}

    def cell(**more):
        fields = {"due": FIELDS["due"] | more}
        return metaqa.extract(texts, fields, labels, model=reader).rows[6].cells["due"]

    assert (cell().status, cell().shown) == ("unsure", "2014-05-08 or 2014-08-05")
    assert "does the day or the month come first?" in caplog.text
    assert cell(day_first=True).shown == "2014-08-05"


def shade(text):
    return text.upper() if text.lower() in ("red", "green", "blue") else None


def test_a_saved_table_fills_the_next_pile_and_imports_its_types_only_on_trust(reader, tmp_path):
    fields, folder = FIELDS | {"colour": {"question": "which?", "type": shade}}, tmp_path / "saved"
    first = metaqa.extract(TEXTS, fields, LABELS, model=reader, save=folder)
    others = pile.texts(range(20, 32))
    with pytest.raises(UserError, match="trust_code"):
        metaqa.extract(others, model=folder)
    again = metaqa.extract(others, model=folder, trust_code=True, precision="fp32")
    assert again.rows == first.rows[20:] and again.rows[0].cells["colour"].shown.isupper()
    # Two more rows add to what it knows.
    more = metaqa.extract(others, None, GOLD[:2], model=folder, trust_code=True, precision="fp32")
    assert metaqa.score_table(GOLD, more)["all"]["f1"] > 85


def test_a_workbook_keeps_corrections_notes_and_unread_files_through_a_rerun(reader, tmp_path):
    folder = pile.write(tmp_path / "docs", range(6))
    write_pdf(folder / "=two.pdf", at(72, 700, "people said"), at(72, 700, "due 20 May 2014"))
    (folder / "scan.png").write_bytes(b"\x89PNG")
    metaqa.extract(folder, FIELDS, model=reader).save(first := tmp_path / "first.xlsx")
    book = load_workbook(first)
    sheet = book["table"]
    assert (sheet["A2"].value, sheet["A2"].data_type) == ("=two.pdf", "s")
    sheet["D2"], sheet["E3"], sheet["L1"], sheet["L4"] = "20/5/14", "x", "note", "ask the mill"
    book.save(first)
    table = metaqa.extract(folder, FIELDS, first, model=reader)
    theirs = [
        (r.document, n) for r in table.rows for n, c in r.cells.items() if c.status == "yours"
    ]
    assert theirs == [("=two.pdf", "due"), *(("d00.txt", name) for name in FIELDS)]
    with pytest.raises(UserError, match="may hold someone's work"):
        table.save(first)
    for name in ("second.xlsx", "second.csv"):
        table.save(tmp_path / name)
        again = metaqa.extract(folder, FIELDS, tmp_path / name, model=reader)
        assert again.rows == table.rows
    assert table.rows[2].own_columns == {"note": "ask the mill"} and table.rows[-1].not_read
    book = load_workbook(tmp_path / "second.xlsx")
    assert (book["table"]["D2"].value, book["table"]["D2"].comment.text[:7]) == (
        datetime(2014, 5, 20),
        "Page 2:",
    )
    line = book["table"]["G3"].hyperlink.location.partition("!")[2]
    assert book["evidence"][line].value == "d00.txt"


def test_the_report_names_the_page_of_a_wrong_value_and_of_the_right_one(reader, tmp_path):
    pages = at(72, 700, "due 3 June 1999 people"), at(72, 700, "said"), at(72, 700, "20 May 2014")
    folder = pile.write(tmp_path / "docs", range(8))
    write_pdf(folder / "a.pdf", *pages)
    metaqa.extract(folder, FIELDS, LABELS[:8], model=reader).save(out := tmp_path / "t.xlsx")
    gold = {"a.pdf": {"due": "3 June 1999"}}
    write_report(tmp_path / "r.html", "", *judge_table(gold, out, FIELDS, folder, "utf-8"))
    page = (tmp_path / "r.html").read_text("utf-8")
    assert re.findall(r"<b>(.*)</b>\s+<small>Page (\d)", page) == [
        ("2014-05-20", "3"),
        ("1999-06-03", "1"),
    ]


def test_unsure_cells_are_coloured_and_their_rows_come_next(table, tmp_path):
    cells = {"a": Cell("absent"), "b": Cell("unsure", confidence=0.4)}
    rows = [Row(name, {"colour": cell}) for name, cell in cells.items()]
    replace(table, rows=rows).save(tmp_path / "t.xlsx")
    absent, unsure = load_workbook(tmp_path / "t.xlsx")["table"]["B2:F3"]
    assert (absent[0].value, absent[0].fill.fill_type) == ("-", None)
    assert (unsure[0].value, unsure[0].fill.fgColor.rgb[2:], unsure[-1].value) == (
        None,
        "FFE699",
        1,
    )


def test_every_format_scores_alike_and_the_report_keeps_text_as_text(table, metaqa):
    Path("f.toml").write_text(
        'colour = "which colour?"\n[owner]\nquestion = "who?"\ntype = "name"\nseveral = true\n'
    )
    Path("gold.csv").write_text("document,colour,owner\nd20,<b>pink,Mill\nd21,-,Tower\nd01,-,-\n")
    found = []
    for name in ("t.xlsx", "t.csv", "t.jsonl"):
        table.save(name)
        flags = "--gold", "gold.csv", "--predictions", name, "--fields", "f.toml", "--json"
        found.append(json.loads(metaqa("evaluate", *flags, "--report", "r.html").out))
    assert found[0] == found[1] == found[2]
    assert (found[0]["fields"]["colour"]["wrong"], found[0]["labels_left_out"]) == (1, 2)
    assert "d20.txt" in (page := Path("r.html").read_text("utf-8")) and "&lt;b&gt;pink" in page


def test_a_labelled_files_warning_comes_once(reader, tmp_path, caplog):
    (tmp_path / "a.html").write_text('<p>red</p><iframe src="more.html"></iframe>')
    metaqa.extract(tmp_path, {"colour": "which?"}, {"a.html": {"colour": "red"}}, model=reader)
    assert caplog.text.count("frames and embedded files are not read") == 1
