"""Training windows, kept on disk by content, tokenizer and settings."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from metaqa import __version__
from metaqa.data import wordnet
from metaqa.data.augmentation import augment
from metaqa.data.windows import Windower, Windows
from metaqa.examples import Example
from metaqa.files import atomic
from metaqa.settings import AugmentSettings

_WORTH_KEEPING = 2000  # questions, copies included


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
    key = [__version__, fingerprint(examples), windower.tokenizer.to_str()]
    key.append(json.dumps(asdict(windower.settings)))
    if copies:
        edits = augmentation.augment != "repeat"
        key.append(json.dumps([asdict(augmentation), seed, edits and wordnet.has_tagger()]))
    folder = Path(os.environ.get("METAQA_CACHE") or user_cache_path("metaqa"))
    path = folder / f"windows-{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]}.npz"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.is_file():
            with np.load(path) as arrays:
                return Windows(**arrays)
        windows = cut()
        with atomic(path) as partial:
            np.savez(partial, **{f.name: getattr(windows, f.name) for f in fields(windows)})
        return windows
