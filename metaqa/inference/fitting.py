"""The decoding settings that follow from the labels that a model learns from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metaqa.evaluation.abstention import UNFITTED_THRESHOLD
from metaqa.evaluation.lengths import fit_length_prior, fit_max_answer_tokens
from metaqa.settings import ReaderSettings
from metaqa.settings.commands import ScoringSettings

_USUAL_LONGEST = ReaderSettings().max_answer_tokens


def fit_decoding(
    start: ReaderSettings,
    scoring: ScoringSettings,
    answer_tokens: Sequence[np.ndarray],
    has_unanswerable: bool,
) -> ReaderSettings:
    """`start`, with what `scoring` sets or leaves at auto. `answer_tokens` are by domain."""
    longest = scoring.max_answer_tokens
    if longest == "auto":
        needed = map(fit_max_answer_tokens, answer_tokens)
        longest = max([start.max_answer_tokens, *(n for n in needed if n > _USUAL_LONGEST)])
    threshold = scoring.abstain_above
    if threshold == "auto":
        # A fitted threshold is kept. Otherwise the labels say whether to abstain at all.
        threshold = start.abstain_above
        if threshold in (None, UNFITTED_THRESHOLD):
            threshold = UNFITTED_THRESHOLD if has_unanswerable else None
    return replace(
        start,
        max_answer_tokens=longest,
        length_prior=fit_length_prior(np.concatenate(answer_tokens), longest),
        length_prior_weight=scoring.length_prior_weight,
        abstain_above=threshold,
        calibration=(),  # these two held for the weights as they were
        min_confidence=0.0,
    )
