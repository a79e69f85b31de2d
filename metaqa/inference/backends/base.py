"""What the answering pipeline needs from whatever runs the network."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from metaqa.data.windows import Windows
from metaqa.errors import UserError, option


class Backend(Protocol):
    """Runs one network on windows."""

    def logits(self, windows: Windows) -> list[np.ndarray]:
        """Each window's start and end logits, [2, tokens]."""

    def token_states(self, windows: Windows, layers: Sequence[int]) -> list[np.ndarray]:
        """Each window's states, [layers, tokens, width]. Layer 0 is the embeddings."""


def chosen_layers(layers: Sequence[int], depth: int) -> list[int]:
    """The layers' numbers from 0 to `depth`, where -1 was the last."""
    if not layers or not all(isinstance(n, int) and -depth - 1 <= n <= depth for n in layers):
        raise UserError(f"{option('layers', layers)}: pass layers from 0 to {depth}, or -1")
    return [number % (depth + 1) for number in layers]
