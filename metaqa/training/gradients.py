"""From a loss to gradients: micro-batches, and loss scaling for fp16."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from metaqa.data.windows import Window
from metaqa.modeling.batching import Batch, packs
from metaqa.modeling.hardware import Hardware

_GROWTH_INTERVAL = 2000  # backward passes without an overflow, after which the scale doubles


@dataclass
class GradientAccumulator:
    """Adds up a batch's gradients in the weights' `.grad`, a micro-batch at a time.

    In fp16, small gradients round to 0 unless the loss is scaled up, and large ones then overflow.
    torch's GradScaler drops each step that overflows, which is much of a short run. Here the
    backward pass is repeated at half the scale instead, and `.grad` never holds a scaled value.
    """

    hardware: Hardware
    micro_batch_size: int | None
    scale: float = 2.0**16
    _clean_passes: int = 0

    def backward(
        self, loss: Callable[[Batch], Tensor], windows: Sequence[Window], batch_size: int
    ) -> None:
        for batch in packs(windows, self.hardware.device, self.micro_batch_size):
            part = loss(batch).sum() / batch_size
            if self.hardware.precision == "fp16":
                self._scaled_backward(part)
            else:
                part.backward()
            del part  # its graph, before the next one is built

    def state_dict(self) -> dict[str, Any]:
        """Under GradScaler's keys, as stored checkpoints have them."""
        return {"scale": self.scale, "_growth_tracker": self._clean_passes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.scale = state.get("scale", self.scale)
        self._clean_passes = state.get("_growth_tracker", 0)

    def _scaled_backward(self, loss: Tensor) -> None:
        weights = _weights_behind(loss)
        while True:
            gradients = torch.autograd.grad(
                loss * self.scale, weights, retain_graph=True, materialize_grads=True
            )
            # At a scale of 1 the run itself has diverged, which the loop reports.
            if self.scale <= 1 or torch.stack([g.sum() for g in gradients]).isfinite().all():
                break
            self.scale, self._clean_passes = self.scale / 2, 0
        for weight, gradient in zip(weights, gradients, strict=True):
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
            weight.grad.add_(gradient, alpha=1 / self.scale)
        self._clean_passes += 1
        if self._clean_passes >= _GROWTH_INTERVAL:
            self.scale, self._clean_passes = self.scale * 2, 0


def _weights_behind(loss: Tensor) -> list[Tensor]:
    """The tensors whose `.grad` would be filled by `loss.backward()`."""
    seen: dict[Any, None] = {}
    waiting: list[Any] = [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen[node] = None
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]
