"""Several processes under torchrun. With one process, every call here does nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor
from torch.utils._pytree import tree_map_only

from metaqa.errors import UserError, option

T = TypeVar("T")
_PATIENCE = timedelta(hours=6)  # the other ranks wait while the first validates


@dataclass(frozen=True)
class World:
    """This process's rank among those that train together, and what they exchange."""

    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """Every `size`-th item, starting at this rank's number."""
        return items[self.rank :: self.size]

    def sum(self, tensors: Iterable[Tensor], scale: float = 1.0) -> None:
        """Replace each tensor by `scale` times its sum over the ranks, in one all-reduce."""
        if self.size == 1:
            return
        tensors = list(tensors)
        flat = torch.cat([tensor.detach().flatten() for tensor in tensors])
        dist.all_reduce(flat)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            torch.mul(total.view_as(tensor), scale, out=tensor.detach())

    def sum_gradients(self, weights: Iterable[Tensor]) -> None:
        if self.size == 1:
            return
        gradients = []
        for weight in weights:
            if weight.grad is None:  # this rank had no work
                weight.grad = torch.zeros_like(weight)
            gradients.append(weight.grad)
        self.sum(gradients)

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def from_first(self, value: T) -> T:
        """The first rank's value, on every rank."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box, 0)
        return box[0]

    def gather_on_first(self, state: T) -> list[T]:
        """Every rank's state, on the first alone. Tensors travel, and arrive, on the CPU."""
        states = [state] * self.size
        if self.size > 1:
            sent = tree_map_only(Tensor, Tensor.cpu, state)
            dist.gather_object(sent, states if self.is_first else None)
        return states

    def any(self, *flags: bool) -> list[bool]:
        """For each flag, whether any rank has it set. This does not wait for a GPU."""
        if self.size == 1:
            return list(flags)
        dist.all_reduce(counts := torch.tensor(flags, dtype=torch.int32))
        return [count > 0 for count in counts.tolist()]

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            dist.broadcast(tensor.detach(), 0)


@contextmanager
def joined(device: torch.device) -> Iterator[World]:
    """The processes that torchrun started, or this one alone, as for a run inside a run."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield World()
        return
    if device.type == "cuda":
        if device.index is not None and int(os.environ.get("LOCAL_WORLD_SIZE", "2")) > 1:
            raise UserError(
                f"{option('device', str(device))} would put every rank on one card; pass "
                f"{option('device', 'cuda')}, and choose the cards with CUDA_VISIBLE_DEVICES"
            )
        torch.cuda.set_device(device.index or int(os.environ["LOCAL_RANK"]))
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield World(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()
