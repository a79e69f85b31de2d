"""Fitting a head's weights to a few labels.

The weights change by `std * u`, where u minimises

    |u|² / 2 - Σ over groups of log P(any right candidate of the group)

So `std` is that of a Gaussian prior, and the fit is the most probable head. The loss is convex
if each group has one right candidate. Otherwise the solver finds the optimum nearest to u = 0.
"""

from dataclasses import dataclass

import numpy as np

from metaqa.heads.scoring import ROLES, SoftmaxGroups, split_weights
from metaqa.heads.threads import one_blas_thread

_MOST_STEPS = 200
TOLERANCE = 1e-3  # a step that gains less than this share of the loss ends the fit


@dataclass(frozen=True)
class Problem:
    """The labels of one field, and a prior."""

    inputs: np.ndarray  # [tokens, inputs]: standardised states, and any mixtures of them
    groups: SoftmaxGroups
    offset: np.ndarray  # [candidates]: their scores at u = 0
    std: np.ndarray  # [weights]

    def solve(self, tolerance: float = TOLERANCE) -> np.ndarray:
        """The best u, by L-BFGS."""
        from scipy.optimize import minimize  # slow to import, and answering does without

        options = {"maxiter": _MOST_STEPS, "ftol": tolerance, "gtol": 0, "maxcor": 6}
        start = np.zeros(len(self.std))
        with one_blas_thread():
            found = minimize(self.loss, start, method="L-BFGS-B", jac=True, options=options)
        return np.asarray(found.x)

    def loss(self, u: np.ndarray) -> tuple[float, np.ndarray]:
        """With its gradient."""
        scores = self.offset + self._change(u)
        probabilities, of_all = self.groups.softmax(scores)
        among_right, of_right = self.groups.softmax(np.where(self.groups.is_right, scores, -np.inf))
        loss = u @ u / 2 + (of_all - of_right).sum()
        return loss, u + self._gradient(probabilities - among_right)

    def through_hessian(self, u: np.ndarray, vector: np.ndarray, tolerance: float) -> np.ndarray:
        """The inverse of the loss's Hessian at u, times `vector`, by conjugate gradients.

        It leaves out the concave term that a group with several right candidates adds.
        """
        from scipy.sparse.linalg import LinearOperator, cg

        groups = self.groups
        probabilities, _ = groups.softmax(self.offset + self._change(u))

        def times(direction: np.ndarray) -> np.ndarray:
            moved = probabilities * self._change(direction)
            mean = np.add.reduceat(moved, groups.bounds)[groups.group]
            return np.asarray(direction + self._gradient(moved - probabilities * mean))

        hessian = LinearOperator((len(u), len(u)), times, dtype=float)
        return np.asarray(cg(hessian, vector, rtol=tolerance, maxiter=_MOST_STEPS)[0])

    def between_prototypes(self) -> np.ndarray:
        """A prototypical network's u: the right candidates' mean features, less the others'.

        With two classes, the nearer mean is found by a score that is linear in that difference.
        """
        return self._gradient(prototype_weights(self.groups.is_right))

    def _change(self, u: np.ndarray) -> np.ndarray:
        """That of the candidates' scores."""
        of_tokens, of_features = split_weights(self.std * u, self.groups.features.shape[1])
        by_token = (self.inputs @ _widened(of_tokens, self.inputs.dtype))[:, : len(ROLES)]
        return np.asarray(self.groups.scores(by_token.astype(float), of_features))

    def _gradient(self, of_scores: np.ndarray) -> np.ndarray:
        """That of `of_scores · scores`, with respect to u."""
        by_token, of_features = self.groups.gradients(of_scores, len(self.inputs))
        of_tokens = (self.inputs.T @ _widened(by_token, self.inputs.dtype))[:, : len(ROLES)]
        return np.asarray(self.std * np.concatenate([of_features, of_tokens.ravel()]))


def prototype_weights(is_right: np.ndarray) -> np.ndarray:
    """Each candidate's share of the right candidates' mean, less its share of the others'."""
    return np.asarray(is_right / is_right.sum() - ~is_right / max((~is_right).sum(), 1))


def _widened(by_role: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """With eight columns, which BLAS multiplies up to twice as fast as seven."""
    wide = np.zeros((len(by_role), 8), dtype)
    wide[:, : len(ROLES)] = by_role
    return wide
