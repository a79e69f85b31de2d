"""Files are whole or absent, whoever else is writing and however the writer ends."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from metaqa.errors import UserError
from metaqa.files import atomic, sole_writer

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals, modes and limits")
# A command that writes a workbook, and is sent a signal at its last row or runs out of room.
WRITER = """
import os, resource, sys
from pathlib import Path
from metaqa.data.writing import sheets
from metaqa.files import atomic, sole_writer
from runners.cli import guarded

def write(argv):
    with sole_writer(Path("a.xlsx")), atomic(Path("a.xlsx")) as staged:
        sheets.write_sheet(staged, [{"context": f"secret {n} " * 20} for n in range(200)])

def cell(sheet, name, value, plain=sheets.text_cell):
    if value.startswith("secret 199"):
        os.kill(os.getpid(), int(sys.argv[2]))
    return plain(sheet, name, value)

if sys.argv[1] == "signal":
    sheets.text_cell = cell
    sys.exit(guarded(write))
import openpyxl
for size in map(int, sys.argv[2:]):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    status = guarded(write)
    print(status, os.listdir() if status else openpyxl.load_workbook("a.xlsx").active.max_row)
    Path("a.xlsx").unlink(missing_ok=True)
"""


def writer(folder, *argv, **variables):
    root = str(Path(__file__).parents[1])
    env = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": root} | variables
    command = [sys.executable, "-c", WRITER, *map(str, argv)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_each_writer_has_its_own_staging_place(tmp_path):
    with atomic(tmp_path / "a") as first:
        first.write_text("first")
        with atomic(tmp_path / "a") as second:
            second.write_text("second")
        assert first.read_text() == "first"
    assert (names(tmp_path), (tmp_path / "a").read_text()) == (["a"], "first")


def test_a_second_writer_is_refused_under_any_name_and_nothing_is_left(tmp_path):
    (tmp_path / "link").symlink_to("new")
    with sole_writer(tmp_path / "new/a"), sole_writer(tmp_path / "new/b"):
        for name in ("new/a", "link/a", "new/../new/a"):
            refused = pytest.raises(UserError, match="another command is writing it")
            with refused, sole_writer(tmp_path / name):
                pass
    with sole_writer(tmp_path / "new/a"):
        pass
    assert names(tmp_path) == ["link"]


@pytest.mark.parametrize(("umask", "mode"), [(0o022, 0o644), (0o002, 0o664), (0o077, 0o600)])
def test_files_get_the_usual_mode(tmp_path, umask, mode):
    (tmp_path / "model").mkdir()
    before = os.umask(umask)
    try:
        with atomic(tmp_path / "model") as staged:
            (staged / "head").mkdir(parents=True)
            (staged / "head/weights").touch(0o600)
    finally:
        os.umask(before)
    assert (tmp_path / "model/head/weights").stat().st_mode & 0o777 == mode


def test_sigterm_ends_as_ctrl_c_does_and_leaves_nothing(tmp_path):
    done = writer(tmp_path, "signal", signal.SIGTERM.value)
    assert (done.returncode, done.stderr, names(tmp_path)) == (130, "interrupted\n", [])


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    assert writer(tmp_path, "signal", signal.SIGKILL.value).returncode == -signal.SIGKILL
    assert any(b"secret" in path.read_bytes() for path in tmp_path.rglob("openpyxl*"))
    with sole_writer(tmp_path / "a.xlsx"), atomic(tmp_path / "a.xlsx") as staged:
        staged.touch()
    assert names(tmp_path) == ["a.xlsx"]


@pytest.mark.parametrize("lxml", ["True", "False"])
def test_a_full_disk_ends_in_one_message_wherever_it_fills(tmp_path, lxml):
    sizes = [0, 100, 5000, *range(55_000, 61_000, 1000), 10**6]
    done = writer(tmp_path, "sizes", *sizes, OPENPYXL_LXML=lxml)
    results = done.stdout.splitlines()
    assert (len(results), set(results)) == (len(sizes), {"2 []", "0 201"}), done.stderr
    assert len(done.stderr.splitlines()) == results.count("2 []"), done.stderr
    assert all(line.endswith("'a.xlsx'") for line in done.stderr.splitlines()), done.stderr
