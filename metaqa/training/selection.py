"""Which weights a run keeps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from metaqa.modeling.model import SpanModel
from metaqa.settings import LoopSettings

Weights = dict[str, Tensor]
Evaluator = Callable[[SpanModel], dict[str, float]]  # scores, of which "f1" decides


class Selector:
    """Keeps the weights with the best validation F1, the earliest on a tie; else the last."""

    def __init__(
        self, model: SpanModel, settings: LoopSettings, evaluator: Evaluator | None
    ) -> None:
        if settings.blend == "auto":
            raise ValueError("a run fits blend='auto' to its data; here, pass a number")
        self.model, self.blend, self.evaluator = model, settings.blend, evaluator
        self.start = model.weights() if self.blend < 1 else None
        self.best: Weights | None = None
        self.best_step: int | None = None
        self.best_f1: float | None = None
        self._step_sizes: tuple[float, ...] = ()  # those that went with the best weights

    def candidate(self, weights: Weights) -> Weights:
        """start + blend * (weights - start)."""
        if self.start is None:
            return weights
        return {
            name: torch.lerp(self.start[name], value, self.blend)
            if value.is_floating_point()
            else value
            for name, value in weights.items()
        }

    def consider(self, step: int, may_win: bool = True) -> dict[str, float]:
        """Score the model as it would be kept, and leave it as it was."""
        assert self.evaluator
        trained = self.model.weights()
        candidate = self.candidate(trained)
        self.model.load_state_dict(candidate)
        try:
            scores = self.evaluator(self.model)
        finally:
            self.model.load_state_dict(trained)
        if may_win and (self.best_f1 is None or scores["f1"] > self.best_f1):
            self.best, self.best_step, self.best_f1 = candidate, step, scores["f1"]
            self._step_sizes = self.model._step_sizes
        return scores

    def settle(self, step: int, weights: Weights) -> None:
        """Put the kept weights in the model: the best validated, or else those given."""
        if self.best is None:
            self.best, self.best_step = self.candidate(weights), step
        else:
            self.model._step_sizes = self._step_sizes
        self.model.load_state_dict(self.best)

    def state_dict(self) -> dict[str, Any]:
        best = {"best": self.best, "step": self.best_step, "f1": self.best_f1}
        return {"start": self.start, **best, "step_sizes": self._step_sizes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = next(self.model.parameters()).device
        self.start = state["start"] and {name: w.to(device) for name, w in state["start"].items()}
        self.best, self.best_step, self.best_f1 = state["best"], state["step"], state["f1"]
        self._step_sizes = state.get("step_sizes", ())
