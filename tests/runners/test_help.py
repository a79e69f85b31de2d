"""What the commands say when asked, and beside files whose names are also ours."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from runners import cli
from runners.help import _MAIN_FLAGS, EXAMPLES


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")

    def ask(*argv):
        with pytest.raises(SystemExit, match="0"):
            cli.main(argv)
        return capsys.readouterr().out

    return ask


def flags(text):
    return set(re.findall(r"--[a-z][a-z0-9-]+", text))


def test_the_bare_command_prints_help(metaqa):
    assert all(f"  {name} " in metaqa().out for name in cli.COMMANDS)


@pytest.mark.parametrize("command", _MAIN_FLAGS)
def test_help_has_at_most_ten_real_flags_and_points_to_the_rest(shown, command):
    short, whole = shown(command, "--help"), shown(command, "--help-all")
    assert 5 < len(flags(short) - {"--help-all"}) <= 10
    assert flags(short) - flags(whole) == {"--help-all"}


@pytest.mark.parametrize("command", EXAMPLES)
def test_help_leads_with_an_example_of_real_flags(shown, command):
    example = shown(*command.split(), "--help").splitlines()[0]
    assert example.startswith(f"example: metaqa {command} ")
    assert flags(example) <= flags(
        shown(*shlex.split(example)[2:], "--help-all").partition("\n")[2]
    )


def test_a_redirected_log_has_no_bar_and_no_word_on_clean_files(smoke):
    said = smoke("multitask")["stderr"]
    assert "\r" not in said
    assert "news.json" not in said


def python(folder, *argv):
    return subprocess.run([sys.executable, *argv], cwd=folder, capture_output=True, text=True)


def test_the_commands_start_beside_a_users_modules_of_our_names(tmp_path):
    def download(*module):
        return python(tmp_path, "-m", *module, "download", "--url", "nowhere").stderr

    for name in ("tasks", "configs"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    assert "--episodes" in python(tmp_path, "-m", "runners.meta", "--help").stdout
    assert "starts with http://" in download("runners.data")
    (tmp_path / "runners.py").write_text("raise SystemExit('the wrong module')")
    assert "starts with http://" in download("metaqa", "data")


def test_our_packages_do_not_hide_a_users_plain_folders(tmp_path):
    for name in ("configs/base.py", "configs/schema.py", "tasks/mine.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("owner = 'theirs'")
    code = f"import sys; sys.path.append({str(Path(cli.__file__).parents[1])!r}); "
    code += "from configs import base; import tasks.mine as m, configs.schema as s; "
    done = python(tmp_path, "-c", code + "print(base.owner, s.owner, m.owner)")
    assert done.stdout == "theirs theirs theirs\n", done.stderr


@pytest.mark.parametrize(
    ("command", "flag", "words"),
    [
        *[(name, "--model M", "an export") for name in ("predict", "evaluate", "ask", "suggest")],
        ("predict", "--overwrite", "replace --out"),
        ("finetune", "--val PATH", "choose which weights"),
        ("finetune", "--folds K", "keeps the starting model"),
        ("ask", "--out FILE", ".xlsx to correct and train on"),
    ],
)
def test_help_says_what_a_flag_decides(shown, command, flag, words):
    assert re.search(rf"\n  {flag}\s+.*{re.escape(words)}", shown(command, "--help"))


def test_help_says_which_documents_the_encoding_leaves_alone(shown):
    assert "byte-order" in shown("ask", "--help-all")
