"""How far a gradient meta-learner is from multi-task training."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from metaqa.training.algorithms.base import MetaAlgorithm

_SLOWER = 0.01  # a factor on the inner rate; with a smaller one, rounding would show


@dataclass
class GradientMetaLearner(MetaAlgorithm):
    """Base of Reptile and MAML. Now and then it logs a `cosine`.

    As the inner rate falls to 0, every gradient of an episode is taken at θ itself, so the update
    becomes that of multi-task training on the same batches. The cosine is between the real
    meta-gradient and that of the same episode, with the same dropout, at a hundredth of the rate.
    """

    @abstractmethod
    def meta_gradient(self, step: int, steps: int) -> None:
        """Draw an episode, and leave this rank's part of its meta-gradient in each `.grad`."""

    def update(self, step: int, steps: int) -> None:
        every = self.meta.cosine_every
        multitask = (
            self._multitask_gradient(step, steps) if every and (step + 1) % every == 0 else None
        )
        self.meta_gradient(step, steps)
        if multitask is not None:
            cosine = torch.cosine_similarity(self._summed_gradient(), multitask, 0, 1e-30)
            self.objective.meter.add("cosine", cosine)
        self.outer_step(step, steps)

    def _multitask_gradient(self, step: int, steps: int) -> Tensor:
        """It leaves no trace in the algorithm's state."""
        state = self.shared_state(), self.rank_state()
        before, settings = tree_map_only(Tensor, lambda t: t.detach().clone(), state), self.settings
        self.settings = replace(settings, lr=settings.lr * _SLOWER)
        self.meta_gradient(step, steps)
        gradient, self.settings = self._summed_gradient(), settings
        self.model.zero_grad()
        self.load_state(*before)
        return gradient

    def _summed_gradient(self) -> Tensor:
        """A flat copy, summed over the ranks."""
        weights = self.model.trainable().values()
        each = (torch.zeros_like(w) if w.grad is None else w.grad for w in weights)
        flat = torch.cat([gradient.flatten() for gradient in each])
        self.world.sum([flat])
        return flat
