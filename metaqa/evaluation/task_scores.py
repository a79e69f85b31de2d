"""Means over tasks, with intervals that resample the tasks."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from metaqa.errors import UserError
from metaqa.evaluation.statistics import Difference, group_difference


def mean_with_interval(scores: Sequence[float]) -> tuple[float, list[float] | None]:
    """The mean, and its 95% interval; None if there are too few tasks to tell."""
    found = group_difference(scores, np.zeros(len(scores)))
    bounds = _bounds(found)
    return found.difference, bounds and np.clip(bounds, min(scores), max(scores)).tolist()


def summarise_draws(by_task: Mapping[str, list[dict[str, float]]]) -> dict[str, Any]:
    """The mean over tasks of each figure of their draws, which all have `f1`."""

    def by_name(name: str) -> dict[str, float]:
        each = {task: [d[name] for d in draws if name in d] for task, draws in by_task.items()}
        return {task: fmean(values) for task, values in each.items() if values}

    names = dict.fromkeys(name for draws in by_task.values() for draw in draws for name in draw)
    mean, interval = mean_with_interval([*by_name("f1").values()])
    return {name: fmean(by_name(name).values()) for name in names} | {
        "f1": mean,
        "interval": interval,
        "tasks": by_name("f1"),
        "draws": {task: [round(d["f1"], 2) for d in draws] for task, draws in by_task.items()},
    }


def compare_episodes(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """The paired difference in F1 between two results of `episodes`, by number of labels.

    It covers the draws that both made. `worse` counts the tasks on which ours scored lower.
    """
    if differing := [key for key in ("data", "seed", "queries") if ours[key] != theirs[key]]:
        raise UserError(f"the two results differ in their {differing[0]}, so they are not paired")
    found = {}
    for shots in (shots for shots in ours["shots"] if shots in theirs["shots"]):
        sides = [result["shots"][shots]["draws"] for result in (ours, theirs)]
        arm, baseline = (np.array([side[task] for task in sides[0]]).T for side in sides)
        arm, baseline = arm[: len(baseline)], baseline[: len(arm)]  # [draws, tasks]
        gap, worse = group_difference(arm, baseline), int(((arm - baseline).mean(0) < 0).sum())
        found[shots] = {"f1": gap.difference, "interval": _bounds(gap), "worse": worse}
    return found


def _bounds(found: Difference) -> list[float] | None:
    return [found.low, found.high] if np.isfinite(found.low) else None
