"""`predict` keeps its work, and spares its inputs."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from metaqa.data.writing.predictions import WRITERS
from metaqa.examples import Prediction
from metaqa.files import sole_writer
from metaqa.inference.reader import Reader

ROOT = Path(__file__).parents[2]
COMMAND = ["predict", "--model", "model", "--input", "in.jsonl", "--out"]
# The command, killed at its fourth question. Stand-ins spare it the wait for torch.
KILLED = """
import os, signal, sys
from types import SimpleNamespace as Fake
from metaqa.examples import Prediction
from runners import predict

def answer_all(examples, runners_up):
    for number, example in enumerate(examples):
        if number == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        yield Prediction("before the kill")

reader = Fake(load=lambda *_, **__: Fake(answer_all=answer_all, calibrated=True))
sys.modules["metaqa.inference.reader"] = Fake(Reader=reader)
predict.main(sys.argv[2:])
"""


class Stub:
    """Answers with the passage, and is interrupted once it has been asked `stop_at` questions."""

    calibrated = True

    def __init__(self):
        self.asked, self.stop_at = [], None

    def answer_all(self, examples, runners_up):
        for example in examples:
            if len(self.asked) == self.stop_at:
                self.stop_at = None
                raise KeyboardInterrupt
            self.asked.append(example.id)
            yield Prediction(example.context, 0, 3, 1 / 3, runners_up=(Prediction("é", 0, 1, 0.1),))


@pytest.fixture
def reader(metaqa, monkeypatch):
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    rows = [{"id": key, "context": f"é {n}", "question": "Who?"} for n, key in enumerate("ebebc")]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, [*rows, rows[0]])))
    monkeypatch.setattr(Reader, "load", lambda *_, **__: stub)
    return (stub := Stub())


@pytest.fixture
def stopped(metaqa, reader):
    reader.stop_at = 3
    assert "a.json.partial keeps 3 answers" in metaqa(*COMMAND, "a.json", status=130).err
    return Path("a.json.partial")


def content(path):
    if path.endswith(".xlsx"):
        from openpyxl import load_workbook

        return list(load_workbook(path).active.values)
    return Path(path).read_bytes()


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_stopped_command_goes_on_to_the_same_file(metaqa, reader, suffix):
    out = f"a{suffix}"
    Path(out).write_text("old")
    reader.stop_at = 3
    metaqa(*COMMAND, out, "--overwrite", status=130)
    assert Path(out).read_text() == "old"
    partial = Path(f"{out}.partial")
    partial.write_bytes(partial.read_bytes()[:-9])  # torn
    said = metaqa(*COMMAND, out, "--overwrite", "--resume", "--batch-size", 2).err
    assert "2 of 5 are answered" in said
    assert reader.asked == ["e", "b", "e~2", "e~2", "b~2", "c"]
    assert {path.name for path in Path().iterdir()} == {out, "in.jsonl", "model"}
    metaqa(*COMMAND, f"whole{suffix}")
    assert content(out) == content(f"whole{suffix}")


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_command_keeps_its_answers(metaqa, reader, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    killed = subprocess.run([sys.executable, "-c", KILLED, *COMMAND, "a.json"], check=False)
    assert killed.returncode == -signal.SIGKILL
    metaqa(*COMMAND, "a.json")
    assert [*json.loads(content("a.json")).values()] == ["before the kill"] * 3 + ["é 3", "é 4"]


@pytest.mark.parametrize("changed", ["input", "model", "decoder"])
def test_answers_to_another_job_are_neither_used_nor_lost(metaqa, reader, stopped, changed):
    kept, flags = stopped.read_bytes(), ["--decoder", "robustqa"] * (changed == "decoder")
    if changed == "input":
        Path("in.jsonl").write_text(Path("in.jsonl").read_text().replace(" 4", " 5"))
    if changed == "model":
        Path("model/config.json").write_text("[]")
    said = metaqa(*COMMAND, "a.json", *flags, status=2).err
    assert f"another --{changed}; go on with the same, or pass --no-resume" in said
    assert stopped.read_bytes() == kept
    metaqa(*COMMAND, "a.json", *flags, "--no-resume")
    assert len(reader.asked) == 3 + 5


def test_a_torn_first_line_starts_again(metaqa, reader, stopped):
    stopped.write_bytes(stopped.read_bytes()[:7])
    metaqa(*COMMAND, "a.json")
    assert len(json.loads(content("a.json"))) == len(reader.asked) - 3 == 5


def test_a_users_file_under_the_partial_name_is_spared(metaqa, reader):
    Path("a.json.partial").write_text("mine")
    assert "did not write this" in metaqa(*COMMAND, "a.json", "--no-resume", status=2).err
    assert content("a.json.partial") == b"mine"


def test_two_commands_cannot_share_an_output(metaqa, reader):
    with sole_writer(Path("a.json")):
        assert "another command is writing it" in metaqa(*COMMAND, "a.json", status=2).err


def test_what_a_sheet_cannot_hold_is_refused_before_any_answer(metaqa, reader):
    Path("in.jsonl").write_text(f"context,question\na,Who?\na,{'Who' * 11_000}?")
    assert "too long for an Excel cell" in metaqa(*COMMAND, "a.xlsx", status=2).err
    assert reader.asked == []


@pytest.mark.parametrize("out", ["in/q.csv", "in/new.json", "link.csv", "model/config.json"])
def test_no_output_is_or_lies_inside_an_input(metaqa, reader, out):
    Path("in").mkdir()
    Path("in/q.csv").write_text("context,question\na,Who?")
    Path("link.csv").hardlink_to("in/q.csv")
    said = metaqa("predict", "--model", "model", "--input", "in", "--out", out, status=2).err
    assert "choose another --out" in said
    assert reader.asked == []
