"""Training targets of several spans. They are characters, so any tokenizer can be given them."""

from typing import NamedTuple

import numpy as np

from metaqa.data.alignment import whole_words
from metaqa.data.matching import loose_matches
from metaqa.examples import Example


class Target(NamedTuple):
    """The spans that one question is trained toward, in place of its one gold span."""

    spans: np.ndarray  # [spans, 2]: start and end in the passage
    # [spans]: a teacher's probabilities, and what they leave of 1 is "no answer".
    # None: any one of the spans is right.
    probabilities: np.ndarray | None = None

    def in_window(self, offsets: np.ndarray, lead: int) -> tuple[np.ndarray, np.ndarray]:
        """First and last positions, [n, 2], and weights, [n], in a window with these offsets.

        The first row is "no answer" at position 0. It stands for all that the window lacks.
        """
        starts, ends = self.spans.T
        firsts = np.searchsorted(offsets[:, 1], starts, "right")
        lasts = np.searchsorted(offsets[:, 0], ends) - 1
        whole = (starts >= offsets[0, 0]) & (ends <= offsets[-1, 1]) & (firsts <= lasts)
        places = np.stack([firsts, lasts], 1)[whole] + lead
        weights = np.ones(whole.sum()) if self.probabilities is None else self.probabilities[whole]
        return np.vstack([[0, 0], places]), np.append(max(1 - weights.sum(), 0), weights)


def every_occurrence(example: Example) -> Target | None:
    """The gold spans, and the other places where the passage has one's text as whole words."""
    spans = {(answer.start, answer.end) for answer in example.answers}
    for text in {answer.text for answer in example.answers}:
        spans.update(whole_words(example.context, list(loose_matches(example.context, text))))
    return Target(np.array(sorted(spans))) if len(spans) > 1 else None
