"""Which weights a run keeps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from metaqa.modeling.model import SpanModel
from metaqa.settings import LoopSettings
from metaqa.training.algorithms import Algorithm

Weights = dict[str, Tensor]
Evaluator = Callable[[SpanModel], dict[str, float]]  # scores, of which "f1" decides


def on_host(state: dict[str, Any]) -> dict[str, Any]:
    """A copy whose tensors lie in the host's memory, and track no gradients."""
    copied: dict[str, Any] = tree_map_only(Tensor, lambda t: t.detach().to("cpu", copy=True), state)
    return copied


class Snapshot(NamedTuple):
    """All that an algorithm has learned by one step. It lies in the host's memory."""

    step: int
    weights: Weights
    learned: dict[str, Any]
    step_sizes: tuple[float, ...]

    @classmethod
    def of(cls, algorithm: Algorithm, step: int) -> "Snapshot":
        learned = on_host(algorithm.learned_state())
        return cls(step, algorithm.model.weights(), learned, algorithm.layer_step_sizes)


def blended(start: Weights, trained: Weights, blend: float) -> Weights:
    """start + blend * (trained - start)."""
    return {
        name: torch.lerp(start[name], value, blend)
        if value.is_floating_point() and not value.is_set_to(start[name])
        else value
        for name, value in trained.items()
    }


class Selector:
    """Keeps the weights with the best validation F1, the earliest on a tie; else the last."""

    def __init__(
        self, model: SpanModel, settings: LoopSettings, evaluator: Evaluator | None
    ) -> None:
        if settings.blend == "auto":
            raise ValueError("a run fits blend='auto' to its data; here, pass a number")
        self.model, self.blend, self.evaluator = model, settings.blend, evaluator
        self.start = model.weights() if self.blend < 1 else None
        self.best: Snapshot | None = None
        self.best_f1: float | None = None

    def consider(self, now: Snapshot, may_win: bool = True) -> dict[str, float]:
        """Score the model as it would be kept, and leave it as it was."""
        assert self.evaluator
        candidate = self._as_kept(now)
        self.model.load_state_dict(candidate.weights)
        try:
            scores = self.evaluator(self.model)
        finally:
            self.model.load_state_dict(now.weights)
        if may_win and (self.best_f1 is None or scores["f1"] > self.best_f1):
            self.best, self.best_f1 = candidate, scores["f1"]
        return scores

    def settle(self, last: Snapshot) -> Snapshot:
        """Put the kept weights in the model: the best validated, or else the last."""
        self.best = self.best or self._as_kept(last)
        self.model.load_state_dict(self.best.weights)
        return self.best

    def state_dict(self) -> dict[str, Any]:
        step, best, learned, sizes = self.best or (None, None, {}, ())
        kept = {"step": step, "best": best, "learned": learned, "step_sizes": sizes}
        return {"start": self.start, "f1": self.best_f1, **kept}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.start, self.best_f1 = state["start"], state["f1"]
        extras = state.get("learned", {}), state.get("step_sizes", ())  # not in older checkpoints
        self.best = state["best"] and Snapshot(state["step"], state["best"], *extras)

    def _as_kept(self, snapshot: Snapshot) -> Snapshot:
        if self.start is None:
            return snapshot
        return snapshot._replace(weights=blended(self.start, snapshot.weights, self.blend))
