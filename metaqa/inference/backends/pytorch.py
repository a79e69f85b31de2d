"""Back ends: what turns windows into logits. All that follows is the same for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from metaqa.data.windows import Window, Windows

if TYPE_CHECKING:  # an exported reader must not wait for torch
    from metaqa.modeling.hardware import Hardware
    from metaqa.modeling.model import SpanModel

# Gives each window's start and end logits, [2, its length].
Backend = Callable[[Windows], list[np.ndarray]]
BATCH_SIZES = {"cpu": 4, "cuda": 128}


@dataclass(frozen=True)
class TorchBackend:
    model: "SpanModel"
    hardware: "Hardware"
    batch_size: int | None = None

    def __call__(self, windows: Windows) -> list[np.ndarray]:
        from metaqa.modeling.batching import packs

        logits, device = [], self.hardware.device
        everything = [Window(windows, row) for row in range(len(windows))]
        with self.model.evaluating(), self.hardware.autocast():
            for batch in packs(everything, device, self.batch_size or BATCH_SIZES[device.type]):
                start, end, _ = self.model(batch)
                both = np.stack([start.cpu().numpy(), end.cpu().numpy()], axis=1)
                logits += [row[:, :n] for row, n in zip(both, batch.lengths, strict=True)]
        return logits
