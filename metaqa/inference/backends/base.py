"""What the answering pipeline needs from whatever runs the network."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from metaqa.data.windows import Windows
from metaqa.errors import UserError, option
from metaqa.heads.encoding import States

_WINDOWS_AT_ONCE = 32


class Backend(Protocol):
    """Runs one network on windows."""

    @property
    def depth(self) -> int:
        """The number of the encoder's layers."""

    def logits(self, windows: Windows) -> list[np.ndarray]:
        """Each window's start and end logits, [2, tokens]."""

    def read(self, windows: Windows, layers: Sequence[int], logits: bool = True) -> list[States]:
        """Each window's token states at these layers, and its logits. Layer 0 is the embeddings.

        Without `logits` those are 0, and no layer above the wanted ones is run.
        """


def chosen_layers(layers: Sequence[int], depth: int) -> list[int]:
    """The layers' numbers from 0 to `depth`, where -1 was the last."""
    if not layers or not all(isinstance(n, int) and -depth - 1 <= n <= depth for n in layers):
        raise UserError(f"{option('layers', layers)}: pass layers from 0 to {depth}, or -1")
    return [number % (depth + 1) for number in layers]


def read_in_parts(
    backend: Backend,
    windows: Windows,
    layers: Sequence[int],
    logits: bool = True,
    size: int = _WINDOWS_AT_ONCE,
) -> Iterator[States]:
    """As `Backend.read`, with only `size` windows' states in memory at once."""
    for at in range(0, len(windows), size):
        rows = np.arange(at, min(at + size, len(windows)))
        yield from backend.read(windows.select(rows), layers, logits)
