"""The spans of one document that may be a field's value, and a head's scores for them."""

from typing import NamedTuple

import numpy as np

from metaqa.heads.head import Head
from metaqa.heads.spans import ROLES, Spans
from metaqa.tables.encoding import Encoded, Mark

# What a span is known by beside its tokens' states, with the mean and spread of each one's weight.
# They were chosen on documents that no reported score is from.
TRAITS = {
    "absent": (0.0, 1.5),
    "the reader's margin": (0.15, 0.1),
    "its margin nearby": (0.2, 0.1),
    "its best margin in the window": (0.0, 0.1),
    "its margin less the document's best": (0.0, 0.1),
    "words without a capital": (0.0, 0.5),
    "one token": (0.0, 0.7),
    "log length": (0.0, 0.7),
    "its square": (0.0, 0.2),
    "log of the distance from the start": (-0.5, 0.5),
    "near the end": (0.0, 1.0),
    "cuts a run of capitals on the left": (-1.0, 1.0),
    "on the right": (-1.0, 1.0),
    "starts a line": (0.0, 1.0),
    "ends a line": (0.0, 1.0),
    "crosses a line": (0.0, 1.0),
}
MEANS_FOR_NAMES = {"absent": -1.0, "words without a capital": -1.5}
_NEAR_CHARS = 500


class Candidates(NamedTuple):
    """N spans. "Absent" is not among them: it scores the weight of the first trait."""

    states: np.ndarray  # [tokens, layers * width]
    first: np.ndarray  # [N]: tokens
    last: np.ndarray  # [N]
    places: np.ndarray  # [N, 2]: characters of the document
    traits: np.ndarray  # [N, traits]

    @classmethod
    def of(cls, read: Encoded, size: int, longest: int | None, several: bool) -> "Candidates":
        """The mentions; or, given `longest`, every run of words of up to so many tokens.

        `size` is the document's, in characters.
        """
        if longest:
            first, last = _runs(read.marks, longest, Mark.PAD | Mark.SEMICOLON * several)
            places = np.column_stack([read.offsets[first, 0], read.offsets[last, 1]])
        else:
            first, last, places = read.mentions[:, 0], read.mentions[:, 1], read.mentions[:, 2:]
        return cls(read.states, first, last, places, _traits(read, size, first, last))

    def scores(self, head: Head) -> np.ndarray:
        """[N]: each one's lead over "absent"."""
        by_token = np.zeros((len(self.states), len(ROLES)))
        if head.matrix.size and len(self.first):
            by_token = head.by_token(self.states.astype(np.float32)).astype(float)
        length, nothing = self.last - self.first + 1, np.zeros(0)
        spans = Spans(self.first, self.last, length, 1, self.traits, nothing, nothing, nothing)
        return np.asarray(spans.scores(by_token, head.traits) - head.traits[0])

    def only(self, chosen: np.ndarray) -> "Candidates":
        """These spans, with just the tokens that they need."""
        first, last = self.first[chosen], self.last[chosen]
        edges = np.bincount(first - 1, minlength=(size := len(self.states) + 1))
        kept = np.flatnonzero((edges - np.bincount(last + 2, minlength=size)).cumsum())
        first, last = np.searchsorted(kept, [first, last])
        return Candidates(self.states[kept], first, last, self.places[chosen], self.traits[chosen])


def _runs(marks: np.ndarray, longest: int, barrier: int) -> tuple[np.ndarray, np.ndarray]:
    first = np.flatnonzero(marks & Mark.OPENS).repeat(longest)
    last = (first + np.resize(np.arange(longest), len(first))).clip(max=len(marks) - 1)
    crossed = ((marks & barrier) > 0).cumsum()
    is_run = ((marks[last] & Mark.CLOSES) > 0) & (crossed[last] == crossed[first - 1])
    return first[is_run], last[is_run]


def _traits(read: Encoded, size: int, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    def has(mark: Mark) -> np.ndarray:
        return np.asarray((read.marks & mark) == mark)

    margins, length, start = read.margins, np.log(last - first + 1), read.offsets[:, 0]
    own = margins[first, 0] + margins[last, 1]
    plain = (has(Mark.OPENS) & ~has(Mark.CAPITAL)).cumsum()
    lines = has(Mark.STARTS_LINE).cumsum()
    traits = [
        np.zeros(len(first)),
        own,
        margins[first, 2] + margins[last, 3],
        margins[first, 4],
        own - own.max(initial=-np.inf),
        plain[last] - plain[first - 1] > 0,
        first == last,
        length,
        length**2,
        np.log1p(start / _NEAR_CHARS)[first],
        np.exp((start - size) / (3 * _NEAR_CHARS))[first],
        has(Mark.CAPITAL | Mark.AFTER_CAPITAL)[first],
        has(Mark.CAPITAL | Mark.BEFORE_CAPITAL)[last],
        has(Mark.STARTS_LINE)[first],
        has(Mark.ENDS_LINE)[last],
        lines[last] > lines[first],
    ]
    return np.array(traits, np.float32).T
