"""Episodes that are the adaptation which follows: a few questions, tuned on as `finetune` would."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from metaqa.data.windows import Window
from metaqa.training.algorithms.cosine import GradientMetaLearner
from metaqa.training.algorithms.optimisers import layered_optimiser, set_lr

_WIDEST_LOG_STEP_SIZE = 3.0  # a factor of 20 either way


@dataclass
class FewShot(GradientMetaLearner):
    """Each task tunes θ to θ' on `episode_shots` questions, with a new optimiser and schedule.

    The meta-gradient is θ - θ' for reptile, and the query loss's gradient g at θ' for fomaml.
    A layer's move is, to first order, in proportion to its step size s, so that
    d(query loss) / d(log s) = g · (θ' - θ) over the layer's weights. Adam follows that.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        layers = self.model.weights_by_layer()
        self._theta = [weight for layer in layers for weight in layer]
        self._layer_of = [number for number, layer in enumerate(layers) for _ in layer]
        self._log_sizes = torch.tensor(self.layer_step_sizes or [1.0] * len(layers)).log()
        self._sizes_optimiser = torch.optim.Adam([self._log_sizes], self.meta.step_size_lr)

    def meta_gradient(self, step: int, steps: int) -> None:
        meta, size = self.meta, self.settings.batch_size
        assert meta.episode_shots
        tasks = [self.data.draw_task() for _ in range(meta.tasks_per_episode)]
        shape = meta.episode_shots, meta.inner_steps, size, size * meta.needs_queries
        episode = [self.data.draw_adaptation(task, *shape) for task in tasks]
        start = [weight.detach().clone() for weight in self._theta]
        gradient = [torch.zeros_like(weight) for weight in start]
        size_gradients = start[0].new_zeros(len(self._log_sizes))
        for batches, query in self.world.share(episode):
            self._adapt(batches)
            query_gradient = self._query_gradient(query) if query else []
            with torch.no_grad():
                back = torch._foreach_sub(start, self._theta)  # θ - θ'
                torch._foreach_copy_(self._theta, start)
                meta_gradient = back if meta.algorithm == "reptile" else query_gradient
                torch._foreach_add_(gradient, meta_gradient, alpha=1 / len(tasks))
                if meta.step_size_lr:
                    for layer, g, move in zip(self._layer_of, query_gradient, back, strict=True):
                        size_gradients[layer] -= (g * move).sum() / len(tasks)
        for weight, own in zip(self._theta, gradient, strict=True):
            weight.grad = own
        self._size_gradients = size_gradients

    def outer_step(self, step: int, steps: int) -> None:
        super().outer_step(step, steps)
        if self.meta.step_size_lr:
            self._learn_step_sizes(self._size_gradients)

    def _adapt(self, batches: list[list[Window]]) -> None:
        """Tune the model itself: θ is put back afterwards, which is cheaper than a clone."""
        optimiser = layered_optimiser(self.model, self.settings, self.layer_step_sizes)
        for number, windows in enumerate(batches):
            self.objective.backward(self.model, windows, len(windows))
            set_lr(optimiser, self.lr(number, len(batches)))
            self.objective.step(optimiser)
            self.objective.train_adversary(self.model, self.data)

    def _query_gradient(self, query: list[Window]) -> list[Tensor]:
        self.objective.backward(self.model, query, len(query))
        gradient = [torch.zeros_like(w) if w.grad is None else w.grad for w in self._theta]
        self.model.zero_grad()
        self.objective.train_adversary(self.model, self.data)
        return gradient

    def _learn_step_sizes(self, size_gradients: Tensor) -> None:
        self.world.sum([size_gradients])
        self._log_sizes.grad = size_gradients.cpu().nan_to_num(
            0, 0, 0
        )  # the loop reports a divergence
        self._sizes_optimiser.step()
        self._log_sizes.clamp_(-_WIDEST_LOG_STEP_SIZE, _WIDEST_LOG_STEP_SIZE)
        self.layer_step_sizes = tuple(self._log_sizes.exp().tolist())

    def learned_state(self) -> dict[str, Any]:
        return {}  # the step sizes are saved among the reader's settings

    def shared_state(self) -> dict[str, Any]:
        own = {"log": self._log_sizes, "optimiser": self._sizes_optimiser.state_dict()}
        return super().shared_state() | {"step_sizes": own | {"used": self.layer_step_sizes}}

    def load_state(self, shared: dict[str, Any], own: dict[str, Any]) -> None:
        super().load_state(shared, own)
        self._log_sizes.copy_(shared["step_sizes"]["log"])
        self._sizes_optimiser.load_state_dict(shared["step_sizes"]["optimiser"])
        self.layer_step_sizes = shared["step_sizes"]["used"]
