"""The head's arithmetic, against slow and plain versions of it."""

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import log_softmax

from metaqa.heads.reading import Reading
from metaqa.heads.solver import Problem
from metaqa.heads.spans import ROLES, TRAITS, Spans
from metaqa.training.prior_learner import PriorLearner

WIDTH = 3
SIZE = len(TRAITS) + WIDTH * len(ROLES)


def readings(seed, passages=(4, 6, 5)):
    """The second is absent."""
    random, made = np.random.default_rng(seed), []
    for number, tokens in enumerate(passages):
        first, last = (np.r_[0, ends + 2] for ends in np.triu_indices(tokens))
        scores = random.normal(size=len(first))
        right = np.arange(len(first)) == (0 if number == 1 else random.integers(1, len(first)))
        states, offsets = random.normal(size=(tokens + 3, WIDTH)), np.zeros((tokens + 3, 2))
        made.append(Reading(states, offsets, first, last, scores, scores[1:].max(), right))
    return made


def span_features(reading):
    """[candidates, weights], written out one candidate at a time."""
    rows, x, none = [], reading.states, np.zeros(WIDTH)
    for i, j, score in zip(reading.first, reading.last, reading.reader_scores, strict=True):
        own, size, inside = score - reading.best_score, np.log(j - i + 1), x[i : j + 1]
        traits, roles = [0, own, 1, 0, 0, 0], [none] * 6 + [x[0]]
        if i:
            traits = [own, 0, 0, i == j, size, size**2]
            roles = [x[i], x[j], inside.mean(0), inside.sum(0), x[i - 1], x[j + 1], none]
        rows.append([*traits, *np.stack(roles, 1).ravel()])
    return np.array(rows, float)


def problem(labelled):
    random = np.random.default_rng(1)
    states = np.concatenate([reading.states for reading in labelled])
    return Problem(
        states, Spans.of(labelled), random.normal(size=SIZE) / 4, random.random(SIZE) * 2
    )


def test_the_fit_is_the_optimum_that_a_general_solver_finds_on_explicit_features():
    ours = problem(labelled := readings(0))
    explicit = [(span_features(reading), reading.right) for reading in labelled]

    def loss(u):
        weights = ours.mean + ours.spread * u
        return u @ u / 2 - sum(log_softmax(x @ weights)[right][0] for x, right in explicit)

    best = minimize(loss, np.zeros(SIZE), method="BFGS")
    assert ours.solve(1e-14) == pytest.approx(best.x, abs=1e-4)
    assert best.fun <= loss(ours.solve()) < 1.01 * best.fun < loss(np.zeros(SIZE)) / 1.5


def test_prototypes_are_the_means_of_the_right_candidates_and_of_the_rest():
    ours = problem(labelled := readings(0))
    x = np.concatenate([span_features(reading) for reading in labelled]) * ours.spread
    right = np.concatenate([reading.right for reading in labelled])
    assert ours.between_prototypes() == pytest.approx(x[right].mean(0) - x[~right].mean(0))


@pytest.mark.parametrize("way", ["solver", "prototypes"])
def test_the_meta_gradient_matches_finite_differences(way):
    torch.manual_seed(0)
    learner = PriorLearner([1], np.random.default_rng(0).normal(size=(50, WIDTH)) * 4, 2).double()
    sets = readings(1), readings(2)
    # The states and logits stand for the reader's top layers, which may be trained too.
    states = [torch.tensor(np.concatenate([r.states for r in part])) for part in sets]
    logits = [torch.randn(len(part), 2, dtype=torch.float64) for part in states]

    def losses():
        both = map(learner.labelled, sets, states, logits)
        if way == "solver":
            found, objective = learner.through_solver(*both, precision=1e12)
            return found.mean().item(), objective
        found = learner.by_prototypes(*both).mean()
        return found.item(), found

    inputs = [*learner.parameters(), *(part.requires_grad_() for part in states + logits)]
    for values, gradient in zip(inputs, torch.autograd.grad(losses()[1], inputs), strict=True):
        step = 1e-4 * torch.randn_like(values)
        values.data += step
        above = losses()[0]
        values.data -= 2 * step
        below = losses()[0]
        values.data += step
        assert (gradient * step).sum().item() == pytest.approx((above - below) / 2, rel=0.02)
        assert abs(above - below) > 1e-8
