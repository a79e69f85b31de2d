"""Means over tasks, with intervals that resample the tasks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metaqa.errors import UserError

_RESAMPLES = 4000
_FEWEST_TASKS = 6  # with fewer, a coin would let one method win them all more than 5% of the time


def mean_with_interval(scores: Sequence[float]) -> tuple[float, list[float] | None]:
    """The mean, and its 95% bootstrap interval; None if there are too few tasks to tell.

    A bootstrap over few tasks is too narrow, so its level is raised to match Student's t
    (the expanded percentile interval of Hesterberg 2015).
    """
    from scipy import stats

    values, count = np.asarray(scores, float), len(scores)
    if count < _FEWEST_TASKS:
        return float(values.mean()), None
    tail = stats.norm.cdf(np.sqrt(count / (count - 1)) * stats.t.ppf(0.025, count - 1))
    means = np.random.default_rng(0).choice(values, (_RESAMPLES, count)).mean(1)
    return float(values.mean()), np.quantile(means, [tail, 1 - tail]).tolist()


def compare_episodes(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[str, Any]:
    """The paired difference in F1 between two results of `episodes`, by number of labels.

    It covers the draws that both made. `worse` counts the tasks on which ours scored lower.
    """
    if differing := [key for key in ("data", "seed", "queries") if ours[key] != theirs[key]]:
        raise UserError(f"the two results differ in their {differing[0]}, so they are not paired")
    found = {}
    for shots in (shots for shots in ours["shots"] if shots in theirs["shots"]):
        others = theirs["shots"][shots]["draws"]
        gaps = [
            float(np.mean([a - b for a, b in zip(draws, others[task], strict=False)]))
            for task, draws in ours["shots"][shots]["draws"].items()
        ]
        gap, interval = mean_with_interval(gaps)
        found[shots] = {"f1": gap, "interval": interval, "worse": sum(g < 0 for g in gaps)}
    return found
