"""Drawing tasks by size, and windows in shuffled passes."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from metaqa.data.task import Task
from metaqa.data.windows import Window
from metaqa.errors import UserError, option
from metaqa.evaluation.calibration import fit_length_threshold
from metaqa.settings import SamplingSettings


class Passes:
    """Endless shuffled passes over some items. The number drawn so far is its whole state."""

    def __init__(self, items: np.ndarray, seed: Sequence[int], backwards: bool = False) -> None:
        self.items, self.seed, self.backwards, self.drawn = items, seed, backwards, 0
        self._pass, self._order = -1, items

    def __next__(self) -> int:
        number, at = divmod(self.drawn, len(self.items))
        if number != self._pass:
            self._pass = number
            self._order = np.random.default_rng([*self.seed, number]).permutation(self.items)
        self.drawn += 1
        return int(self._order[-1 - at if self.backwards else at])


def probabilities(tasks: Sequence[Task], settings: SamplingSettings) -> np.ndarray:
    names = [task.name for task in tasks]
    if unknown := sorted(set(settings.task_weights) - set(names)):
        raise UserError(
            f"{option('task_weights')} names {', '.join(unknown)}; the tasks are {', '.join(names)}"
        )
    sizes = [t.questions if settings.size_by == "questions" else len(t.windows) for t in tasks]
    weights = [settings.task_weights.get(t.name, 1) * (t.share is None) for t in tasks]
    masses = np.array(weights) * (np.array(sizes) / max(sizes)) ** settings.sampling_exponent
    if not masses.any():
        raise UserError(
            f"{option('task_weights')} leaves no task to draw; give one a weight above 0"
        )
    fixed = np.array([task.share or 0.0 for task in tasks])
    return np.asarray(fixed + (1 - fixed.sum()) * masses / masses.sum())


class Sampler:
    """The `TaskSource` of a list of tasks."""

    def __init__(
        self,
        tasks: Sequence[Task],
        settings: SamplingSettings,
        seed: int,
        length_threshold: int | Literal["auto"] = 6,
    ) -> None:
        self.tasks, self.seed = tasks, seed
        self.in_domain = [task.in_domain for task in tasks]
        self.probabilities = probabilities(tasks, settings)
        self.length_thresholds = [
            fit_length_threshold(t.answer_tokens)
            if length_threshold == "auto"
            else length_threshold
            for t in tasks
        ]
        # Tasks with a fixed share come on top of an epoch of the others.
        own = sum(len(task.windows) for task in tasks if task.share is None)
        self.epoch_windows = round(own / (1 - sum(task.share or 0 for task in tasks)))
        # Each epoch gives each task its exact quota; by windows, that is every window once.
        quotas = np.maximum(
            np.rint(self.probabilities * self.epoch_windows), self.probabilities > 0
        )
        self._mix = Passes(np.repeat(np.arange(len(tasks)), quotas.astype(int)), [seed, 0, 0])
        self._passes = [
            Passes(np.arange(len(task.windows)), [seed, 1, i], settings.backwards)
            for i, task in enumerate(tasks)
        ]
        self._random = np.random.default_rng([seed, 2])

    def draw_task(self) -> int:
        return int(self._random.choice(len(self.tasks), p=self.probabilities))

    def draw_batch(self, task: int, size: int) -> list[Window]:
        return [self._window(task, next(self._passes[task])) for _ in range(size)]

    def draw_mixed_batch(self, size: int) -> list[Window]:
        return [window for _ in range(size) for window in self.draw_batch(next(self._mix), 1)]

    def draw_support_and_query(
        self, task: int, support: int, query: int
    ) -> tuple[list[Window], list[Window]]:
        owners = self.tasks[task].passages
        passages = self._random.permutation(np.unique(owners))
        if len(passages) < 2:
            raise UserError(
                f"{self.tasks[task].name}: support and query sets need two passages and it has "
                f"one; add passages or use {option('algorithm', 'reptile')}"
            )
        supports = np.isin(owners, passages[: len(passages) // 2])
        return (
            self._sample(task, np.flatnonzero(supports), support, self._random),
            self._sample(task, np.flatnonzero(~supports), query, self._random),
        )

    def peek(self, task: int, size: int, seed: int) -> list[Window]:
        random = np.random.default_rng([self.seed, 3, task, seed])
        return self._sample(task, np.arange(len(self.tasks[task].windows)), size, random)

    def state_dict(self) -> dict[str, Any]:
        drawn = [passes.drawn for passes in (self._mix, *self._passes)]
        return {"drawn": drawn, "random": self._random.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for passes, drawn in zip((self._mix, *self._passes), state["drawn"], strict=True):
            passes.drawn = drawn
        self._random.bit_generator.state = state["random"]

    def _sample(
        self, task: int, rows: np.ndarray, size: int, random: np.random.Generator
    ) -> list[Window]:
        chosen = random.choice(rows, size, replace=size > len(rows))
        return [self._window(task, int(row)) for row in chosen]

    def _window(self, task: int, row: int) -> Window:
        return Window(self.tasks[task].windows, row, task, self.length_thresholds[task])
