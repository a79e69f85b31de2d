"""Batch to loss: the one place where losses are combined. Every algorithm uses it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from metaqa.data.source import TaskSource
from metaqa.data.windows import Window
from metaqa.modeling.batching import Batch, collate, packs
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import Output, SpanModel
from metaqa.settings import ObjectiveSettings
from metaqa.training import losses
from metaqa.training.adversary import Adversary

Forward = Callable[[Batch], Output]
_REFRESH_WINDOWS = 8


class Objective:
    """Computes the loss, and keeps the sums that a log line reports on the device."""

    def __init__(
        self,
        settings: ObjectiveSettings,
        hardware: Hardware,
        adversary: Adversary | None = None,
        micro_batch_size: int | None = None,
    ) -> None:
        self.settings, self.hardware, self.adversary = settings, hardware, adversary
        self.micro_batch_size = micro_batch_size
        self.scaler = torch.amp.GradScaler(
            hardware.device.type, enabled=hardware.precision == "fp16"
        )
        self.windows = self.tokens = 0  # trained on so far
        self._sums: dict[str, Tensor] = {}
        self._counts: dict[str, int] = {}
        self._features: list[tuple[Tensor, list[int]]] = []

    def loss(self, model: Forward, batch: Batch) -> Tensor:
        """The loss of each window, [B]. It does not depend on the batch's other windows."""
        settings = self.settings
        with self.hardware.autocast():
            start, end, hidden = model(batch)
        parts = {"span_loss": losses.span_loss(start, end, batch.starts, batch.ends)}
        total = settings.span_weight * parts["span_loss"]
        if settings.brevity_penalty:
            parts["brevity_factor"] = losses.brevity_factor(start, end, batch.starts, batch.ends)
            total = total * parts["brevity_factor"] ** settings.brevity_penalty
        if settings.length_penalty:
            parts["length_penalty"] = losses.length_penalty(start, end, batch.length_thresholds)
            total = total + settings.length_penalty * parts["length_penalty"]
        if self.adversary:
            features = self.adversary.features(hidden, batch)
            self._features.append((features.detach(), batch.domains))
            parts["adversarial_loss"] = self.adversary.confusion_loss(features, batch)
            total = total + self.adversary.settings.adversary_weight * parts["adversarial_loss"]

        for name, values in {"loss": total, **parts}.items():
            self._record(name, values)
        self.windows += len(batch)
        self.tokens += sum(batch.lengths)
        return total

    def backward(self, model: Forward, windows: Sequence[Window], batch_size: int) -> None:
        """Add to the gradients these windows' part of the mean loss of a batch of `batch_size`."""
        for batch in packs(windows, self.hardware.device, self.micro_batch_size):
            self.scaler.scale(self.loss(model, batch).sum() / batch_size).backward()

    def step(self, optimiser: torch.optim.Optimizer) -> None:
        """Apply and clear the gradients that `backward` left."""
        self.scaler.step(optimiser)
        self.scaler.update()
        optimiser.zero_grad()

    def train_adversary(self, model: SpanModel, data: TaskSource) -> None:
        """Update the discriminator. Call it after the backward pass, which uses its weights."""
        if not (adversary := self.adversary):
            return
        for features, domains in self._features:
            adversary.remember(features, domains)
        self._features.clear()
        for domain in adversary.stale_domains():
            size = min(_REFRESH_WINDOWS, self.micro_batch_size or _REFRESH_WINDOWS)
            batch = collate(data.peek(domain, size, adversary.batches), self.hardware.device)
            # Dropout stays on, or its absence would mark the rare domains out.
            with torch.no_grad(), self.hardware.autocast():
                adversary.remember(adversary.features(model(batch).hidden, batch), batch.domains)
        if (loss := adversary.learn()) is not None:
            self._record("discriminator_loss", loss)

    def report(self) -> dict[str, float]:
        """Means since the last report. This waits for the device."""
        means = {name: total.item() / self._counts[name] for name, total in self._sums.items()}
        self._sums, self._counts = {}, {}
        return means | (self.adversary.report() if self.adversary else {})

    def state_dict(self) -> dict[str, Any]:
        return {
            "adversary": self.adversary and self.adversary.state_dict(),
            "scaler": self.scaler.state_dict(),
            "trained_on": [self.windows, self.tokens],
            "sums": self._sums,
            "counts": self._counts,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if self.adversary:
            self.adversary.load_state_dict(state["adversary"])
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.windows, self.tokens = state["trained_on"]
        self._sums = {name: total.to(self.hardware.device) for name, total in state["sums"].items()}
        self._counts = dict(state["counts"])

    def _record(self, name: str, values: Tensor) -> None:
        self._sums[name] = self._sums.get(name, 0) + values.detach().sum()
        self._counts[name] = self._counts.get(name, 0) + values.numel()
