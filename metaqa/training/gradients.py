"""From a loss to an optimiser step: micro-batches, and loss scaling for fp16."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from metaqa.data.windows import Window
from metaqa.modeling.batching import Batch, packs
from metaqa.modeling.hardware import Hardware


class GradientAccumulator:
    """Adds up a batch's gradients, a micro-batch at a time, and applies them."""

    def __init__(self, hardware: Hardware, micro_batch_size: int | None) -> None:
        self.device, self.micro_batch_size = hardware.device, micro_batch_size
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=hardware.precision == "fp16")

    def backward(
        self, loss: Callable[[Batch], Tensor], windows: Sequence[Window], batch_size: int
    ) -> None:
        for batch in packs(windows, self.device, self.micro_batch_size):
            self.scaler.scale(loss(batch).sum() / batch_size).backward()

    def step(self, optimiser: torch.optim.Optimizer) -> None:
        self.scaler.step(optimiser)
        self.scaler.update()
        optimiser.zero_grad()
