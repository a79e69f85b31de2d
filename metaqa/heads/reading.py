"""What a head sees of one question: its tokens' states, and its candidate answers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metaqa.data.targets import Target
from metaqa.data.windows import Windows


class States(NamedTuple):
    """What a reader makes of one window."""

    states: np.ndarray  # [tokens, layers * width]: the chosen layers, side by side
    logits: np.ndarray  # [tokens, 2]: start and end


def head_layers(depth: int) -> tuple[int, ...]:
    """Those halfway and five sixths of the way up. The last has kept little but its answer."""
    return tuple(sorted({max(round(depth / 2), 1), max(round(depth * 5 / 6), 1)}))


class Reading(NamedTuple):
    """A question's windows, end to end, without the question's own tokens.

    Each window keeps its first token, its passage, and one token on either side of that.
    Candidate 0 is "absent", and lies on the first token of the window that doubts it most.
    """

    states: np.ndarray  # [tokens, layers * width]
    offsets: np.ndarray  # [tokens, 2]: characters of the passage
    first: np.ndarray  # [candidates]: tokens
    last: np.ndarray  # [candidates]
    reader_scores: np.ndarray  # [candidates]
    best_score: float  # the reader's, of any span
    right: np.ndarray  # [candidates]: whether the label accepts it. All false if none fits


def kept_tokens(row: np.void) -> np.ndarray:
    """The positions in a window that a `Reading` keeps."""
    lead, count, length = int(row["lead"]), int(row["count"]), int(row["length"])
    return np.array([0, *range(lead - 1, lead + count), min(lead + count, length - 1)])


def reading_of(
    windows: Windows, states: Sequence[States], longest: int, label: Target | None = None
) -> Reading:
    """From one question's windows, with spans of up to `longest` tokens.

    A label with no spans says that the field is absent.
    """
    parts, size, absent = [], 0, (np.inf, 0)
    for row, (values, logits) in zip(windows.rows, states, strict=True):
        kept, count = kept_tokens(row), int(row["count"])
        offsets = windows.offsets[row["first"] : row["first"] + count]
        first, extra = np.divmod(np.arange(count * (band := min(longest, count))), band)
        first, last = (ends[first + extra < count] for ends in (first, first + extra))
        scores = logits[row["lead"] + first, 0] + logits[row["lead"] + last, 1]
        golds = label.in_window(offsets, 0)[0][1:] if label else np.empty((0, 2), int)
        right = np.isin(first * count + last, golds @ [count, 1])
        places = np.pad(offsets, ((2, 1), (0, 0)))
        parts.append((values[kept], places, first + size + 2, last + size + 2, scores, right))
        absent, size = min(absent, (float(logits[0].sum()), size)), size + len(kept)
    values, places, first, last, scores, right = map(np.concatenate, zip(*parts, strict=True))
    score, anchor = absent
    is_absent = label is not None and not len(label.spans)
    return Reading(
        values,
        places,
        np.r_[anchor, first],
        np.r_[anchor, last],
        np.r_[score, scores],
        float(scores.max()),
        np.r_[is_absent, right],
    )
