"""The review page's server: what it saves, what it refuses, and what it does not wait for."""

import shutil
import threading
import time

import pytest
import tomli_w
from openpyxl import load_workbook

from metaqa import Reader, extract
from metaqa.review.server import application
from metaqa.review.session import Review
from metaqa.tables.fields import load_fields
from metaqa.tables.sheets.reading import read_sheet
from tests.tables import pile

ADDRESS = "http://127.0.0.1:8123"


class Page:
    """Does what the page does. Its learner runs only once a test starts it."""

    def __init__(self, home, reader, sheet):
        self.home, self.sheet = home, home / sheet
        options = {"model": reader, "keep": True, "encoding": "utf-8"}
        self.review = Review(home / "pile", home / "fields.toml", self.sheet, options)
        self.client = application(self.review, "token").test_client()

    def call(self, path, body=None, status=200, **more):
        how = {"method": "GET"} if body is None else {"method": "POST", "json": body}
        response = self.client.open(f"/token/{path}", base_url=ADDRESS, **how | more)
        assert response.status_code == status, response.text
        return response.json

    def set(self, number, status=200, seen=None, **cells):
        values = {k: [v] if isinstance(v, dict) else [{"text": v}] for k, v in cells.items()}
        return self.call(f"rows/{number}", {"cells": values, "seen": seen or {}}, status)

    def labels(self):
        rows = read_sheet(self.sheet, load_fields(self.home / "fields.toml"))
        return {row.document: row.labels for row in rows if row.labels}

    def wait_until_filled(self):
        deadline = time.monotonic() + 60
        while (state := self.call("state"))["learning"] or state["fresh"] < state["documents"]:
            assert not state["error"] and time.monotonic() < deadline
            time.sleep(0.02)


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, device="cpu")


@pytest.fixture
def home(tmp_path):
    pile.write(tmp_path / "pile", range(10))
    (tmp_path / "fields.toml").write_text(
        tomli_w.dumps(pile.FIELDS | {"colour": {"question": "which colour?"}})
    )
    return tmp_path


@pytest.fixture(params=["labels.xlsx", "labels.csv"])
def page(home, reader, request):
    return Page(home, reader, request.param)


def test_a_correction_is_in_the_sheet_and_outlasts_the_server(page, reader):
    assert page.labels() == {}
    page.set(1, colour="", owner="Mill; River")
    page.set(2, due="2014-05-15")
    saved = {"d01.txt": {"colour": "-", "owner": "Mill; River"}, "d02.txt": {"due": "2014-05-15"}}
    assert page.labels() == saved
    again = Page(page.home, reader, page.sheet.name)
    assert again.call("rows/1")["cells"]["owner"]["shown"] == "Mill; River"
    again.set(1, due="")
    assert again.call("state")["checked"] == 1 and not [*page.home.glob("*before*")]
    again.call("undo", {})
    assert page.labels() == saved


def test_a_second_tab_cannot_overwrite_what_it_has_not_seen(page):
    page.set(1, colour="red")
    page.set(1, status=409, colour="blue", owner="Mill")
    page.set(2, colour="green")
    assert page.labels() == {"d01.txt": {"colour": "red"}, "d02.txt": {"colour": "green"}}


def test_an_edit_of_the_sheet_meanwhile_loses_nothing_of_either_side(home, reader):
    page = Page(home, reader, "labels.xlsx")
    page.set(1, colour="red")
    book = load_workbook(page.sheet)  # a spreadsheet program opens it
    page.set(1, colour="blue", seen={"colour": "red"})
    page.set(2, colour="green")
    book["table"]["C2"] = "Bridge"
    book["table"].append(["d05.txt", "black"])
    book.save(page.sheet)
    assert "put back" in page.call("state")["notices"][-1]
    assert page.labels() == {
        "d01.txt": {"colour": "blue", "owner": "Bridge"},
        "d05.txt": {"colour": "black"},
        "d02.txt": {"colour": "green"},
    }


