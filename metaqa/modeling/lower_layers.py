"""Training the top layers alone, on outputs of the frozen lower ones that are computed once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from metaqa.modeling.batching import Batch, collate

_MOST_BYTES = 2**31


@dataclass
class _LowerOutputs:
    """What the frozen layers gave for each window. Copies and clones of a model share it.

    It lies in the host's memory. Once it is full, other windows are computed each time.
    """

    frozen_layers: int
    _kept: dict[tuple[bytes, Any], Tensor] = field(default_factory=dict)
    _bytes: int = 0

    def __deepcopy__(self, _: Any) -> "_LowerOutputs":
        return self

    def __call__(self, batch: Batch, compute: Callable[[Batch], Tensor]) -> Tensor:
        """[T, width]. Each window is computed alone, so its batch cannot change its rounding."""
        device = batch.token_ids.device
        precision = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        outputs = []
        for window in batch._windows:
            key = b"".join(part.tobytes() for part in window.source.inputs(window.row)), precision
            if (output := self._kept.get(key)) is None:
                output = compute(collate([window], device))
                if self._bytes + output.nbytes <= _MOST_BYTES:
                    self._kept[key], self._bytes = output.cpu(), self._bytes + output.nbytes
            outputs.append(output.to(device))
        return torch.cat(outputs)
