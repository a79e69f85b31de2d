"""Whether arms are compared at an equal amount of training."""

from collections.abc import Mapping, Sequence
from math import isclose

from metaqa.studies.records import Row

_TOLERANCE = 0.02  # an epoch's last batch may be short


def unequal_budgets(rows: Sequence[Row], windows: Mapping[str, float]) -> list[str]:
    """A warning for each row whose training windows, by label, are not its baseline's."""
    return [
        f"Unequal training: {row.label} has {windows[row.label]:,.0f} windows "
        f"and {row.baseline} has {windows[row.baseline]:,.0f}."
        for row in rows
        if row.baseline
        and row.label in windows
        and row.baseline in windows
        and not isclose(windows[row.label], windows[row.baseline], rel_tol=_TOLERANCE)
    ]
