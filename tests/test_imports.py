"""Imports go one way, and each awkward dependency enters in one file."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from runners.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PACKAGES = ["metaqa", "tasks", "configs", "runners"]
# The library's parts. Each imports only those before it.
PARTS = [
    "errors",
    "examples",
    "files",
    "progress",
    "plugins",
    "settings",
    "evaluation",
    "data",
]
PARTS += ["modeling", "training", "inference", "runs", "studies", "api"]


def imported(path):
    """The full names of what a file imports, at its top or anywhere else."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    plain = [node for node in nodes if isinstance(node, ast.Import)]
    froms = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    return {alias.name for node in plain for alias in node.names} | {
        f"{node.module}.{alias.name}" for node in froms for alias in node.names
    }


def importers(files, modules):
    assert files
    starts = tuple(f"{module}." for module in modules)
    return [file for file in files if any(f"{name}.".startswith(starts) for name in imported(file))]


@pytest.mark.parametrize("package", PACKAGES[:-1])
def test_only_the_commands_import_a_package_other_than_the_library(package):
    others = set(PACKAGES) - {"metaqa", package}
    assert importers(list((ROOT / package).rglob("*.py")), others) == []


@pytest.mark.parametrize("part", PARTS[:-1])
def test_each_part_of_the_library_imports_only_those_below_it(part):
    files = [*ROOT.glob(f"metaqa/{part}.py"), *ROOT.glob(f"metaqa/{part}/**/*.py")]
    assert importers(files, [f"metaqa.{above}" for above in PARTS[PARTS.index(part) + 1 :]]) == []


def test_every_part_of_the_library_has_its_place_in_that_order():
    found = {path.relative_to(ROOT / "metaqa").parts[0] for path in ROOT.glob("metaqa/**/*.py")}
    assert {Path(name).stem for name in found} - {"__init__", "__main__"} == set(PARTS)


@pytest.mark.parametrize("package", ["higher", "nlpaug"])
def test_one_file_imports(package):
    files = [file for name in PACKAGES for file in (ROOT / name).rglob("*.py")]
    assert len(importers(files, [package])) == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_help_does_not_wait_for_torch(command):
    argv = [sys.executable, "-X", "importtime", "-m", f"runners.{command}", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True, cwd=ROOT)
    assert f"metaqa {command}" in done.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
