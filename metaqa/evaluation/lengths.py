"""Settings fitted to the lengths of the training answers: two limits and a prior."""

import numpy as np

from metaqa.settings import ReaderSettings

_PRIOR_BANDWIDTH = 0.35  # in log tokens
_PRIOR_FLOOR = 0.02  # the share of the prior that is spread evenly
_PRIOR_LENGTHS = 1024  # longer answers share the last entry


def fit_length_threshold(answer_tokens: np.ndarray) -> int:
    """The least k for which the length penalty spares 95% of these answers."""
    if not len(answer_tokens):
        return 0  # every label is the one-token "no answer"
    return int(np.quantile(answer_tokens, 0.95, method="inverted_cdf")) - 1


def fit_max_answer_tokens(answer_tokens: np.ndarray) -> int:
    """The usual limit, or more if over 2% of these answers need it."""
    usual = ReaderSettings().max_answer_tokens
    if not len(answer_tokens):
        return usual
    return max(usual, int(np.quantile(answer_tokens, 0.98, method="inverted_cdf")))


def fit_length_prior(answer_tokens: np.ndarray, longest: int) -> tuple[float, ...]:
    """log P(length) for lengths 1 to `longest`, or to 1,024 if that is less.

    A hundred answers leave gaps, so each is spread over its neighbours in log length.
    """
    if not len(answer_tokens):
        return ()
    longest = min(longest, _PRIOR_LENGTHS)
    seen, counts = np.unique(np.minimum(answer_tokens, longest), return_counts=True)
    distance = np.log(np.arange(1, longest + 1)) - np.log(seen)[:, None]
    kernels = np.exp(-0.5 * (distance / _PRIOR_BANDWIDTH) ** 2)
    density = counts @ (kernels / kernels.sum(1, keepdims=True)) / counts.sum()
    return tuple(np.log((1 - _PRIOR_FLOOR) * density + _PRIOR_FLOOR / longest).tolist())
