"""Stopping a run, and going on with it."""

import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from filelock import FileLock

from metaqa.data.layout import SAMPLE
from metaqa.runs.run_folder import RunFolder

FLAGS = ["--episodes", "25", "--checkpoint-every", "3", "--validate-every", "10", "--keep", "best"]


class Killed(BaseException):
    pass


def outcome(run):
    names = ("model/model.safetensors", "metrics.jsonl", "predictions/oodomain_val.json")
    return [Path(run, name).read_bytes() for name in names]


def test_a_run_killed_and_stopped_ends_as_the_unbroken_one(smoke, tiny_model):
    smoke("meta", *FLAGS, out="unbroken")
    argv = [sys.executable, "-m", "runners.meta", "--preset", "smoke", "--model", tiny_model]
    argv += ["--device", "cpu", "--precision", "fp32", "--out", "run", "--resume", *FLAGS]
    log = Path("run/metrics.jsonl")
    for lines, number, status in ((6, signal.SIGKILL, -9), (13, signal.SIGTERM, 130)):
        with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and (
                not log.exists() or log.read_text().count("\n") < lines
            ):
                time.sleep(0.002)
            process.send_signal(number)
        assert process.returncode == status
    assert "Resuming after step" in smoke("meta", *FLAGS, "--resume")["stderr"]
    assert outcome("run") == outcome("unbroken")


def test_a_resumed_runs_time_includes_that_before_the_stop(smoke):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunFolder, "seconds", 10_000.0)
        smoke("multitask", "--keep-checkpoint")
    Path("run/results.json").unlink()
    assert smoke("multitask", "--resume")["seconds"] >= 10_000


@pytest.mark.parametrize("moment", ["on_log", "on_checkpoint", "results"])
def test_a_run_cut_before_its_first_or_after_its_last_checkpoint_goes_on(smoke, moment):
    def die(*_):
        raise Killed

    smoke("multitask", out="unbroken")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        if moment == "results":
            patch.setattr("metaqa.runs.plots.plot_run", die)
        else:
            patch.setattr(RunFolder, moment, die)
        smoke("multitask")
    smoke("multitask", "--resume")
    assert outcome("run") == outcome("unbroken")


def test_resume_needs_only_the_folder(smoke, metaqa):
    first = smoke("multitask", "--lr", 0.01)
    assert metaqa("multitask", "--resume", "--out", "run").out == first["stdout"]


def test_changed_settings_or_data_are_refused_by_name(smoke):
    shutil.copytree(SAMPLE, "datasets")
    smoke("meta", "--lr", 0.01)
    assert "--lr was 0.01, now 0.5" in smoke("meta", "--resume", "--lr", 0.5, status=2)
    path = Path("datasets/indomain_train/news.json")
    path.write_text(path.read_text("utf-8").replace('?"', '??"'), "utf-8")
    assert "indomain_train/news" in smoke("meta", "--resume", status=2)


def test_a_run_is_overwritten_only_when_asked(smoke):
    smoke("meta")
    before = outcome("run")
    Path("run/notes.txt").write_text("mine")
    assert "--overwrite" in smoke("meta", "--seed", 1, status=2)
    assert outcome("run") == before
    smoke("meta", "--seed", 1, "--overwrite")
    assert outcome("run") != before
    assert Path("run/notes.txt").exists()


def test_two_runs_cannot_share_a_folder(smoke):
    with FileLock("run/.lock"):
        assert "another run is using it" in smoke("meta", "--overwrite", status=2)
