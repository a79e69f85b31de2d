"""Programs written against an earlier release keep working."""

import inspect
import json
import pkgutil
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from metaqa._compat.table import _MODULES
from metaqa.settings import LoopSettings
from runners import cli
from tests.metaqa import toy

ROOT = Path(__file__).parents[1]
OFFERS = [
    pytest.param(json.loads(path.read_text("utf-8")), id=path.stem)
    for path in sorted(ROOT.glob("tests/released/offered-*.json"))
]


def takes_old_calls(thing, old):
    """`old` has, for each argument: its name, whether it goes by position, and if it is needed."""
    if old is None or not callable(thing):
        return True
    now = inspect.signature(thing).parameters
    ordered = [name for name, p in now.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    starred = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    needed = {name for name, p in now.items() if p.default is p.empty and p.kind not in starred}
    was_ordered = [name for name, by_position, _ in old if by_position]
    return (
        ordered[: len(was_ordered)] == was_ordered
        and all(name in now for name, *_ in old)
        and needed <= {name for name, _, was_needed in old if was_needed}
    )


@pytest.mark.parametrize("offer", OFFERS)
def test_every_released_name_takes_the_calls_that_it_took(offer):
    names = offer["names"]
    assert len(names) > 400
    assert [n for n in names if not takes_old_calls(pkgutil.resolve_name(n), names[n])] == []


@pytest.mark.parametrize("offer", OFFERS)
def test_every_released_flag_is_in_the_help(offer, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    for command, flags in offer["flags"].items():
        with pytest.raises(SystemExit):
            cli.main([*command.split(), "--help-all"])
        shown = set(re.findall(r"--[a-z0-9-]+", capsys.readouterr().out))
        assert set(flags) - shown == set(), command


def test_old_paths_give_the_very_same_objects():
    from metaqa.algorithms import Reptile
    from metaqa.reader import Reader
    from runners.data_layout import SAMPLE
    from tasks.formats.xlsx import rows

    from configs import resolve
    from tasks import wordnet

    assert resolve is import_module("metaqa.settings.layers").resolve
    assert Reptile is import_module("metaqa.training.algorithms").Reptile
    assert Reader is import_module("metaqa").Reader
    assert rows is import_module("metaqa.data.formats.xlsx").rows
    assert wordnet.install is import_module("metaqa.data.wordnet").install
    assert SAMPLE.is_dir()


def test_old_keywords_and_attributes_still_work(tmp_path):
    from metaqa.selection import Selector
    from runners.studies.findings import read_findings
    from runners.studies.places import Places
    from runners.studies.workshop import Workshop

    from metaqa.training import Loop

    class Journal(list):
        log = save_checkpoint = list.append

    journal, learner = Journal(), toy.algorithm("multitask")
    loop = Loop(learner, 1, LoopSettings(), journal=journal, judge=lambda _: {"f1": 7.0})
    loop.run()
    assert [sorted(entry)[0] for entry in journal] == ["step", "loss", "step", "ranks"]
    assert loop.selector.judge(None) == {"f1": 7.0}
    assert Selector(learner.model, LoopSettings(), judge=len).judge is len
    assert Workshop(places=Places(None, tmp_path, tmp_path), device="cpu").places.out == tmp_path
    assert read_findings(ROOT / "results/best").boards[0].decoder == "exact"


def test_star_imports_and_assignments_reach_the_new_module(monkeypatch):
    names = {}
    exec("from metaqa.losses import *; from configs import *", names)
    assert {"span_loss", "resolve"} <= names.keys()
    monkeypatch.setattr(import_module("tasks.download"), "RETRIES", 99)
    assert import_module("tasks.robustqa").RETRIES == 99


def test_a_users_own_package_gets_none_of_our_old_modules(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/__init__.py").touch()
    (tmp_path / "tasks/loading.py").write_text("load = 'theirs'")
    code = "import metaqa, tasks.loading; print(tasks.loading.load)"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert said == "theirs\n"


def test_nothing_else_uses_an_old_path():
    folders = ("metaqa", "tasks", "configs", "runners", "benchmarks", "scripts", "tests", "docs")
    files = [f for name in folders for f in (ROOT / name).rglob("*") if f.suffix in (".py", ".md")]
    old = re.compile(rf"(from|import) ({'|'.join(map(re.escape, _MODULES))})\b")
    assert [file for file in files if old.search(file.read_text("utf-8"))] == [Path(__file__)]
