"""Windows to batches without padding: tokens lie end to end, and lengths keep them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from metaqa.data.windows import Window


@dataclass(frozen=True)
class Batch:
    """B windows of T tokens in all."""

    lengths: list[int]  # on the host, so that shapes never wait for the device
    domains: list[int]
    token_ids: Tensor  # [T]
    type_ids: Tensor  # [T]
    positions: Tensor  # [T], restarting in each window
    owners: Tensor  # [T], the window of each token
    bounds: Tensor  # [B + 1], int32: where each window starts
    starts: Tensor  # [B]
    ends: Tensor  # [B]
    domain_ids: Tensor  # [B]
    length_thresholds: Tensor  # [B]

    def __len__(self) -> int:
        return len(self.lengths)

    def pad(self, values: Tensor, fill: float, width: int | None = None) -> Tensor:
        """[T, ...] to [B, width, ...]."""
        shape = (len(self), width or max(self.lengths), *values.shape[1:])
        rows = values.new_full((shape[0] * shape[1], *shape[2:]), fill)
        return rows.index_copy(0, self.owners * shape[1] + self.positions, values).view(shape)


def collate(windows: Sequence[Window], device: torch.device) -> Batch:
    """Pack windows, and send them to the device in one copy.

    For a GPU the copy starts from pinned memory and nothing waits for it, so the next
    batch is built and on its way while the device works on this one.
    """
    token_ids, type_ids = zip(*(w.source.inputs(w.row) for w in windows), strict=True)
    lengths = [len(ids) for ids in token_ids]
    bounds = np.cumsum([0, *lengths])
    owners = np.repeat(np.arange(len(windows)), lengths)
    domains = [w.domain for w in windows]
    fields: dict[str, np.ndarray] = {
        "token_ids": np.concatenate(token_ids),
        "type_ids": np.concatenate(type_ids),
        "positions": np.arange(bounds[-1]) - bounds[owners],
        "owners": owners,
        "bounds": bounds,
        "starts": np.array([w.source.rows["start"][w.row] for w in windows]),
        "ends": np.array([w.source.rows["end"][w.row] for w in windows]),
        "domain_ids": np.array(domains),
        "length_thresholds": np.array([w.length_threshold for w in windows]),
    }
    flat = torch.from_numpy(np.concatenate(list(fields.values()), dtype=np.int64))
    if device.type == "cuda":
        flat = flat.pin_memory()
    parts = flat.to(device, non_blocking=True).split([len(part) for part in fields.values()])
    tensors = dict(zip(fields, parts, strict=True))
    tensors["bounds"] = tensors["bounds"].int()
    return Batch(lengths, domains, **tensors)


def packs(
    windows: Sequence[Window], device: torch.device, most: int | None = None
) -> Iterator[Batch]:
    """Consecutive batches of at most `most` windows that together hold all of them."""
    size = most or max(len(windows), 1)
    for at in range(0, len(windows), size):
        yield collate(windows[at : at + size], device)
