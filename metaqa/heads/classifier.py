"""Choosing one of a few classes for a whole document, by multinomial logistic regression.

Class c scores  matches[c] · shared + inputs · weights[:, c] + bias[c].  Its matches say how well
the document has the words that stand for c, so it knows something before any label. The inputs
are the document's terms and length. The fit is the most probable one under a Gaussian prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metaqa.privacy import is_shared

# Each match's prior mean and standard deviation. These and the next were chosen on documents that
# no reported score is from.
MATCHES = {
    "in_one_sentence": (3.5, 3.5),
    "anywhere": (4.0, 2.5),
    "early": (1.0, 2.0),
    "beside_question": (2.0, 3.0),
}
_BIAS_STD, _LENGTH_STD, _TERMS_STD, _ASKED_STD = 0.7, 1.0, 2.0, 1.5
LENGTH = -1  # stands among the terms for the log of a document's length


class Evidence(NamedTuple):
    """One document, as a classifier sees it."""

    matches: np.ndarray  # [classes, MATCHES]
    terms: np.ndarray  # [inputs]: hashes, or LENGTH
    values: np.ndarray  # [inputs]


@dataclass(frozen=True, eq=False)
class Classifier:
    """It holds only terms that many of a class's documents share."""

    shared: np.ndarray  # [MATCHES]
    terms: np.ndarray  # [inputs], in order
    weights: np.ndarray  # [inputs, classes]
    bias: np.ndarray  # [classes]
    counts: np.ndarray  # [classes]: its labels

    @classmethod
    def untrained(cls, bias: Sequence[float]) -> "Classifier":
        means, none = [mean for mean, _ in MATCHES.values()], np.zeros((0, len(bias)))
        return cls(*(np.array(a, np.float32) for a in (means, (), none, bias, np.zeros(len(bias)))))

    def scores(self, document: Evidence) -> np.ndarray:
        """[classes]: logits, were every class as common as the others."""
        of_terms = _inputs(document, self.terms) @ self.weights
        return np.asarray(document.matches @ self.shared + of_terms + self.bias)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """[classes], given how common each class has been."""
        odds = np.exp(scores - scores.max()) * (self.counts + 1)
        return np.asarray(odds / odds.sum())

    def fit(
        self, documents: Sequence[Evidence], classes: np.ndarray, asked: np.ndarray
    ) -> "Classifier":
        """This one, after more labels. The `asked` terms are the field's own, and no secret.

        Each class weighs alike, or a rare one would never be chosen from so few labels.
        """
        from scipy.optimize import minimize
        from scipy.special import log_softmax

        counts, size = np.bincount(classes, minlength=len(self.bias)), len(documents)
        terms = np.union1d(_common_terms(documents, classes), [LENGTH, *asked])
        inputs = np.array([_inputs(document, terms) for document in documents])
        std = np.where(
            np.isin(terms, asked), _ASKED_STD, _TERMS_STD / np.sqrt(inputs[:, 1:].sum(1).mean() + 1)
        )
        std[0] = _LENGTH_STD
        centre, matches = inputs.mean(0), np.array([document.matches for document in documents])
        # The weights are a sum of the labels' inputs, so only a few directions need be searched.
        scaled = np.column_stack([(inputs - centre) * std, np.full(size, _BIAS_STD)]) / np.sqrt(2)
        left, lengths, directions = np.linalg.svd(scaled, full_matrices=False)
        offset = np.array([self.scores(document) for document in documents])
        # Where two classes have been seen, the labels and not the prior tell where the middle is.
        shift = (
            -offset.mean(0) * (counts > 0)
            if (counts > 0).sum() > 1 and not self.counts.any()
            else 0 * counts
        )
        shift = shift - (counts > 0) * shift[counts > 0].mean()
        usual, of_matches = matches.mean(0), np.array([own for _, own in MATCHES.values()])
        weight = 1 / (counts[classes] + 1)
        weight, right = weight * size / weight.sum(), np.eye(len(counts))[classes]

        def parts(u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return u[: len(MATCHES)] * of_matches, u[len(MATCHES) :].reshape(-1, len(counts))

        def loss(u: np.ndarray) -> tuple[float, np.ndarray]:
            shared, own = parts(u)
            logs = log_softmax(
                offset + shift + (matches - usual) @ shared + (left * lengths) @ own, 1
            )
            errors = weight[:, None] * (np.exp(logs) - right)
            of_shared = np.einsum("nc,ncm->m", errors, matches - usual) * of_matches
            gradient = np.r_[of_shared, ((left * lengths).T @ errors).ravel()]
            return u @ u / 2 - weight @ (logs * right).sum(1), u + gradient

        start = np.zeros(len(MATCHES) + len(lengths) * len(counts))
        shared, own = parts(minimize(loss, start, method="L-BFGS-B", jac=True).x)
        found = directions.T @ own * np.r_[std, _BIAS_STD][:, None] / np.sqrt(2)
        bias = self.bias + shift + found[-1] - centre @ found[:-1] - usual @ shared
        every, which = np.unique(np.r_[self.terms, terms], return_inverse=True)
        np.add.at(
            weights := np.zeros((len(every), len(counts))),
            which,
            np.vstack([self.weights, found[:-1]]),
        )
        arrays = self.shared + shared, every, weights, bias, self.counts + counts
        return Classifier(*(array.astype(np.float32) for array in arrays))


def _inputs(document: Evidence, terms: np.ndarray) -> np.ndarray:
    """[terms]"""
    _, ours, theirs = np.intersect1d(document.terms, terms, True, True)
    inputs = np.zeros(len(terms))
    inputs[theirs] = document.values[ours]
    return inputs


def _common_terms(documents: Sequence[Evidence], classes: np.ndarray) -> np.ndarray:
    found = [np.zeros(0, int)]
    for own in np.unique(classes):
        members = [d.terms for d, number in zip(documents, classes, strict=True) if number == own]
        terms, having = np.unique(np.concatenate(members), return_counts=True)
        found.append(terms[is_shared(having, len(members))])
    return np.concatenate(found)
