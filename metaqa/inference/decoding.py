"""Logits to spans of the passage, and spans to a prediction."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metaqa.evaluation.metrics import normalise, score_answer
from metaqa.examples import DocumentAnswer, Prediction
from metaqa.inference.span_edges import trim_punctuation, whole_characters
from metaqa.settings import Decoder, ReaderSettings

_Answer = Prediction | DocumentAnswer
_CANDIDATES = 500
_ROBUSTQA_TOP = 20
_EXPECTED_F1_SPANS, _EXPECTED_F1_TEMPERATURE = 10, 2.0


@dataclass(frozen=True)
class ScoredSpans:
    """One question's likeliest spans, best first, as character offsets with their probability."""

    spans: dict[tuple[int, int], float]
    no_answer: float = 0.0  # its probability
    margin: float = 0.0  # its score minus the best span's
    # For each span, where its first token ends and where its last token starts.
    token_edges: dict[tuple[int, int], tuple[int, int]] = field(
        default_factory=dict, repr=False, compare=False
    )
    verbatim: bool = field(default=False, repr=False, compare=False)  # edges stay the tokens'
    by_head: bool = field(default=False, repr=False, compare=False)


def decode(
    rows: np.ndarray,
    logits: Sequence[np.ndarray],
    offsets: np.ndarray,
    settings: ReaderSettings,
    decoder: Decoder = "exact",
) -> ScoredSpans:
    """Spans from one question's window `rows` and their logits, [2, window length] each.

    A span's score is start logit + end logit, maximised over the windows that hold it. The score
    of "no answer" is that sum at position 0, minimised over windows. One softmax covers them all.
    """
    if not len(rows):
        return ScoredSpans({})
    base = int(rows["first"][0])
    size = int(rows["first"][-1] + rows["count"][-1]) - base
    longest = min(settings.max_answer_tokens, int(rows["count"].max()))
    scores = np.full((size, longest), -np.inf)  # [first token, length - 1]
    for row, (start, end) in zip(rows, logits, strict=True):
        lead, count, at = int(row["lead"]), int(row["count"]), int(row["first"]) - base
        if decoder == "robustqa":
            start, end = _robustqa_cut(start, lead + count), _robustqa_cut(end, lead + count)
        ends = np.concatenate([end[lead : lead + count], np.full(longest - 1, -np.inf)])
        band = start[lead : lead + count, None] + sliding_window_view(ends, longest)
        np.maximum(scores[at : at + count], band, out=scores[at : at + count])
    if decoder == "robustqa":
        scores[:, 0] = -np.inf  # it allows no one-token span, and knows no prior
    elif settings.length_prior:
        prior = np.take(settings.length_prior, np.arange(longest), mode="clip")
        likeliest = max(settings.length_prior[: settings.max_answer_tokens])
        scores += settings.length_prior_weight * (prior - likeliest)

    flat = scores.ravel()
    best = flat.max()
    if not np.isfinite(best):
        return ScoredSpans({})
    margin = min(float(start[0] + end[0]) for start, end in logits) - best
    total = np.logaddexp(np.log(np.exp(flat - best).sum()), margin)
    cutoff = np.partition(flat, -min(_CANDIDATES, flat.size))[-min(_CANDIDATES, flat.size)]
    top = np.flatnonzero((flat >= cutoff) & np.isfinite(flat))
    top = top[np.argsort(-flat[top], kind="stable")[:_CANDIDATES]]
    first, extra = np.divmod(top, longest)
    edges = np.hstack([offsets[base + first], offsets[base + first + extra]]).tolist()
    probabilities = np.exp(flat[top] - best - total).tolist()
    spans: dict[tuple[int, int], float] = {}
    inner = {}
    for (left, after, before, right), probability in zip(edges, probabilities, strict=True):
        if (left, right) not in spans:  # byte-level tokens can share a character
            spans[left, right], inner[left, right] = probability, (after, before)
    no_answer = float(np.exp(margin - total))
    return ScoredSpans(spans, no_answer, float(margin), inner, decoder == "robustqa")


def _robustqa_cut(logits: np.ndarray, passage_end: int) -> np.ndarray:
    """Only a window's 20 best positions, question included, and never its last passage token."""
    kept = np.full_like(logits, -np.inf)
    top = np.argsort(logits)[-_ROBUSTQA_TOP:]
    kept[top] = logits[top]
    kept[passage_end - 1] = -np.inf
    return kept


def average(by_model: Sequence[ScoredSpans]) -> ScoredSpans:
    """An ensemble's candidates. Spans are characters, so models need not share a tokenizer."""
    if len(by_model) == 1:
        return by_model[0]
    spans: dict[tuple[int, int], float] = defaultdict(float)
    for found in by_model:
        for place, probability in found.spans.items():
            spans[place] += probability / len(by_model)
    return ScoredSpans(
        dict(sorted(spans.items(), key=lambda item: -item[1])),
        sum(found.no_answer for found in by_model) / len(by_model),
        sum(found.margin for found in by_model) / len(by_model),
        {place: inner for found in by_model for place, inner in found.token_edges.items()},
        all(found.verbatim for found in by_model),
        all(found.by_head for found in by_model),
    )


def choose(
    candidates: ScoredSpans, context: str, runners_up: int = 0, abstain_above: float | None = None
) -> Prediction:
    """The best span, with runners-up that neither overlap nor repeat a better one.

    The exact decoder's spans lose stray punctuation that shares a token with their edge, and
    grow to whole characters.
    """
    chosen: list[Prediction] = []
    for place, probability in candidates.spans.items():
        text = context[slice(*place)].strip()
        start = context.index(text, place[0])
        end = start + len(text)
        if any(start <= other.start and other.end <= end for other in chosen):
            continue  # most are so, and tidying their edges is slow
        if text and not candidates.verbatim:
            if inner := candidates.token_edges.get(place):
                start, end = trim_punctuation(context, start, end, *inner)
            start, end = whole_characters(context, start, end)
            text = context[start:end]
        found = Prediction(text, start, end, probability, candidates.margin)
        if text and not repeats(found, chosen):
            chosen.append(found)
            if len(chosen) > runners_up:
                break
    expected = _expected_f1(chosen[0].text, candidates, context) if chosen else 0.0
    if not chosen or (abstain_above is not None and candidates.margin > abstain_above):
        chosen.insert(0, Prediction(confidence=candidates.no_answer))
    best = replace(chosen[0], by_head=candidates.by_head)
    rest = tuple(chosen[1 : runners_up + 1])
    return replace(best, no_answer_margin=candidates.margin, runners_up=rest, expected_f1=expected)


def repeats(answer: _Answer, others: Iterable[_Answer]) -> bool:
    """Whether the answer overlaps one of the others, or has the same normalised text."""
    return any(
        (answer.start < other.end and other.start < answer.end)
        or normalise(answer.text) == normalise(other.text)
        for other in others
    )


def _expected_f1(text: str, candidates: ScoredSpans, context: str) -> float:
    """The mean F1 of `text` against the likeliest spans, weighted by their softened probability."""
    top = list(islice(candidates.spans.items(), _EXPECTED_F1_SPANS))
    weights = np.array([p for _, p in top]) ** (1 / _EXPECTED_F1_TEMPERATURE)
    scores = [score_answer(text, [context[slice(*place)]])[1] for place, _ in top]
    return float(weights @ scores / (weights.sum() or 1))
