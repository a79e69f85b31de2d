"""The manual's own algorithm, loss and callback, from a file in the working folder."""

import json
import sys
from pathlib import Path

import pytest

from metaqa.runs.plots import read_log
from metaqa.runs.run_folder import RunFolder
from tests.test_docs import blocks, commands

PAGE = "docs/how-to/plugins.md"
OWN = ["--algorithm", "mine:Proximal", "--losses", "mine:entropy", 0.1]


@pytest.fixture(autouse=True)
def mine(smoke, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    marks = "\nopen('imported', 'w').close()\nmean = lambda batch, output: output.hidden.mean()"
    Path("mine.py").write_text("\n\n".join(blocks(PAGE, "python")[:3]) + marks, "utf-8")
    yield
    forget()


def forget():
    sys.modules.pop("mine", None)
    Path("imported").unlink(missing_ok=True)


def weights(run):
    return Path(run, "model/model.safetensors").read_bytes()


def test_the_page_runs_from_top_to_bottom(metaqa, tiny_hub, capsys):
    for argv in commands(PAGE)[:2]:
        metaqa(*argv)
    line = next(line for line in read_log(Path("runs/proximal")) if "loss" in line)
    parts = line["span_loss"] + 0.01 * line["adversarial_loss"] + 0.1 * line["entropy"]
    assert line["loss"] == pytest.approx(parts)

    Path("study.toml").write_text(blocks(PAGE, "toml")[0])
    metaqa("study", "run", "study.toml")
    cell = json.loads(Path("results/study/cells/proximal-seed0.json").read_text())
    assert cell["stages"]["train"]["settings"]["algorithm_settings"] == {"pull": 0.2}
    assert "entropy" in cell["stages"]["train"]["log"][0]
    assert metaqa("study", "run", "study.toml").err.count("finished earlier") == 2

    exec(blocks(PAGE, "python")[3], {})
    assert [line[:10] for line in capsys.readouterr().out.splitlines()] == [
        "episode 1:",
        "episode 2:",
    ]


def test_each_plugins_settings_reach_it(smoke):
    changes = ["", "--algorithm-settings pull 0.9", "--loss-settings temperature 0.01"]
    changes += ["--loss-settings entropy.temperature 0.01"]
    for number, flags in enumerate(changes):
        smoke("meta", *OWN, "--lr", 0.1, "--val", "None", *flags.split(), out=str(number))
    assert len({weights(run) for run in "012"}) == 3
    assert weights("2") == weights("3")


@pytest.mark.parametrize("trusting", [["--trust-code"], OWN])
def test_a_run_imports_its_code_only_when_asked_and_then_resumes(smoke, metaqa, trusting):
    def die_at_2(folder, loop, line):
        if line["step"] == 2:
            raise KeyboardInterrupt

    flags = [*OWN, "--checkpoint-every", 1, "--algorithm-settings", "pull", 0.3, "--lr", 0.1]
    smoke("meta", *flags, out="unbroken")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RunFolder, "on_log", die_at_2)
        smoke("meta", *flags, status=130)
    forget()
    for argv in (["--resume", "--out", "run"], ["--preset", "run/config.toml"]):
        assert (
            "mine:Proximal. If you trust it, pass --trust-code"
            in metaqa("meta", *argv, status=2).err
        )
    assert "mine:entropy" in metaqa("meta", "--resume", "--out", "run", *OWN[:2], status=2).err
    smoke("finetune", "--model", "unbroken", out="tuned")
    assert not Path("imported").exists()

    assert "after step 1" in metaqa("meta", "--resume", "--out", "run", *trusting).err
    assert weights("run") == weights("unbroken")


def test_a_file_cannot_trust_itself(metaqa):
    Path("config.toml").write_text('algorithm = "mine:Proximal"\ntrust_code = true')
    assert "cannot set trust_code" in metaqa("meta", "--preset", "config.toml", status=2).err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--algorithm proximal", "or a class of your own as MODULE:CLASS"),
        ("--algorithm mine.py:Proximal", "write MODULE:NAME"),
        ("--algorithm yours:Proximal", "no module yours"),
        ("--algorithm mine:Distal", "mine has no Distal"),
        ("--algorithm mine:entropy", "is a subclass of metaqa.MetaAlgorithm"),
        ("--algorithm mine:Proximal --algorithm-settings push 1", "no setting push; it has pull"),
        ("--algorithm mine:Proximal --algorithm-settings pull hard", "pull is 'hard'"),
        ("--algorithm-settings pull 1", "reptile has no setting pull"),
        ("--losses mine:entropy", "give each loss a weight"),
        ("--losses mine:Proximal 1", "a loss is a function"),
        ("--losses mine:mean 1", "a value for each window"),
        ("--losses mine:entropy 1 --loss-settings heat 2", "has a setting heat"),
    ],
)
def test_a_wrong_plugin_gets_one_line(smoke, flags, said):
    assert said in smoke("meta", "--val", "None", *flags.split(), status=2)
