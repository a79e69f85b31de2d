"""Scoring `extract` on kinds of document: it learns from some gold rows, and fills in others."""

import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from metaqa.evaluation.task_scores import summarise_draws
from metaqa.inference.reader import Reader
from metaqa.progress import quietly, tracked
from metaqa.settings.method import HEAD
from metaqa.tables.evaluation import score_table
from metaqa.tables.extractor import extract
from metaqa.tables.kinds import Kind, Sheet
from metaqa.tables.table import Table

_POOL = 24  # the first rows, from which labels are drawn


def score_draw(
    kind: Kind, labels: Sheet, gold: Sheet, reader: Reader, reranker: str, reading: Any = "auto"
) -> tuple[dict[str, Any], Table]:
    """What `score_table` gives for the `gold` rows, and the table."""
    with TemporaryDirectory() as documents:  # `extract` reads all that a folder holds
        for name in labels | gold:
            Path(documents, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(kind.files[name], Path(documents, name))
        fields = kind.folder / "fields.toml"
        table = extract(
            documents, fields, labels or None, model=reader, reranker=reranker, reading=reading
        )
        return score_table(gold, table, documents=documents), table


def f1_of(scores: Mapping[str, Any]) -> float:
    """In percent. Cells that are all rightly left empty have no F1, and count as 100."""
    return 100.0 if scores["f1"] is None else float(scores["f1"])


def score_kinds(
    kinds: Sequence[Kind],
    reader: Reader,
    shots: Sequence[int],
    seeds: range,
    queries: int | None,
    reranker: str,
) -> dict[str, Any]:
    """As `score_episodes`, with each kind as a task. Its EM is the share of right cells."""
    pool = max(*shots, min(_POOL, *(len(kind.gold()) // 2 for kind in kinds)))
    rows = slice(pool), slice(pool, queries and pool + queries)
    draws = [
        (count, kind, kind.draw(count, seed, *rows))
        for count in shots
        for kind in kinds
        for seed in (seeds if count else seeds[:1])
    ]
    by_shots: dict[int, dict[str, list[dict[str, float]]]] = {}
    for count, kind, sheets in tracked(draws, len(draws), "episode"):
        with quietly():
            began = time.perf_counter()
            scores = score_draw(kind, *sheets, reader, reranker)[0]["all"]
        outcome = {"f1": f1_of(scores), "em": 100 * scores["right"] / scores["cells"]}
        outcome["seconds"] = time.perf_counter() - began
        by_shots.setdefault(count, {}).setdefault(kind.name, []).append(outcome)
    return {
        "shots": {str(n): summarise_draws(own) | {"adapter": HEAD} for n, own in by_shots.items()},
        "model": reader.sources,
        "adapter": HEAD,
        "adapter_settings": {"reranker": reranker},
        "decoder": "exact",
        "data": " ".join([*(kind.digest for kind in kinds), str(pool)]),
        "episodes": len(seeds),
        "seed": seeds.start,
        "queries": queries,
    }
