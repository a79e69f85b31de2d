"""A back end that reads each window once, for many heads on the same passages."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from metaqa.data.windows import Windows
from metaqa.heads.reading import States
from metaqa.inference.backends.base import Backend

_MOST_BYTES = 2**31


@dataclass
class RememberingBackend:
    """A `Backend` around another, whose weights must not change. Once full, it keeps no more."""

    inner: Backend
    _kept: dict[tuple[bytes, tuple[int, ...]], States] = field(default_factory=dict, repr=False)
    _bytes: int = 0

    @property
    def depth(self) -> int:
        return self.inner.depth

    def logits(self, windows: Windows) -> list[np.ndarray]:
        return self.inner.logits(windows)

    def read(self, windows: Windows, layers: Sequence[int]) -> list[States]:
        keys = [(windows.key(row), tuple(layers)) for row in range(len(windows))]
        missing = {key: row for row, key in enumerate(keys) if key not in self._kept}
        rows = np.array(list(missing.values()), int)
        new = dict(zip(missing, self.inner.read(windows.select(rows), layers), strict=True))
        if self._bytes < _MOST_BYTES:
            self._kept |= new
            self._bytes += sum(found.states.nbytes for found in new.values())
        return [new.get(key) or self._kept[key] for key in keys]
