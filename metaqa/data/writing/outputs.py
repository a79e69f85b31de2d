"""A command's output files. One that exists is replaced only if it is ours and untouched.

The proof is the file's SHA-256, noted when it was written. The note is kept outside the file, so
it serves every format, and in two places: an extended attribute follows the file to another
folder or container, and the cache serves file systems that have no such attributes.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from metaqa.errors import UserError, option, some
from metaqa.files import atomic, cache_folder, refuse_inputs_as_outputs, sole_writer

_ATTRIBUTE = "user.metaqa.sha256"


class Outputs:
    """Writes the files that `claim_outputs` has checked."""

    def __init__(self, paths: Sequence[Path], overwrite: bool) -> None:
        self._at_start = {path: _digest(path) for path in paths}
        self.changed: list[Path] = []  # by someone else, since the start
        self.set_aside: list[Path] = []  # where the new files went instead
        for path, digest in self._at_start.items():
            if digest and not overwrite and digest not in _notes(path):
                raise UserError(
                    f"{path}: exists, and may hold someone's work: it was edited, or metaqa has "
                    f"no record of writing it; choose another name, or pass {option('overwrite')}"
                )

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """As `atomic`, but a file that changed meanwhile stays, and the new one goes beside it."""
        with atomic(path, partial(self._destination, path)) as staged:
            yield staged

    def _destination(self, path: Path, staged: Path) -> Path:
        written = _digest(staged)
        self.changed = [p for p, then in self._at_start.items() if _has_changed(p, then)]
        if self.changed:
            path = _free_name(path, "new")
            self.set_aside.append(path)
        else:
            self._at_start[path] = written
        _note(staged, path, written)
        return path


@contextmanager
def claim_outputs(
    paths: Sequence[Path],
    suffixes: Collection[str],
    inputs: Iterable[Path | str | None],
    overwrite: bool,
) -> Iterator[Outputs]:
    """Around a command's work: refuses first what it may not write, and keeps out other writers."""
    for path in paths:
        _check_writable(path, suffixes)
    refuse_inputs_as_outputs(paths, inputs)
    with ExitStack() as stack:
        for path in paths:
            stack.enter_context(sole_writer(path))
        yield (outputs := Outputs(paths, overwrite))
    if outputs.set_aside:
        raise UserError(
            f"{some([*map(str, outputs.changed)])}: changed while this command ran, so it is left "
            f"as it is; the new output is in {some([*map(str, outputs.set_aside)])}"
        )


def write_keeping_edits(path: Path, text: str) -> Path | None:
    """For a file that is rebuilt as a matter of course, such as a report. As `rewrite`."""
    return rewrite(path, lambda staged: staged.write_text(text, "utf-8"))


def rewrite(
    path: Path, write: Callable[[Path], object], check: Callable[[], bool] = lambda: False
) -> Path | None:
    """Replace the file with what `write` makes, in one step.

    An older one that differs, and is not provably ours and untouched, is first copied. Gives the
    copy's name, if so. `check` runs last: it may raise, or say that a copy is wanted anyway.
    """
    kept = None
    with atomic(path) as staged:
        write(staged)
        old, new = _digest(path), _digest(staged)
        if (check() or old not in _notes(path)) and old and old != new:
            shutil.copy2(path, kept := _free_name(path, "before"))
        _note(staged, path, new)
    return kept


def _free_name(path: Path, word: str) -> Path:
    names = (path.with_stem(f"{path.stem}-{word}{n if n > 1 else ''}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _check_writable(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes or (path.exists() and not path.is_file()):
        raise UserError(f"{path}: name an output file that ends in {', '.join(suffixes)}")
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f"{path}: {folder} is not a folder that you can write to; choose another")


def _digest(path: Path) -> bytes:
    """Empty where there is nothing to lose: no file, or an empty one."""
    if not path.exists() or not path.stat().st_size:
        return b""
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").digest()


def _has_changed(path: Path, digest: bytes) -> bool:
    try:
        return _digest(path) not in (b"", digest)
    except OSError:  # as when a spreadsheet program has it locked
        return True


def _note_path(path: Path) -> Path:
    place = os.fsencode(path.parent.resolve() / path.name)
    return cache_folder() / "written" / hashlib.sha256(place).hexdigest()


def _note(staged: Path, path: Path, digest: bytes) -> None:
    """A note that cannot be kept only means that the file will not be replaced unasked."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(staged, _ATTRIBUTE, digest)
    with suppress(OSError):
        _note_path(path).parent.mkdir(parents=True, exist_ok=True)
        _note_path(path).write_bytes(digest)


def _notes(path: Path) -> list[bytes]:
    notes = []
    if sys.platform == "linux":
        with suppress(OSError):
            notes.append(os.getxattr(path, _ATTRIBUTE))
    with suppress(OSError):
        notes.append(_note_path(path).read_bytes())
    return notes
