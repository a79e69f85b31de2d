"""The manual's commands run, and its links lead somewhere."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import load_workbook

import metaqa
from metaqa import Reader
from metaqa.settings.layers import preset_names
from runners import cli

ROOT = Path(__file__).parents[1]
INDEX = ROOT / "docs/README.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in PAGES if not page.is_relative_to(ROOT / "docs/example")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `metaqa` command on the page."""
    lines = "".join(blocks(page, "bash")).splitlines()
    found = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("metaqa ")]
    assert found, f"{page} shows no command"
    return found


@pytest.fixture
def checkout(tiny_hub, monkeypatch):
    shutil.copytree(ROOT / "docs/example", "docs/example")
    monkeypatch.setattr("metaqa.runs.plots.plot_run", lambda *_: None)


def test_the_spreadsheet_page_runs_from_top_to_bottom(checkout, capsys):
    page = "docs/tutorials/your-own-files.md"
    for argv in commands(page):
        assert cli.main(argv) == 0, argv
    rows = list(load_workbook("runs/answers.xlsx").active.values)
    assert [bool(row[2]) for row in rows[1:]] == [True] * 4

    capsys.readouterr()
    exec(blocks(page, "python")[0], {})
    answer = capsys.readouterr().out.splitlines()[-1]
    assert answer and answer in "The buns are iced."


def test_the_documents_page_runs_from_top_to_bottom(checkout, capsys):
    for argv in commands("docs/tutorials/documents.md"):
        assert cli.main(argv) == 0, argv
    assert Path("runs/errors.html").read_text("utf-8").count("<article") == 18
    names = {}
    exec(blocks("docs/tutorials/documents.md", "python")[0], names)
    texts = names["documents"].texts
    _, *rows = load_workbook("runs/table.xlsx").active.values
    assert len(rows) == 6 and {row[0] for row in rows} == set(texts)
    # After the document's name, each answer is followed by its confidence.
    answers = [(row[0], answer) for row in rows for answer in row[1::2] if answer]
    assert answers
    assert [answer for document, answer in answers if answer not in texts[document]] == []
    assert len(metaqa.load_examples("docs/example/checked.csv", strict=True)) == 24


def test_the_tasks_page_runs_from_top_to_bottom(checkout):
    Path("alike.toml").write_text(blocks("docs/how-to/tasks.md", "toml")[0])
    for argv in commands("docs/how-to/tasks.md"):
        assert cli.main(argv) == 0, argv
    first, second = (Reader.load(f"runs/{run}").models[0].settings for run in ("first", "second"))
    assert first.step_sizes and first.step_sizes == second.step_sizes


def test_the_tables_page_runs_from_a_wheel_outside_the_checkout(checkout, site):
    page = "docs/tutorials/tables.md"
    code = f"""
import metaqa
from runners import cli
assert metaqa.__file__.startswith({str(site)!r}) and cli.__file__.startswith({str(site)!r})
for argv in {[argv for argv in commands(page) if argv[0] != "review"]}:
    assert cli.main(argv) == 0, argv
{blocks(page, "python")[0]}"""
    environment = os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    lines = [json.loads(line) for line in Path("runs/next.jsonl").read_bytes().splitlines()]
    [found] = lines[1]["fields"]["ends"]
    assert len(lines) == 6 and (found["value"], found["text"]) == ("2027-02-28", "28 February 2027")


def test_the_fields_page_runs_from_top_to_bottom(checkout):
    shutil.copytree(ROOT / "tasks/sample", "tasks/sample")
    for argv in commands("docs/how-to/fields.md"):
        assert cli.main(argv) == 0, argv
    assert Reader.load("runs/prior").models[0].heads.prior
    names = {}
    exec(blocks("docs/how-to/fields.md", "python")[0], names)
    assert all(answer.by_head for answer in names["reader"].answer_all(names["query"]))


def test_the_reranker_page_runs_from_top_to_bottom(checkout):
    shutil.copytree(ROOT / "tasks/sample", "tasks/sample")
    for argv in commands("docs/how-to/reranker.md"):
        assert cli.main(argv) == 0, argv
    assert Reader.load("runs/reranker").models[0].heads.reranker


@pytest.mark.parametrize("page", ["README.md", "docs/reference/api.md"])
def test_the_python_examples_run(checkout, page):
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert names["best"].text and names["best"].text in "The miller keeps bees."


def test_the_api_page_and_the_docstrings_name_every_argument():
    page = (ROOT / "docs/reference/api.md").read_text("utf-8")
    calls = [metaqa.finetune, metaqa.meta_train, metaqa.multitask, metaqa.load_examples]
    calls += [metaqa.load_tasks, metaqa.draw_episode, metaqa.episodes]
    calls += [metaqa.extract, metaqa.score_table]
    calls += [
        getattr(Reader, name)
        for name in ("load", "answer", "answer_all", "evaluate", "save", "ask", "export", "adapt")
    ]
    for call in calls:
        arguments = [name for name in inspect.signature(call).parameters if name != "self"]
        written = re.search(rf"`(?:Reader\.)?{call.__name__}\((.*?)\)`", page)[1]
        assert re.findall(r"(?<![=\w])\w+", written) == arguments
        assert [name for name in arguments if f"{name}: " not in call.__doc__] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, heading in links(page):
        target = page.parent / path if path else page
        if not target.exists() or (heading and heading not in anchors(target)):
            broken.append(f"{path}#{heading}")
    assert not broken


def test_the_index_links_to_every_page():
    linked = {(INDEX.parent / path).resolve() for path, _ in links(INDEX)}
    assert linked == {page.resolve() for page in PAGES if page.name != "README.md"}


def links(page):
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_preset_is_listed():
    text = (ROOT / "docs/reference/presets.md").read_text("utf-8")
    assert "smoke" in preset_names()
    assert [name for name in preset_names() if f"| `{name}` |" not in text] == []
