"""A head's prior as a torch module, and the gradient of a query's loss through the solver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from metaqa.heads.prior import TRAIT_MEAN, TRAIT_SPREAD, Prior, role_spread, tempered
from metaqa.heads.reading import Reading
from metaqa.heads.solver import TOLERANCE, Problem, prototype_slopes
from metaqa.heads.spans import ROLES, TRAITS, Spans, split_weights

_MIXING_SIZE = 2.5  # of its stored entries, which Adam therefore moves more slowly than the rest
_HIDDEN_SPREAD = 2.0  # of the learned features at first, as a multiple of the states'
_HESSIAN_TOLERANCE = 50 * TOLERANCE


class Labelled(NamedTuple):
    """Some labelled windows of one task, as tensors on the host."""

    features: Tensor  # [tokens, features]
    spans: Spans

    def scores(self, weights: Tensor) -> Tensor:
        of_tokens, of_traits = split_weights(weights)
        by_token = (self.features @ of_tokens.to(self.features.dtype)).double()
        scores: Tensor = self.spans.scores(by_token, of_traits)
        return scores

    def probabilities(self, weights: Tensor) -> Tensor:
        each = self.scores(weights).tensor_split(self.spans.bounds[1:])
        return torch.cat([scores.softmax(0) for scores in each])

    def loss(self, weights: Tensor) -> Tensor:
        """-log of the chance of any right candidate, for each window."""
        right = self.probabilities(weights) * (self.spans.target > 0)
        chances = right.new_zeros(len(self.spans.bounds)).index_add(0, self.spans.owner, right)
        return -torch.log(chances.clamp(min=1e-30))


class PriorLearner(nn.Module):
    """It starts as the plain prior, with `hidden` random mixtures of the states beside them."""

    def __init__(self, layers: Sequence[int], sample: np.ndarray, hidden: int) -> None:
        """`sample` is some tokens' states, to standardise by."""
        super().__init__()
        self.layers, width = tuple(layers), sample.shape[1]
        self.centre = nn.Buffer(torch.from_numpy(sample.mean(0, dtype=np.float32)))
        self.scale = nn.Buffer(torch.from_numpy(sample.std(0, dtype=np.float32).clip(1e-6)))
        self.mixing = nn.Parameter(_MIXING_SIZE * torch.randn(width, hidden))
        # The next three are relative to the plain prior's spread.
        self.mean = nn.Parameter(torch.zeros(len(TRAITS) + hidden * len(ROLES)))
        self.log_role_spread = nn.Parameter(torch.zeros(2, len(ROLES)))  # states, then mixtures
        self.log_trait_spread = nn.Parameter(torch.zeros(len(TRAITS)))
        self.tempering = nn.Parameter(torch.zeros(3))

    def labelled(
        self, readings: Sequence[Reading], states: Tensor, logits: Tensor, dropout: float = 0.0
    ) -> Labelled:
        """`states` and `logits` are the readings' own, as tensors that may carry a gradient."""
        standard = (states - self.centre) / self.scale
        features = torch.cat([standard, F.dropout(standard, dropout) @ self._mixing()], 1).cpu()
        spans = Spans(*map(torch.from_numpy, Spans.of(readings)))
        if logits.requires_grad:  # the first two traits again, now as a function of the reader
            own = (logits[:, 0].cpu()[spans.first] + logits[:, 1].cpu()[spans.last]).double()
            best = torch.stack([part[1:].max() for part in own.tensor_split(spans.bounds[1:])])
            own = (own - best[spans.owner])[:, None] * torch.stack(
                [spans.is_span, 1 - spans.is_span], 1
            )
            spans = spans._replace(traits=torch.cat([own, spans.traits[:, 2:]], 1))
        return Labelled(features, spans)

    def gaussian(self) -> tuple[Tensor, Tensor]:
        """The mean and the spread of a head's weights."""
        width, hidden = self.mixing.shape
        plain = role_spread(width), TRAIT_SPREAD, TRAIT_MEAN
        roles, traits, usual = (torch.tensor(values).to(self.mean) for values in plain)
        of_states, of_mixtures = self.log_role_spread.exp() * roles
        of_traits, of_hidden = self.mean[: len(TRAITS)], self.mean[len(TRAITS) :]
        mean = [usual + of_traits * traits, 0 * roles.repeat(width)]
        mean.append(of_hidden * roles.repeat(hidden) / 2)
        spread = [self.log_trait_spread.exp() * traits, of_states.repeat(width)]
        spread.append(_HIDDEN_SPREAD * of_mixtures.repeat(hidden))
        return torch.cat(mean).cpu().double(), torch.cat(spread).cpu().double()

    def as_prior(self, prototypes: bool = False) -> Prior:
        parts = self.centre, self.scale, self._mixing(), *self.gaussian(), self.tempering
        arrays = [part.detach().cpu().numpy().astype(np.float32) for part in parts]
        return Prior(self.layers, *arrays, prototypes=prototypes)  # type: ignore[misc, arg-type]

    def through_solver(
        self, support: Labelled, query: Labelled, precision: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """The query's losses once the support is fitted, and a number with their mean's gradient.

        At the optimum u, the support loss's gradient g is 0, whatever the prior θ. So, by the
        implicit function theorem, the query loss L has the gradient ∂L/∂θ - v · ∂g/∂θ, where
        v = H⁻¹ ∂L/∂u and H is the support loss's Hessian. `precision` tightens both solvers.
        """
        mean, spread, sharpen = self._for_labels(support)
        arrays = [part.detach().numpy() for part in (support.features, mean, spread)]
        spans = Spans(*(part.detach().numpy() for part in support.spans))
        problem = Problem(arrays[0], spans, *arrays[1:])
        best = problem.solve(TOLERANCE / precision)
        u = torch.from_numpy(best).requires_grad_()
        losses = query.loss(sharpen * (mean + spread * u))
        (slope,) = torch.autograd.grad(losses.mean(), u, retain_graph=True)
        v = problem.through_hessian(best, slope.numpy(), _HESSIAN_TOLERANCE / precision)
        errors = support.probabilities(mean + spread * u.detach()) - support.spans.target
        return losses, losses.mean() - errors @ support.scores(spread * torch.from_numpy(v))

    def by_prototypes(self, support: Labelled, query: Labelled) -> Tensor:
        """The query's losses, as a prototypical network scores it."""
        mean, spread, sharpen = self._for_labels(support)
        slopes = torch.from_numpy(prototype_slopes(support.spans.target.numpy()))
        u = torch.zeros_like(mean, requires_grad=True)
        (gap,) = torch.autograd.grad(slopes @ support.scores(spread * u), u, create_graph=True)
        return query.loss(sharpen * (mean + spread * gap))

    def _for_labels(self, support: Labelled) -> tuple[Tensor, Tensor, Tensor]:
        widen, sharpen = tempered(self.tempering.cpu().double(), len(support.spans.bounds))
        mean, spread = self.gaussian()
        return mean, widen * spread, sharpen

    def _mixing(self) -> Tensor:
        return self.mixing / (_MIXING_SIZE * float(np.sqrt(len(self.mixing))))
