"""Fitting a head's weights to a few labels, which is a convex problem.

The weights are `mean + spread * u`, where u minimises the labels' cross-entropy plus |u|² / 2.
So `mean` and `spread` are a Gaussian prior, and the fit is its most probable head.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from metaqa.heads.spans import Spans, split_weights

_MOST_STEPS = 200
TOLERANCE = 1e-3  # a step that gains less than this share of the loss ends the fit


@dataclass(frozen=True)
class Problem:
    """The labelled questions of one field, each of which has a right candidate, and a prior."""

    features: np.ndarray  # [tokens, features]
    spans: Spans
    mean: np.ndarray  # [weights]
    spread: np.ndarray  # [weights]

    def solve(self, tolerance: float = TOLERANCE) -> np.ndarray:
        """The best u, by L-BFGS."""
        from scipy.optimize import minimize  # slow to import, and answering does without

        options = {"maxiter": _MOST_STEPS, "ftol": tolerance, "gtol": 0, "maxcor": 6}
        start = np.zeros(len(self.mean))
        # NumPy and SciPy each bring a pool of threads, and on such thin products the two fight.
        with _thread_pools().limit(limits=1, user_api="blas"):
            found = minimize(self.loss, start, method="L-BFGS-B", jac=True, options=options)
        return np.asarray(found.x)

    def loss(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        logs = self.spans.log_probabilities(self._scores(self.mean + self.spread * u))
        slopes = np.exp(logs) - self.spans.target
        return u @ u / 2 - logs @ self.spans.target, u + self._gradient(slopes)

    def through_hessian(self, u: np.ndarray, vector: np.ndarray, tolerance: float) -> np.ndarray:
        """The inverse of the loss's Hessian at u, times `vector`, by conjugate gradients."""
        from scipy.sparse.linalg import LinearOperator, cg

        spans = self.spans
        chances = np.exp(spans.log_probabilities(self._scores(self.mean + self.spread * u)))

        def times(direction: np.ndarray) -> np.ndarray:
            moved = chances * self._scores(self.spread * direction)
            slopes = moved - chances * np.add.reduceat(moved, spans.bounds)[spans.owner]
            return np.asarray(direction + self._gradient(slopes))

        hessian = LinearOperator((len(u), len(u)), times, dtype=float)
        return np.asarray(cg(hessian, vector, rtol=tolerance, maxiter=_MOST_STEPS)[0])

    def between_prototypes(self) -> np.ndarray:
        """A prototypical network's u: the right candidates' mean features, less the others'.

        With two classes, the nearer mean is found by a score that is linear in that difference.
        """
        return self._gradient(prototype_slopes(self.spans.target))

    def _scores(self, weights: np.ndarray) -> np.ndarray:
        of_tokens, of_traits = split_weights(weights, self.spans.traits.shape[1])
        by_token = self.features @ of_tokens.astype(self.features.dtype)
        return np.asarray(self.spans.scores(by_token.astype(float), of_traits))

    def _gradient(self, slopes: np.ndarray) -> np.ndarray:
        """That of `slopes · scores`, with respect to u."""
        by_token, of_traits = self.spans.gradients(slopes, len(self.features))
        of_tokens = self.features.T @ by_token.astype(self.features.dtype)
        return np.asarray(self.spread * np.concatenate([of_traits, of_tokens.ravel()]))


class AnyRightProblem(Problem):
    """Any one of a question's right candidates will do, so the fit chooses among them.

    That loss is not convex. The solver finds the optimum nearest to the prior's mean.
    """

    def loss(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        spans = self.spans
        logs = spans.log_probabilities(self._scores(self.mean + self.spread * u))
        of_right = np.where(spans.target > 0, logs, -np.inf)
        totals = np.logaddexp.reduceat(of_right, spans.bounds)
        slopes = np.exp(logs) - np.exp(of_right - totals[spans.owner])
        return u @ u / 2 - totals.sum(), u + self._gradient(slopes)


def prototype_slopes(target: np.ndarray) -> np.ndarray:
    """Each candidate's share of the right candidates' mean, less its share of the others'."""
    wrong = target == 0
    return np.asarray(target / target.sum() - wrong / max(wrong.sum(), 1))


@cache
def _thread_pools() -> ThreadpoolController:
    """Those that are loaded at the first call."""
    return ThreadpoolController()
