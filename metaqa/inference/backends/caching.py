"""The cache of encoder states: a back end that reads each window once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaqa.data.windows import Windows
from metaqa.heads.encoding import States
from metaqa.inference.backends.base import Backend
from metaqa.store import Arrays, Store


@dataclass(frozen=True)
class Quantised:
    """A window's states in 8 bits. Each column has its own range, as a few are outliers."""

    steps: np.ndarray  # [tokens, states] of uint8
    low: np.ndarray  # [states]
    step: np.ndarray  # [states]

    @classmethod
    def of(cls, states: np.ndarray) -> "Quantised":
        low = states.min(0)
        step = ((states.max(0) - low) / 255).clip(1e-12)
        steps = states - low
        steps /= step
        return cls(np.rint(steps, out=steps).astype(np.uint8), low, step)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.steps.shape

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        states = self.steps[rows].astype(np.float32)
        states *= self.step
        states += self.low
        return np.asarray(states)


@dataclass(frozen=True)
class CachingBackend:
    """A `Backend` around another, whose weights must not change.

    `inner` gives that back end, and is called only for windows that `store` lacks. `identity`
    tells its states from those of other readers there. With `quantise`, states are `Quantised`.
    """

    inner: Callable[[], Backend]
    store: Store
    identity: Any = None
    quantise: bool = False

    @property
    def depth(self) -> int:
        return int(self.store.values(["depth", self.identity], lambda: self.inner().depth))

    def logits(self, windows: Windows) -> list[np.ndarray]:
        return self.inner().logits(windows)

    def read(self, windows: Windows, layers: Sequence[int], logits: bool = True) -> list[States]:
        def compute(rows: list[int]) -> list[Arrays]:
            found = self.inner().read(windows.select(np.array(rows)), layers, logits)
            return [
                {"logits": own}
                | (vars(Quantised.of(states)) if self.quantise else {"states": states})
                for states, own in found
            ]

        about = ["states" if logits else "states alone", self.identity, self.quantise, [*layers]]
        keys = [[*about, hashlib.sha256(windows.key(n)).hexdigest()] for n in range(len(windows))]
        return [
            States(
                Quantised(a["steps"], a["low"], a["step"]) if self.quantise else a["states"],
                a["logits"],
            )
            for a in self.store.many(keys, compute)
        ]
