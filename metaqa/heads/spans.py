"""Scoring every span at once. A span's score is linear in the weights, and is built from tokens.

Each token gets one number for each of the `ROLES`: its features times that role's weights. A
span from token i to j then scores

    start[i] + end[j] + mean(inside[i..j]) + sum(tagged[i..j]) + before[i - 1] + after[j + 1]

plus a weighted sum of its `TRAITS`. "Absent" scores absent[first token] plus its traits. So the
cost grows with the tokens, and hardly with the number of spans.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metaqa.heads.reading import Reading

ROLES = ("start", "end", "inside", "tagged", "before", "after", "absent")
TRAITS = (
    "span's own score",
    "absent's own score",
    "absent",
    "one token",
    "log length",
    "its square",
)
Array = Any  # of numpy, or of torch where a prior is learned


class Spans(NamedTuple):
    """The N candidates of Q questions, whose T tokens lie end to end."""

    first: Array  # [N]
    last: Array  # [N]
    length: Array  # [N], in tokens
    is_span: Array  # [N]: 1, or 0 for "absent"
    traits: Array  # [N, traits]
    owner: Array  # [N]: the question
    bounds: Array  # [Q]: each question's first candidate
    target: Array  # [N]: the right candidates of a question share 1

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "Spans":
        counts = [len(reading.first) for reading in readings]
        owner, bounds = np.repeat(np.arange(len(counts)), counts), np.cumsum([0, *counts[:-1]])
        shift = np.cumsum([0, *(len(reading.offsets) for reading in readings)])[owner]
        first = np.concatenate([reading.first for reading in readings]) + shift
        last = np.concatenate([reading.last for reading in readings]) + shift
        own = np.concatenate([r.reader_scores - r.best_score for r in readings])
        target = np.concatenate([r.right / max(r.right.sum(), 1) for r in readings])
        is_span, length = np.ones(len(owner)), (last - first + 1).astype(float)
        is_span[bounds] = 0
        absent, size = 1 - is_span, np.log(length)
        traits = [own * is_span, own * absent, absent, (length == 1) * is_span, size, size**2]
        return cls(first, last, length, is_span, np.stack(traits, 1), owner, bounds, target)

    def scores(self, by_token: Array, trait_weights: Array) -> Array:
        """[N], from each token's number for each role, [T, roles]."""
        start, end, inside, tagged, before, after, absent = by_token.T
        inside, tagged, i, j = inside.cumsum(0), tagged.cumsum(0), self.first, self.last
        opening, closing = start[1:] + before[:-1] - tagged[:-1], (end + tagged)[:-1] + after[1:]
        spans = opening[i - 1] + closing[j] + (inside[j] - inside[i - 1]) / self.length
        return spans * self.is_span + absent[i] * (1 - self.is_span) + self.traits @ trait_weights

    def gradients(self, slopes: np.ndarray, tokens: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of `slopes · scores`, with respect to the two arguments of `scores`."""

        def at_edges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.bincount(self.first, values, tokens), np.bincount(self.last, values, tokens)

        def over_insides(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
            return np.asarray(np.cumsum(starts - ends) + ends)

        of_spans = slopes * self.is_span
        starts, ends = at_edges(of_spans)
        inside, tagged = over_insides(*at_edges(of_spans / self.length)), over_insides(starts, ends)
        absent = np.bincount(self.first[self.bounds], slopes[self.bounds], tokens)
        by_role = [starts, ends, inside, tagged, np.roll(starts, -1), np.roll(ends, 1), absent]
        return np.stack(by_role, 1), slopes @ self.traits

    def log_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """One softmax for each question."""
        shifted = scores - np.maximum.reduceat(scores, self.bounds)[self.owner]
        totals = np.add.reduceat(np.exp(shifted), self.bounds)
        return np.asarray(shifted - np.log(totals)[self.owner])


def split_weights(weights: Array, traits: int = len(TRAITS)) -> tuple[Array, Array]:
    """A head's flat weights, as the tokens', [features, roles], and the traits'."""
    return weights[traits:].reshape(-1, len(ROLES)), weights[:traits]