def test_a_users_own_sheet_keeps_its_rows_and_columns_and_has_a_copy(home, reader):
    (home / "mine.csv").write_text(text := "file;colour;note\nd03;red;ask\ngone;blue;\n")
    (page := Page(home, reader, "mine.csv")).set(0, colour="green")
    assert page.labels() == {
        "d03.txt": {"colour": "red"},
        "gone": {"colour": "blue"},
        "d00.txt": {"colour": "green"},
    }
    assert "ask" in page.sheet.read_text() and (home / "mine-before.csv").read_text() == text


def test_a_sheet_that_cannot_be_read_is_not_written_over(page):
    page.set(1, colour="red")
    shutil.copy(page.sheet, page.home / "good")
    page.sheet.write_text("nonsense,here\n1,2")
    page.set(2, status=400, colour="blue")
    assert page.call("state")["error"] and page.sheet.read_text() == "nonsense,here\n1,2"
    shutil.copy(page.home / "good", page.sheet)
    assert not page.call("state")["error"]


def test_a_value_that_would_stop_extract_is_not_saved(page):
    assert "2014-05-08 or 2014-08-05" in page.set(1, status=400, due="5/8/14")["error"]
    assert page.labels() == {}


def test_a_picked_span_teaches_that_very_place(page, reader):
    text = pile.document(0)[0]
    start = text.rindex("people")
    page.set(0, colour={"text": "people", "place": [start, start + 6]})
    table = extract(page.home / "pile", page.home / "fields.toml", page.sheet, model=reader)
    assert text.count("people") > 3 and table.rows[0].cells["colour"].values[0].start == start
    table.save(later := page.home / "later.xlsx")
    assert read_sheet(later, table.fields)[0].picked == {"colour": ((start, start + 6),)}


def test_fields_change_and_their_labels_follow(page):
    page.set(1, colour="red", owner="Mill")
    colour, owner, due = page.call("state")["fields"]
    page.call("fields", [colour | {"name": "hue"}, due])
    page.set(2, hue="blue")
    page.call("fields", [colour | {"name": "hue"}, owner, due])
    assert page.labels() == {"d01.txt": {"hue": "red", "owner": "Mill"}, "d02.txt": {"hue": "blue"}}
    assert "of your own" in page.call("fields", [due | {"type": "os:system"}], 400)["error"]
    page.call("fields", [due, due], 400)


def test_requests_from_elsewhere_are_refused(home, reader):
    page, change = Page(home, reader, "labels.csv"), {"cells": {"colour": []}, "seen": {}}
    page.call("state", status=403, headers={"Host": "elsewhere.example:8123"})
    for origin in ("http://elsewhere.example", "http://127.0.0.1:9", "null"):
        page.call("rows/0", change, 403, headers={"Origin": origin})
    page.call("rows/0", status=415, method="POST", data="{}")
    for path in ("/", "/wrong/state", "/wrong/static/review.js"):
        assert page.client.get(path, base_url=ADDRESS).status_code == 403
    for path in ("documents/10", "documents/0/pages/1", "static/../server.py", "table.py"):
        page.call(path, status=404)
    assert page.labels() == {}


def test_the_page_does_not_wait_for_learning(home, reader, monkeypatch):
    page, go_on = Page(home, reader, "labels.csv"), threading.Event()
    page.review.learner.start()
    try:
        page.wait_until_filled()
        monkeypatch.setattr("metaqa.tables.extractor.TableExtractor.fit", lambda *_: go_on.wait())
        for _ in range(3):
            number = page.call("next", [])["number"]
            assert len(page.call(f"rows/{number}")["cells"]) == 3
            page.set(number, **pile.document(number)[1])
        assert page.call("state")["learning"] and len(page.labels()) == 3
        go_on.set()
        page.wait_until_filled()
    finally:
        go_on.set()
        page.review.learner.close()
