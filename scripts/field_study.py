"""Scores each way to learn a field on the test tasks, and saves what `episodes` gives.

    python -m scripts.field_study DATA RUNS OUT [ARM ...]

RUNS holds the trained runs that the arms name. An arm whose file is in OUT is not scored again.
"""

import json
import sys
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import metaqa
from metaqa.adaptation.episodes import remembering
from metaqa.settings import DEFAULT_READER

_DISTILBERT = "distilbert/distilbert-base-uncased-distilled-squad"
_PRECISION = "bf16"  # of every gradient step
_QUERIES = 24
_PENALTIES = (0.25, 1.0, 4.0)


class Arm(NamedTuple):
    """A model, which is a hub name or a folder of RUNS, and how it adapts."""

    model: str
    shots: Sequence[int]
    draws: int
    settings: dict[str, Any]


def _head(prior: str, model: str = DEFAULT_READER) -> Arm:
    return Arm(model, [1, 4, 16], 5, {"adapter": "head", "prior": prior})


_FINETUNE = {"precision": _PRECISION, "abstain_above": 0.0}
_ALL_LAYERS = _FINETUNE | {"preset": "all-layers", "blend": 0.6}
_TOP_LAYERS = _FINETUNE | {"top_layers": 2, "steps": 6, "batch_size": 4, "lr": 1e-4, "blend": 1}
_ARMS = {
    "reader": Arm(DEFAULT_READER, [0], 1, {}),
    "head": _head("auto"),
    "head-plain": _head("plain"),
    "head-multitask": _head("multitask"),
    "prototypes": _head("prototypes"),
    **{f"finetune-{shots}": Arm(DEFAULT_READER, [shots], 1, _ALL_LAYERS) for shots in (1, 4, 16)},
    "distilbert": Arm(_DISTILBERT, [0, 4], 1, _TOP_LAYERS),
    "distilbert-reptile": Arm("reptile", [0, 4], 1, _TOP_LAYERS),
    "distilbert-multitask": Arm("twin", [0, 4], 1, _TOP_LAYERS),
    "distilbert-head": _head("auto", _DISTILBERT),
    "distilbert-head-plain": _head("plain", _DISTILBERT),
}


@lru_cache(maxsize=1)
def _reader(model: str) -> metaqa.Reader:
    """Arms that follow each other share what it has read."""
    reader = remembering(metaqa.Reader.load(model, abstain_above=0.0, batch_size=8))
    reader.sources = [model if model in (DEFAULT_READER, _DISTILBERT) else Path(model).name]
    return reader


def _scored(arm: Arm, data: Path, runs: Path) -> dict[str, Any]:
    """Every head first has its penalty chosen on the validation tasks, at 1 and 4 labels."""
    model = _reader(arm.model if "/" in arm.model else str(runs / arm.model))
    settings, tried = dict(arm.settings), {}
    if (prior := settings.get("prior")) not in (None, "auto", "plain"):
        settings["prior"] = str(runs / str(prior))
    common: dict[str, Any] = {"model": model, "queries": _QUERIES}
    for penalty in _PENALTIES if prior else ():
        found = metaqa.episodes(
            data / "fields_val", [1, 4], episodes=2, penalty=penalty, **common, **settings
        )
        tried[penalty] = [row["f1"] for row in found["shots"].values()]
    chosen: dict[str, Any] = {"penalty": max(tried, key=lambda p: sum(tried[p]))} if tried else {}
    found = metaqa.episodes(
        data / "fields_test", arm.shots, episodes=arm.draws, **common, **settings, **chosen
    )
    return found | {"adapter_settings": arm.settings | chosen, "validation_by_penalty": tried}


def main(data: Path, runs: Path, out: Path, names: Sequence[str]) -> None:
    for name in names or _ARMS:
        if not (path := out / f"{name}.json").exists():
            path.write_text(json.dumps(_scored(_ARMS[name], data, runs)) + "\n", "utf-8")
            print(name, "is scored", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:])
