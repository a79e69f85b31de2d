"""The manual's commands run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from openpyxl import load_workbook

from metaqa.runs import fit
from metaqa.settings.layers import preset_names
from runners import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_the_spreadsheet_page_runs_from_top_to_bottom(tiny_model, tmp_path, monkeypatch, capsys):
    """With the tiny model in place of each hub model."""
    page = "docs/your-own-files.md"
    shutil.copytree(ROOT / "docs/example", tmp_path / "docs/example")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fit, "plot_run", lambda *_: None)
    for line in "".join(blocks(page, "bash")).splitlines():
        _, *argv = shlex.split(line)
        argv += ["--model", str(tiny_model)] * (argv[0] == "finetune")
        assert cli.main(argv) == 0, line
    rows = list(load_workbook("runs/answers.xlsx").active.values)
    assert [bool(row[2]) for row in rows[1:]] == [True] * 4

    capsys.readouterr()
    exec(blocks(page, "python")[0], {})
    assert capsys.readouterr().out.splitlines()[-1] in "The buns are iced."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        if not target.exists() or (heading and heading not in anchors(target)):
            broken.append(f"{path}#{heading}")
    assert not broken


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_preset_is_listed():
    text = (ROOT / "docs/methods.md").read_text("utf-8")
    assert [name for name in preset_names() if f"`{name}`" not in text] == []
