"""Rules for every file that metaqa saves: whole or absent, and of a known version."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

from metaqa.errors import UserError, option


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A path to write, which takes the place of `path` once it is whole and on the disk.

    A folder's files replace those of the same names, and any others that `path` holds stay.
    """
    # A folder, because some writers put temporary files of their own beside their target.
    staging = path.with_name(f".{path.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    partial = staging / path.name
    try:
        yield partial
        files = sorted(partial.iterdir()) if partial.is_dir() else [partial]
        for file in files:
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
        if partial.is_dir() and path.is_dir():
            for file in files:
                file.replace(path / file.name)
        else:
            partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # as with a full disk
            error.filename = str(path)
        raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", "utf-8")


def check_version(found: int, newest: int, path: Path) -> None:
    if found > newest:
        raise UserError(f"{path}: format version {found} is newer than {newest}; upgrade metaqa")


def refuse_inputs_as_outputs(outputs: Iterable[Path], inputs: Iterable[Path | str | None]) -> None:
    """No output may be an input, or lie inside one, under any of its names."""
    sources = [path for name in inputs if name and (path := Path(name).expanduser()).exists()]
    for output, source in product(outputs, sources):
        place = output.expanduser().resolve()
        files = [source, *source.iterdir()] if source.is_dir() else [source]  # some may be links
        if place.exists() and any(file.exists() and file.samefile(place) for file in files):
            problem = "is also an input, and would be lost"
        elif any(parent.exists() and parent.samefile(source) for parent in place.parents):
            problem = f"lies inside the input {source}"
        else:
            continue
        raise UserError(f"{output}: {problem}; choose another {option('out')}")
