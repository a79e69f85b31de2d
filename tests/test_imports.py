"""Imports go one way, and each awkward dependency enters in one file."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from runners.cli import COMMANDS

ROOT = Path(__file__).parents[1]
LAYERS = ["metaqa", "tasks", "configs", "runners"]


def imported(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_no_layer_imports_one_above_it(layer):
    files = list((ROOT / layer).rglob("*.py"))
    above = set(LAYERS[LAYERS.index(layer) + 1 :])
    assert files
    assert [file for file in files if imported(file) & above] == []


@pytest.mark.parametrize("package", ["higher", "nlpaug"])
def test_one_file_imports(package):
    files = [file for layer in LAYERS for file in (ROOT / layer).rglob("*.py")]
    assert sum(package in imported(file) for file in files) == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_help_does_not_wait_for_torch(command):
    argv = [sys.executable, "-X", "importtime", "-m", f"runners.{command}", "--help"]
    done = subprocess.run(argv, capture_output=True, text=True, check=True, cwd=ROOT)
    assert f"metaqa {command}" in done.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
