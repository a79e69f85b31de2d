"""Running a network with torch, in packed batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from metaqa.data.windows import Window, Windows
from metaqa.inference.backends.base import chosen_layers
from metaqa.modeling.batching import Batch, packs
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel


@dataclass(frozen=True)
class TorchBackend:
    """A `Backend`. With no `batch_size`, the hardware's is used."""

    network: SpanModel
    hardware: Hardware
    batch_size: int | None = None

    def logits(self, windows: Windows) -> list[np.ndarray]:
        logits = []
        with self.network.evaluating(), self.hardware.autocast():
            for batch in self._batches(windows):
                start, end, _ = self.network(batch)
                both = np.stack([start.cpu().numpy(), end.cpu().numpy()], axis=1)
                logits += [row[:, :n] for row, n in zip(both, batch.lengths, strict=True)]
        return logits

    def token_states(self, windows: Windows, layers: Sequence[int]) -> list[np.ndarray]:
        states = []
        with self.network.evaluating(), self.hardware.autocast():
            for batch in self._batches(windows):
                every = self.network.layer_states(batch)
                wanted = torch.stack([every[n] for n in chosen_layers(layers, len(every) - 1)])
                states += [part.numpy() for part in wanted.float().cpu().split(batch.lengths, 1)]
        return states

    def _batches(self, windows: Windows) -> Iterator[Batch]:
        everything = [Window(windows, row) for row in range(len(windows))]
        size = self.batch_size or self.hardware.scoring_batch_size
        return packs(everything, self.hardware.device, size)
