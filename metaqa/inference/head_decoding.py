"""A head's scores to a question's candidate answers."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from metaqa.data.windows import Windows
from metaqa.heads.head import Head
from metaqa.heads.reading import States, reading_of
from metaqa.inference.decoding import Candidates
from metaqa.settings import Decoder

_CANDIDATES, _RIVALS = 100, 20


def decode_with_head(
    head: Head, windows: Windows, states: Iterable[States], decoder: Decoder = "exact"
) -> Candidates:
    """From one question's windows. One softmax covers all their spans, and "absent".

    The first span is the one with the best expected F1, were the truth drawn from that softmax.
    The margin is the log of the same for "absent", less the log of the span's. The `robustqa`
    decoder takes the likeliest span of two tokens or more that spares a window's last.
    """
    readings = [
        reading_of(
            windows.select(np.array([row])), [States(head.by_token(s), logits)], head.longest
        )
        for row, (s, logits) in enumerate(states)
    ]
    best = max(reading.best_score for reading in readings)
    doubter = min(readings, key=lambda reading: reading.reader_scores[0])
    absent, totals = 0.0, []
    found: list[tuple[list[int], float]] = []
    for reading in readings:
        scores = head.scores(reading._replace(best_score=best))
        absent = scores[0] if reading is doubter else absent
        first, last, scores = reading.first[1:], reading.last[1:], scores[1:]
        if decoder == "robustqa":
            scores[(first == last) | (last == last.max())] = -np.inf
        totals.append(np.logaddexp.reduce(scores))
        top = np.argsort(-scores, kind="stable")[:_CANDIDATES]
        edges = np.hstack([reading.offsets[first[top]], reading.offsets[last[top]]])
        found += zip(edges.tolist(), scores[top].tolist(), strict=True)
    total = np.logaddexp.reduce([absent, *totals])
    # Chances are relative to the best span's until the end, so that none rounds to 0.
    peak = max(score for _, score in found)
    if peak == -np.inf:
        return Candidates({}, 1.0, by_head=True)
    chances: dict[tuple[int, int], float] = defaultdict(float)  # windows overlap, and so add up
    inner = {}
    for (left, after, before, right), score in found:
        if score > -np.inf:
            chances[left, right] += np.exp(score - peak)
            inner[left, right] = after, before
    places = sorted(chances, key=chances.__getitem__, reverse=True)[:_CANDIDATES]
    rivals = places[: 1 if decoder == "robustqa" else _RIVALS]
    expected = _overlaps(np.array(rivals)) @ [chances[place] for place in rivals]
    places.insert(0, places.pop(int(expected.argmax())))
    spans = {place: float(chances[place] * np.exp(peak - total)) for place in places}
    margin = float(absent - peak - np.log(expected.max()))
    no_answer = float(np.exp(absent - total))
    return Candidates(spans, no_answer, margin, inner, decoder == "robustqa", by_head=True)


def _overlaps(spans: np.ndarray) -> np.ndarray:
    """The F1 of each span against each, [n, n], counted in characters."""
    starts, ends = spans.T
    shared = np.minimum(ends[:, None], ends) - np.maximum(starts[:, None], starts)
    sizes = (ends - starts)[:, None] + (ends - starts)
    return np.asarray(np.maximum(2 * shared.clip(0) / sizes.clip(1), np.eye(len(spans))))
