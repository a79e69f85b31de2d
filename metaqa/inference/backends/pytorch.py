"""Running a network with torch, in packed batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from metaqa.data.windows import Window, Windows
from metaqa.heads.encoding import States
from metaqa.inference.backends.base import chosen_layers
from metaqa.modeling.batching import Batch, packs
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.modeling.prepacking import can_pack, packed_for_bf16

_FEWEST_TOKENS = 768  # of a batch of short windows; with fewer, fetching the weights takes longest


@dataclass(frozen=True)
class TorchBackend:
    """A `Backend`. With no `batch_size`, the hardware's is used."""

    network: SpanModel
    hardware: Hardware
    batch_size: int | None = None

    def frozen(self) -> "TorchBackend":
        """A faster one, for weights that will not change. Only its rounding differs."""
        hardware = self.hardware
        if (hardware.device.type, hardware.precision) != ("cpu", "bf16") or not can_pack(
            self.network
        ):
            return self
        without_autocast = replace(hardware, precision="fp32", matmul="torch")
        return replace(self, network=packed_for_bf16(self.network), hardware=without_autocast)

    def logits(self, windows: Windows) -> list[np.ndarray]:
        logits = []
        with self.network.evaluating(), self.hardware.autocast():
            for batch in self._batches(windows):
                start, end, _ = self.network(batch)
                both = np.stack([start.cpu().numpy(), end.cpu().numpy()], axis=1)
                logits += [row[:, :n] for row, n in zip(both, batch.lengths, strict=True)]
        return logits

    @property
    def depth(self) -> int:
        return self.network.depth

    def read(self, windows: Windows, layers: Sequence[int], logits: bool = True) -> list[States]:
        found: list[States] = []
        numbers = chosen_layers(layers, self.depth)
        with self.network.evaluating(), self.hardware.autocast():
            for batch in self._batches(windows):
                ends, both = (
                    np.cumsum(batch.lengths)[:-1],
                    self.network.read(batch, numbers, logits),
                )
                found += map(States, *(np.split(t.float().cpu().numpy(), ends) for t in both))
        return found

    def _batches(self, windows: Windows) -> Iterator[Batch]:
        everything = [Window(windows, row) for row in range(len(windows))]
        size = self.batch_size or self.hardware.scoring_batch_size
        if not (self.batch_size or self.hardware.micro_batch_size) and len(windows):
            size = max(size, int(_FEWEST_TOKENS / windows.rows["length"].mean()))
        return packs(everything, self.hardware.device, size)
