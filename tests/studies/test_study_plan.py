"""From a study file to cells. Nothing is trained here."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from metaqa.data.layout import SAMPLE
from metaqa.errors import UserError
from metaqa.studies import cells as cells_module
from metaqa.studies.cells import plan
from metaqa.studies.design import read_study
from metaqa.studies.records import Manifest, Result
from metaqa.studies.stages import Stage
from tasks import documents
from tests import tiny

ROOT = Path(__file__).parents[2]
HEAD = 'model = "hub/name"\nbaseline = "a"\n'


@pytest.fixture
def planned(tmp_path):
    def planned(text, data=SAMPLE):
        (path := tmp_path / "study.toml").write_text(text)
        rows, cells = plan(read_study(path), path, str(data))
        return {row.label: row for row in rows}, {cell.name: cell for cell in cells}

    return planned


def runs(cell):
    return [stage.run for stage in cell.stages.values()]


def test_the_manuals_example_shares_stages_and_compares_like_with_like(planned):
    manual = (ROOT / "docs/how-to/studies.md").read_text("utf-8")
    rows, cells = planned(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1])
    assert len(cells) == 3 * (3 + 3 + 3 + 1)
    assert rows["reptile, shots=16"].baseline == "multitask, shots=16"
    assert rows["multitask, shots=16"].baseline is None
    train, adapt = runs(cells["multitask-shots-16-seed0"])
    assert runs(cells["multitask-prior-shots-16-seed0"]) == [train, adapt]
    assert runs(cells["multitask-shots-0-seed0"]) == [train]
    for other in ("reptile-shots-16-seed0", "multitask-shots-16-seed1"):
        assert not {train, adapt} & set(runs(cells[other]))
    assert [cell.seed for cell in cells.values()] == sorted(cell.seed for cell in cells.values())


def test_an_arm_outranks_the_study(planned):
    rows, cells = planned(
        HEAD
        + """
        seeds = [0, 1]
        grid.adapt.lr = [0.1, 0.2]
        adapt.steps = 5
        arms.a.adapt = false
        arms.b = { seeds = [7], adapt = { lr = 0.3, epochs = 1 } }
        arms.c = { baseline = "b", grid.adapt.blend = [1.0] }
        """
    )
    assert {label: row.baseline for label, row in rows.items()} == {
        "a": None,
        "b": "a",
        "c, lr=0.1, blend=1.0": "b",
        "c, lr=0.2, blend=1.0": "b",
    }
    assert rows["a"].cells == ["a-seed0"]
    settings = cells["b-seed7"].stages["adapt"].settings
    assert (settings["lr"], settings["epochs"], settings["steps"]) == (0.3, 1, None)


def test_a_warm_start_comes_first_is_shared_and_names_what_follows(planned):
    rows, cells = planned(
        HEAD
        + """
        grid.warm_start.steps = [1, 2]
        train = { command = "meta", lr = 0.5 }
        warm_start.command = "multitask"
        arms.a.warm_start = false
        arms.b.adapt = {}
        arms.c.train = false
        """
    )
    assert rows["b, steps=2"].baseline == "a"
    cold, short, long = (cells[f"{name}-seed0"] for name in ("a", "b-steps-1", "b-steps-2"))
    assert list(long.stages) == ["warm_start", "train", "adapt"]
    assert len({cell.stages["train"].run for cell in (cold, short, long)}) == 3
    assert runs(cells["c-steps-2-seed0"]) == runs(long)[:1]
    assert long.stages["warm_start"].settings["lr"] != 0.5


def test_a_run_is_named_by_its_data_and_not_by_where_that_lies(planned, tmp_path):
    text = HEAD + "arms.a.adapt.steps = 1"
    (folder := tmp_path / "data" / "oodomain_train").mkdir(parents=True)
    for file in (SAMPLE / "oodomain_train").iterdir():
        (folder / file.name).write_bytes(file.read_bytes())
    original = runs(planned(text)[1]["a-seed0"])
    assert runs(planned(text, folder.parent)[1]["a-seed0"]) == original
    next(folder.iterdir()).write_text("{}")
    assert runs(planned(text, folder.parent)[1]["a-seed0"]) != original


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("arms.a = {", "not valid TOML"),
        ("arms.b = {}", "the baseline 'a' is no arm; name one of b"),
        ("arms.a.lr = 1", "arms.a.lr: unknown key"),
        ("seeds = [1, 1]\narms.a = {}", "seeds: name each seed once"),
        ("format_version = 9\narms.a = {}", "upgrade metaqa"),
        ("arms.a.train.steps = 1", "arm a: train: set `command`"),
        ("arms.a.warm_start.steps = 1", "arm a: warm_start: set `command`"),
        ("arms.a.adapt.stepz = 1", "arm a: adapt: .*did you mean steps"),
        ("arms.a.adapt.seed = 1", "set `seeds`"),
        ("arms.a.score.decoder = 1", "score.decoder: unknown key"),
        ("grid.adapt.shots = [1]\narms.a = {}", "grid.adapt applies to no arm"),
        ("arms.a.grid.adapt.shots = []", "at least 1 item"),
        ("arms.a = {}\narms.A = {}", "two cells would be named a-seed0"),
    ],
)
def test_mistakes_name_their_place(planned, text, said):
    with pytest.raises(UserError, match=f"study.toml: .*{said}"):
        planned(HEAD + text)


@pytest.mark.parametrize(
    ("name", "rows", "trained"),
    [("alp-net-table-3", 11, 11), ("alp-net-table-6", 34, 31), ("poster-table-1", 6, 6)],
)
def test_the_published_tables_are_planned(planned, name, rows, trained):
    found, cells = planned((ROOT / "studies" / f"{name}.toml").read_text("utf-8"))
    assert len(found) == rows
    assert len({run for cell in cells.values() for run in runs(cell)}) == 3 * trained


@pytest.mark.parametrize(
    ("name", "cells"),
    [("aids", 15), ("reptile", 30), ("reptile-tuning", 8), ("many-tasks-search", 30)],
)
def test_our_own_studies_are_planned(planned, name, cells):
    assert len(planned((ROOT / "studies" / f"{name}.toml").read_text("utf-8"))[1]) == cells


@pytest.mark.parametrize("saved", sorted(ROOT.glob("results/*/cells")), ids=lambda p: p.parent.name)
def test_published_cells_are_what_their_study_file_would_run_today(planned, saved, monkeypatch):
    monkeypatch.setattr(cells_module, "split_hashes", lambda *_: {})  # the real data is not here
    monkeypatch.setattr(cells_module.StudyCell, "data_hashes", lambda *_: {})
    kinds = {
        name: SimpleNamespace(name=name, family=own["family"])
        for name, own in sorted(documents._KINDS.items())
    }
    monkeypatch.setattr("metaqa.studies.protocols.split_kinds", lambda *_: kinds)
    _, cells = planned((ROOT / "studies" / f"{saved.parent.name}.toml").read_text("utf-8"))
    outdated = Manifest.read(saved.with_name("study.json")).outdated
    for path in saved.glob("*.json"):
        if "the study file has no arm" in (result := Result.read(path)).origin:
            continue
        cell = cells[path.stem]
        stages = {n: replace(s, data=result.stages[n].data) for n, s in cell.stages.items()}
        changes = replace(cell, stages=stages).changes_since(result, None)
        if result.origin:
            assert bool(changes) == (path.stem in outdated), path.stem
            continue
        # The findings say which cells were blended by another rule. A study must notice those.
        kept = getattr(result.stages.get("adapt"), "settings", {})
        differs = kept.get("blend") == "auto" and "blend_rule" not in kept
        assert changes == ["adapt: blend_rule was None, now by folds"] * differs, path.stem


def test_the_preset_restyled_is_the_arm_that_was_measured(planned):
    study = (ROOT / "studies" / "many-tasks.toml").read_text("utf-8")
    measured = planned(study)[1]["multitask-shots-16-seed0"]
    text = f"""
        model = "{measured.model}"
        precision = "fp32"
        baseline = "a"
        [arms.a.train]
        command = "multitask"
        preset = "restyled"
        train_splits = ["indomain_train", "sources_train"]
        [arms.a.adapt]
        preset = "restyled"
        train = "domains_train"
        domains = {list(measured.score.domains)}
        per_domain = true
        shots = 16
    """
    assert runs(planned(text)[1]["a-seed0"]) == runs(measured)


def test_help_and_the_report_need_no_torch():
    code = "import sys, runners.study, metaqa.studies.report.writing; print('torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert output.strip() == "False"


@pytest.mark.parametrize("run", ["meta-a59898e6b4", "multitask-e4da5324f2", "finetune-69ff5992c8"])
def test_settings_added_since_format_1_rename_no_run_until_they_are_used(run):
    """These are the names that the first release gave."""

    def named(**table):
        common = {"model": "a/b", "seed": 0, "data": None, "precision": "fp32"}
        table |= {"preset": "best"} if run.startswith("finetune") else {}  # its first defaults
        return Stage.plan({"command": run.partition("-")[0], **table}, common, "start").run

    assert named() == named(losses={}, compile=False, keep_checkpoint=True) == run
    assert named(losses={"mine:entropy": 1}) != run


def test_files_of_one_name_in_different_folders_make_different_runs(planned, tmp_path):
    for folder in "abv":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "data.jsonl").write_text(folder)
    arms = "".join(
        f"arms.{arm}.adapt = {{ train = '{tmp_path / train}/data.jsonl', "
        f"val = '{tmp_path / val}/data.jsonl' }}\n"
        for arm, train, val in ("aav", "bbv", "cva")
    )
    assert len({runs(cell)[0] for cell in planned(HEAD + arms)[1].values()}) == 3


def test_a_stage_takes_the_windows_of_the_stage_before_unless_it_sets_its_own(planned):
    text = "train = { command = 'meta', window_tokens = 512 }\nadapt = {}\narms.a = {}\n"
    _, cells = planned(HEAD + text + "arms.b.adapt.window_tokens = 384")
    stages = [cell.stages["adapt"] for cell in cells.values()]
    assert [stage.config.windows.window_tokens for stage in stages] == [512, 384]
    assert stages[0].run != stages[1].run


def test_a_teacher_keeps_the_stage_at_no_shots_and_names_it_by_its_weights(planned, tmp_path):
    text = 'baseline = "a"\nadapt = { shots = 0, unlabelled = "oodomain_train" }\n'
    for seed, arm in enumerate("ab"):
        teacher = tiny.save_model(tmp_path / arm / "model", seed=seed)
        text += f"arms.{arm}.adapt.teacher = '{teacher}'\n"
    (path := tmp_path / "teachers.toml").write_text(f'model = "m"\n{text}')
    first, second = plan(read_study(path), path, None)[1]
    assert runs(first) != runs(second)
