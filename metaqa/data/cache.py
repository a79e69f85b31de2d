"""Training windows and teachers' answers, kept on disk by all that they depend on."""

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from metaqa import __version__
from metaqa.data.augmentation import wordnet
from metaqa.data.augmentation.copies import augment
from metaqa.data.windows import Windower, Windows
from metaqa.examples import Example
from metaqa.files import atomic, cache_folder
from metaqa.settings import AugmentSettings

_log = logging.getLogger(__name__)
_Arrays = dict[str, Any]
_WORTH_KEEPING = 2000  # questions, copies included
_REVISION = 2  # raise it whenever the same examples and settings give other windows


def fingerprint(examples: Sequence[Example]) -> str:
    """A hash of what the examples say, whatever file and format they came from."""
    passages = {text: i for i, text in enumerate(dict.fromkeys(e.context for e in examples))}
    digest = hashlib.sha256()
    for text in passages:
        digest.update(hashlib.sha256(text.encode()).digest())
    for e in examples:
        starts = [answer.start for answer in e.answers]
        digest.update(ascii((e.id, passages[e.context], e.question, e.golds, starts)).encode())
    return digest.hexdigest()


def training_windows(
    examples: Sequence[Example], windower: Windower, augmentation: AugmentSettings, seed: int
) -> Windows:
    """The windows of the examples, then of their augmented copies."""

    def cut() -> Windows:
        return windower([*examples, *augment(examples, augmentation, seed)])

    copies = 0 if augmentation.augment == "none" else augmentation.copies
    if len(examples) * (1 + copies) < _WORTH_KEEPING:
        return cut()
    key = [__version__, _REVISION, fingerprint(examples), windower.tokenizer.to_str()]
    key.append(json.dumps(asdict(windower.settings)))
    if copies:
        edits = augmentation.augment != "repeat"
        key.append(json.dumps([asdict(augmentation), seed, edits and wordnet.has_tagger()]))
    names = [field.name for field in fields(Windows) if field.name != "targets"]

    def arrays() -> _Arrays:
        windows = cut()
        return {name: getattr(windows, name) for name in names}

    return Windows(**cached_arrays("windows", key, arrays))


def cached_arrays(kind: str, key: list[Any], compute: Callable[[], _Arrays]) -> _Arrays:
    """The arrays that are kept under this key. Missing or damaged ones are computed and kept."""
    folder = cache_folder()
    path = folder / f"{kind}-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.npz"
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):  # the lock only saves doing the work twice
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if (arrays := _read(path)) is None:
            arrays = compute()
            _write(path, arrays)
        return arrays


def _read(path: Path) -> _Arrays | None:
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return dict(arrays)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    except Exception:  # zipfile and numpy raise a dozen kinds
        _log.warning("%s: is damaged, so it is made again", path)
        return None


def _write(path: Path, arrays: _Arrays) -> None:
    try:
        with atomic(path) as partial:
            np.savez(partial, **arrays)
    except OSError as error:
        _log.warning(
            "%s: cannot keep a cache there (%s); set METAQA_CACHE to another folder",
            path.parent,
            error.strerror or error,
        )
