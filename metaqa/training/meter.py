"""Running means for the training log."""

from typing import Any

import torch
from torch import Tensor


class Meter:
    """Sums stay on the device, so that only `means` waits for it."""

    def __init__(self) -> None:
        self.windows = self.tokens = 0  # trained on so far
        self._sums: dict[str, Tensor] = {}
        self._counts: dict[str, int] = {}

    def add(self, name: str, values: Tensor) -> None:
        self._sums[name] = self._sums.get(name, 0) + values.detach().sum()
        self._counts[name] = self._counts.get(name, 0) + values.numel()

    def means(self) -> dict[str, float]:
        """Of the values added since the last call."""
        means = {name: total.item() / self._counts[name] for name, total in self._sums.items()}
        self._sums, self._counts = {}, {}
        return means

    def state_dict(self) -> dict[str, Any]:
        trained_on = [self.windows, self.tokens]
        return {"trained_on": trained_on, "sums": self._sums, "counts": self._counts}

    def load_state_dict(self, state: dict[str, Any], device: torch.device) -> None:
        self.windows, self.tokens = state["trained_on"]
        self._sums = {name: total.to(device) for name, total in state["sums"].items()}
        self._counts = dict(state["counts"])
