"""Reptile (Nichol et al. 2018): θ moves toward the weights that its tasks adapt it to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from metaqa.data.windows import Window
from metaqa.training.algorithms.cloning import clone
from metaqa.training.algorithms.cosine import GradientMetaLearner
from metaqa.training.algorithms.optimisers import ordinary_optimiser, set_lr


@dataclass
class Reptile(GradientMetaLearner):
    """The outer optimiser gets mean(θ - θ_task) as its gradient.

    With plain SGD at rate ε that is θ ← θ + ε · mean(θ_task - θ).
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.inner_state: dict[str, dict[str, Tensor]] = {}  # by weight name
        # One for all tasks: `_adapt` points it at each clone in turn.
        self._inner = ordinary_optimiser(self.model.trainable().values(), self.settings)

    def meta_gradient(self, step: int, steps: int) -> None:
        tasks = [self.data.draw_task() for _ in range(self.meta.tasks_per_episode)]
        size, inner_steps = self.settings.batch_size, self.meta.inner_steps
        episode = [[self.data.draw_batch(t, size) for _ in range(inner_steps)] for t in tasks]
        theta = list(self.model.trainable().values())
        gradient = [torch.zeros_like(weight) for weight in theta]
        for batches in self.world.share(episode):
            adapted = self._adapt(batches, self.lr(step, steps))
            with torch.no_grad():
                torch._foreach_sub_(adapted, theta)
                torch._foreach_add_(gradient, adapted, alpha=-1 / len(tasks))
            del adapted  # one clone at a time
        for weight, difference in zip(theta, gradient, strict=True):
            weight.grad = difference

    def _adapt(self, batches: Sequence[list[Window]], lr: float) -> list[Tensor]:
        """A clone's weights after one step on each batch."""
        learner = clone(self.model)
        weights = learner.trainable()
        optimiser = self._inner
        optimiser.param_groups[0]["params"] = list(weights.values())
        set_lr(optimiser, lr)
        if self.meta.keep_inner_state:
            for name, weight in weights.items():
                optimiser.state[weight] = self.inner_state.setdefault(name, {})
        for windows in batches:
            self.objective.backward(learner, windows, len(windows))
            self.objective.step(optimiser)
            self.objective.train_adversary(learner, self.data)
        optimiser.param_groups[0]["params"] = []  # or it would keep the clone alive
        optimiser.state.clear()
        return list(weights.values())

    def rank_state(self) -> dict[str, Any]:
        return super().rank_state() | {"inner": self.inner_state}

    def load_state(self, shared: dict[str, Any], own: dict[str, Any]) -> None:
        super().load_state(shared, own)
        device = self.objective.hardware.device
        self.inner_state = {
            name: {key: value.to(device, copy=True) for key, value in state.items()}
            for name, state in own["inner"].items()
        }
