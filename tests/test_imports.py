"""What import-linter cannot hold: cycles, private names, and where dependencies enter."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from runners.cli import COMMANDS

ROOT = Path(__file__).parents[1]
PACKAGES = ["metaqa", "tasks", "configs", "runners"]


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


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph(*PACKAGES, cache_dir=None)
    # The package itself imports nothing until one of its documented names is used.
    modules = graph.modules - {"metaqa"}
    imports = {name: graph.find_modules_directly_imported_by(name) for name in modules}
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("metaqa.inference.pipeline") < order.index("metaqa.inference.reader")


def test_no_module_imports_a_private_name_of_ours():
    folders = [*PACKAGES, "benchmarks", "scripts"]
    names = {name for f in folders for file in (ROOT / f).rglob("*.py") for name in imported(file)}
    ours = [name for name in names if name.partition(".")[0] in folders]
    assert ours and [name for name in ours if re.search(r"\._(?!_)", name)] == []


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
