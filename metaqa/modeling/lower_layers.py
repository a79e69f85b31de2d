"""Training the top layers alone, on outputs of the frozen lower ones that are computed once."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from metaqa.modeling.batching import Batch, collate
from metaqa.store import Arrays, FolderStore, Store

_MOST_BYTES = 2**31
_SHARED: ContextVar[Path | None] = ContextVar("shared lower outputs", default=None)
_Key = tuple[bytes, Any]  # a window's tokens, and the precision


@contextmanager
def shared_in(folder: Path | None) -> Iterator[None]:
    """Models whose lower layers are frozen meanwhile keep those layers' outputs in this folder."""
    token = _SHARED.set(folder)
    try:
        yield
    finally:
        _SHARED.reset(token)


def shared_store(frozen: Iterable[Tensor]) -> Store | None:
    """The store for outputs of just these weights, if outputs are being shared."""
    if (parent := _SHARED.get()) is None:
        return None
    digest = hashlib.sha256()
    for weight in frozen:
        digest.update(weight.detach().cpu().numpy().tobytes())
    return FolderStore(parent / digest.hexdigest()[:16])


@dataclass
class LowerLayerCache:
    """What the frozen layers gave for each window. Copies and clones of a model share it.

    It lies in the host's memory, and once that is full, other windows are computed each time.
    Windows that were only scored give up their room to those that are trained on.
    With a `store`, it lies there instead, for other runs to read.
    """

    frozen_layers: int
    store: Store | None = None
    _kept: dict[_Key, Tensor] = field(default_factory=dict)
    _only_scored: dict[_Key, None] = field(default_factory=dict)  # a set, in order
    _bytes: int = 0
    _cast: dict[Any, dict[str, Tensor]] = field(default_factory=dict)

    def __deepcopy__(self, _: Any) -> "LowerLayerCache":
        return self

    def __call__(self, batch: Batch, compute: Callable[[Batch], Tensor]) -> Tensor:
        """[T, width]. Each window is computed alone, so its batch cannot change its rounding."""
        device = batch.token_ids.device
        precision = torch.is_autocast_enabled(device.type) and torch.get_autocast_dtype(device.type)
        fetch = partial(_stored, self.store) if self.store else self._in_memory
        outputs = []
        for window in batch.windows:
            key = window.source.key(window.row), precision
            output = fetch(key, lambda window=window: compute(collate([window], device)))
            outputs.append(output.to(device))
        return torch.cat(outputs)

    def cast_weights(
        self, number: int, layer: nn.Module, device: torch.device
    ) -> dict[str, Tensor]:
        """A frozen layer's linear weights in autocast's type. It would cast them at every call."""
        if not torch.is_autocast_enabled(device.type):
            return {}
        if (
            key := (number, device, dtype := torch.get_autocast_dtype(device.type))
        ) not in self._cast:
            linear = {name for name, part in layer.named_modules() if type(part) is nn.Linear}
            weights = layer.named_parameters()
            self._cast[key] = {n: w.to(dtype) for n, w in weights if n.rpartition(".")[0] in linear}
        return self._cast[key]

    def _in_memory(self, key: _Key, compute: Callable[..., Tensor]) -> Tensor:
        training = torch.is_grad_enabled()
        if training:
            self._only_scored.pop(key, None)
        if (output := self._kept.get(key)) is not None:
            return output
        output = compute()
        while training and self._only_scored and self._bytes + output.nbytes > _MOST_BYTES:
            self._bytes -= self._kept.pop(self._only_scored.popitem()[0]).nbytes
        if self._bytes + output.nbytes <= _MOST_BYTES:
            self._kept[key], self._bytes = output.cpu(), self._bytes + output.nbytes
            if not training:
                self._only_scored[key] = None
        return output


def _stored(store: Store, key: _Key, compute: Callable[..., Tensor]) -> Tensor:
    """The output that is kept under this key. NumPy has no bf16, so it is kept as its bytes."""

    def as_bytes() -> Arrays:
        output = compute().cpu().contiguous()
        return {str(output.dtype).removeprefix("torch."): output.view(torch.uint8).numpy()}

    [(dtype, array)] = store.arrays([ascii(key)], as_bytes).items()
    return torch.from_numpy(array).view(getattr(torch, dtype))
