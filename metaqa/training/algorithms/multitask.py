"""Ordinary training on batches that mix the tasks. Few-shot tuning is this on other data."""

from dataclasses import dataclass

from metaqa.training.algorithms.base import Algorithm
from metaqa.training.algorithms.optimisers import layered_optimiser, set_lr


@dataclass
class MultiTask(Algorithm):
    """One optimiser step on each batch of windows from all tasks."""

    def __post_init__(self) -> None:
        self.weights = list(self.model.trainable().values())
        self.optimiser = layered_optimiser(self.model, self.settings, self.layer_step_sizes)

    def update(self, step: int, steps: int) -> None:
        windows = self.data.draw_mixed_batch(self.settings.batch_size)
        self.objective.backward(self.model, self.world.share(windows), len(windows))
        self.world.sum_gradients(self.weights)
        set_lr(self.optimiser, self.lr(step, steps))
        self.objective.step(self.optimiser)
        self.objective.train_adversary(self.model, self.data)
        self.average_discriminators()
