"""The review page in a browser, served from a wheel outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from metaqa import Reader
from tests.tables import pile

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
MARKUP = "<img src=x onerror=window.ran=1>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def export(tiny_model, tmp_path_factory):
    Reader.load(tiny_model).export(folder := tmp_path_factory.mktemp("review") / "export")
    return folder


@pytest.fixture
def start(site, export, tmp_path, monkeypatch):
    """Starts a command of the wheel's in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*argv):
        command = [sys.executable, "-m", "metaqa", *map(str, argv)]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    return run


@contextmanager
def reviewing(start, export):
    """The page and its server, which is killed at the end."""
    files = ["--documents", "pile", "--fields", "fields.toml", "--labels", "labels.xlsx"]
    with (
        start("review", *files, "--model", export, "--no-browser") as server,
        sync_playwright() as playwright,
    ):
        try:
            address = next(line for line in server.stdout if line.startswith("http")).strip()
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"),
                args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            )
            page, problems = browser.new_page(viewport={"width": 1280, "height": 720}), []
            page.on("pageerror", problems.append)
            page.on(
                "request",
                lambda own: address in own.url or "blob:" in own.url or problems.append(own.url),
            )
            page.goto(address)
            yield page, server
            assert not problems and not page.evaluate("window.ran")
        finally:
            server.kill()


def test_from_an_unlabelled_folder_to_a_saved_model_by_keys_alone(start, export):
    pile.write(Path("pile"), range(17))
    with reviewing(start, export) as (page, _):
        keys, value = page.keyboard, page.locator("#cells .value")
        expect(page.get_by_label("Name")).to_be_focused()
        keys.type("colour")
        keys.press("Tab")
        keys.type("which colour?\n")
        for count in range(1, 17):
            expect(page.get_by_role("button", name="Accept")).to_be_enabled()
            name = page.locator("#name").inner_text()
            if value.inner_text() != (right := pile.document(int(name[1:3]))[1]["colour"]).replace(
                "-", "absent"
            ):
                keys.type("x" if right == "-" else f"e{right}\n")
                expect(page.locator("#cells .badge")).to_have_text("yours")
            keys.press("Enter")
            expect(page.locator("#name")).not_to_have_text(name)
            expect(page.locator("#progress")).to_contain_text(f"{count} of 17")
        keys.press("t")
        expect(page.locator("#table th").last).to_contain_text("of 16 right")
        with page.expect_download() as download:
            page.get_by_role("button", name="CSV").press("Enter")
        assert len(Path(download.value.path()).read_text().splitlines()) == 18
        page.get_by_label("Folder for the model").press("Enter")
        expect(page.locator("#saved")).to_have_text("Saved the model")
    pile.write(Path("new"), range(20, 28))
    assert (
        start("extract", "--model", "columns", "--documents", "new", "--out", "t.jsonl").wait() == 0
    )
    rows = [
        json.loads(line)["fields"]["colour"] for line in Path("t.jsonl").read_text().splitlines()
    ]
    assert [own[0]["value"] if own else "-" for own in rows] == [
        r["colour"] for r in pile.rows(range(20, 28))
    ]


def test_correcting_a_cell_in_each_way(start, export):
    Path("pile").mkdir()
    Path("pile", f"{MARKUP}.txt").write_text(f"😀 {MARKUP} paid $5 and $70, or twelve pounds.")
    Path("fields.toml").write_text('[paid]\nquestion = "How much?"\ntype = "money"')
    with reviewing(start, export) as (page, server):
        keys, value, badge = (
            page.keyboard,
            page.locator("#cells .value"),
            page.locator("#cells .badge"),
        )
        expect(page.get_by_role("button", name="Accept")).to_be_enabled()
        expect(page.locator("#document")).to_contain_text(MARKUP)
        expect(page.locator("#name")).to_contain_text(MARKUP)
        runner_up = page.locator(".options button").first.inner_text().removeprefix("a ")
        keys.press("a")
        expect(value).to_have_text(runner_up)
        keys.press("x")
        expect(value).to_have_text("absent")
        keys.press("u")
        expect(value).to_have_text(runner_up)
        keys.press("u")
        expect(badge).not_to_have_text("yours")
        page.evaluate("""() => {
            const body = document.querySelector(".text");
            body.textContent = body.textContent;
            const at = body.textContent.indexOf(" $70,");
            getSelection().setBaseAndExtent(body.firstChild, at, body.firstChild, at + 5);
        }""")
        page.dispatch_event("#document", "mouseup")
        expect(page.locator("mark.active")).to_have_text("$70")
        page.reload()
        expect(value).to_have_text("$70")
        server.kill()
        keys.press("x")
        expect(page.locator("#problem")).to_contain_text("Not saved")


def test_an_empty_folder_says_so(start, export):
    Path("pile").mkdir()
    with reviewing(start, export) as (page, _):
        expect(page.locator("#empty")).to_contain_text("pile holds no document")
