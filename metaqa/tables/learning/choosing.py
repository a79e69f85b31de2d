"""From a head's scores to a cell. Candidates that spell one value pool their probability."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from metaqa.data.matching import Span
from metaqa.documents.reading import Document
from metaqa.evaluation.calibration import sigmoid
from metaqa.heads.decoding import Pool, log_total, pool
from metaqa.heads.head import Column
from metaqa.tables.cells import Cell, Status, Value
from metaqa.tables.learning.candidates import FieldCandidates, trimmed

_LEAST_PROBABILITY, _NEGLIGIBLE = 0.005, 12.0  # the second is in log odds behind the best candidate
_RUNNERS_UP = 4


class _Rule(NamedTuple):
    """How scores become a cell. The numbers were chosen on documents that no score is from."""

    lead: float  # that spans get over "absent", in log odds
    least_log_odds: float  # against "absent", of a value that is given
    least_probability: float  # of a field's one value
    shrinking: tuple[float, float]  # of the log odds of an empty cell, and of one with a value
    sure: float  # the least confidence of a cell that is not marked as unsure

    @classmethod
    def for_head(cls, several: bool, rows: int) -> "_Rule":
        """A head fits its own rows better than new ones, where right spans score lower."""
        return cls(2.0 if several and rows else 0.5, 0.0, 0.0, (0.6, 0.6), 0.7)

    @classmethod
    def for_reranker(cls, several: bool, rows: int) -> "_Rule":
        """A value raises the expected F1 if its probability is over half that F1.

        That F1 grows with the rows. On new kinds of document, a reranker is too sure of "absent".
        """
        least = 0.17 + 0.15 * rows / (rows + 4)
        return cls(0.0, logit(least if several else 0.2), least, (0.65, 0.9), 0.8)


def choose(found: FieldCandidates, column: Column) -> Cell:
    document, field, kind = found.document, found.field, found.field.kind

    @cache
    def value_of(index: int) -> tuple[str, Span]:
        value, place = found.value(index)
        if kind.is_ambiguous(value):
            shown = kind.shown_order(document.text)
            value = kind.settled(value, column.day_first if shown is None else shown)
        return value, place

    def key_of(index: int) -> str | None:
        is_read = found.mention[index] >= 0  # so the type need not read its value again
        return (kind.key if is_read else field.key)(value_of(index)[0]) or None

    scored = found.scored(column.head)
    reranked = column.head.reranked(scored, field.asked)
    profile = column.head.reranker and column.head.profile
    rows = 0 if profile and not profile.labels else column.rows  # that the head has learned from
    rule = (_Rule.for_reranker if reranked else _Rule.for_head)(field.several, rows)
    scores, elsewhere = reranked or (scored.scores, 0.0)
    scores[1:] += rule.lead
    pools = pool(scores, key_of, _NEGLIGIBLE)
    taken = _distinct(pools, found, rule.least_log_odds) if field.several else pools[:1]
    count = sum(1 for answer in taken if answer.log_odds > rule.least_log_odds)
    if field.several:
        probabilities = [sigmoid(answer.log_odds) for answer in taken]
        each = [p if number < count else 1 - p for number, p in enumerate(probabilities)]
        of_cell = float(np.prod(each)) * (1 - elsewhere)
    else:
        total = log_total(scores) - np.log1p(-min(elsewhere, 1 - _LEAST_PROBABILITY))
        probabilities = [float(np.exp(answer.log_odds - total)) for answer in taken]
        count *= max(probabilities, default=0) >= rule.least_probability
        of_cell = probabilities[0] if count else float(np.exp(-total))
    confidence, *of_values = (
        sigmoid(rule.shrinking[bool(count)] * logit(p) + column.confidence_shift)
        for p in (of_cell, *probabilities)
    )
    best = [
        Value.at(document, value_of(answer.best)[1], value_of(answer.best)[0], own)
        for answer, own in zip(taken[: count or 1], of_values, strict=False)
    ]
    values = tuple(sorted(best[:count], key=lambda value: value.start or 0))
    # Until it has seen labels, a reader often finds nothing where there is a value.
    may_have_missed = bool(best) and not count and not rows
    if may_have_missed or any(
        kind.is_ambiguous(v.value) or not field.can_read(v.value) for v in values
    ):
        confidence /= 2
    status: Status = "unsure" if confidence < rule.sure else "found" if values else "absent"
    guess = best[0] if best and status == "unsure" and not values else None
    others = (value_of(answer.best) for answer in pools if answer not in taken[:count])
    runners_up = tuple(
        Value(value, document.text[start:end], start, end, document.page(start), 0.0)
        for value, (start, end) in islice(others, _RUNNERS_UP)
    )
    cell = Cell(status, values, round(confidence, 4), guess=guess, runners_up=runners_up)
    margins = found.spans.features[:, column.head.features.index("margin")]
    # The reader gives one answer, and often a description such as "the parties" in place of a name.
    may_yield = kind.is_parsed and not field.several and count and margins[taken[0].best] <= 0
    if found.unreadable and (not count or may_yield):
        return _with_unreadable(cell, document, found.unreadable, column)
    return cell


def _with_unreadable(cell: Cell, document: Document, place: Span, column: Column) -> Cell:
    """The reader points at text that the type cannot read, so a person should look at it.

    It takes the cell's place, unless the labels have shown such answers to be wrong. It is then
    only the guess in an empty cell; or nothing, if most rows that lack the field had such a one.
    It is also only a guess beside a value that a fitted head is sure of.
    """
    (start, end), (beside_values, in_absent_rows) = trimmed(document, place), column.false_alarms
    overlaps = any((v.start or 0) < end and start < (v.end or 0) for v in cell.values)
    if in_absent_rows > 0.5 or (cell.values and (overlaps or beside_values or in_absent_rows)):
        return cell
    confidence = round(min(cell.confidence, 1 - cell.confidence), 4)
    text = Value.at(document, (start, end), " ".join(document.text[start:end].split()), confidence)
    if in_absent_rows or (cell.status == "found" and column.rows):
        return replace(cell, status="unsure", confidence=min(cell.confidence, 0.5), guess=text)
    return Cell("unsure", (text,), confidence, runners_up=cell.values + cell.runners_up)


def _distinct(pools: Sequence[Pool[str]], found: FieldCandidates, least: float) -> list[Pool[str]]:
    """The values over `least` log odds, and the next. None overlaps or repeats a better one."""
    taken: list[Pool[str]] = []
    for answer in pools:
        if taken and taken[-1].log_odds <= least:
            break
        start, end = found.spans.places[answer.best]
        starts, ends = found.spans.places[[other.best for other in taken]].T
        repeats = any(found.field.kind.is_short_for(answer.key, other.key) for other in taken)
        if not repeats and not ((starts < end) & (start < ends)).any():
            taken.append(answer)
    return taken


def fit_shift(confidences: Sequence[float], right: Sequence[int]) -> float:
    """What to add to cells' log odds to match how many were right. Its prior is N(0, 1)."""
    from scipy.optimize import brentq

    def gradient(shift: float) -> float:
        return shift + sum(sigmoid(logit(c) + shift) for c in confidences) - sum(right)

    return float(brentq(gradient, -len(right) - 1, len(right) + 1))


def logit(probability: float) -> float:
    probability = min(max(probability, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)
    return float(np.log(probability / (1 - probability)))
