"""Rules for every file that metaqa saves: whole or absent, and of a known version."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from metaqa.errors import UserError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` once it is whole and on the disk."""
    # A folder, because some writers put temporary files of their own beside their target.
    staging = path.with_name(f".{path.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    partial = staging / path.name
    try:
        yield partial
        for file in partial.iterdir() if partial.is_dir() else [partial]:
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        if partial.is_dir() and path.exists():
            path.rename(staging / f"old-{path.name}")
        partial.replace(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8")


def check_version(found: int, newest: int, path: Path) -> None:
    if found > newest:
        raise UserError(f"{path}: format version {found} is newer than {newest}; upgrade metaqa")
