"""Choosing a device and a precision."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from metaqa.errors import UserError, option
from metaqa.modeling.matmul import LinearLayersOn, fastest_library
from metaqa.settings import Precision

_log = logging.getLogger(__name__)
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_SCORING_WINDOWS = {"cpu": 4, "cuda": 128}


@dataclass(frozen=True)
class Hardware:
    """The device that a model runs on, and how its arithmetic is done there."""

    device: torch.device
    precision: str = "fp32"
    matmul: str = "torch"  # the library for fp32 products on the CPU
    micro_batch_size: int | None = None  # the most windows that fit in memory at once

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> "Hardware":
        """CUDA if there is one, and bf16 or fp16 only where the hardware has units for it."""
        if device == "auto":
            device = "cuda" if _has_usable_card() else "cpu"
        kind, _, index = device.partition(":")
        if kind not in ("cpu", "cuda") or (index and not index.isdigit()):
            why = "Apple's GPU is not used; " * (kind == "mps")
            raise UserError(f"{option('device', device)}: {why}pass auto, cpu, cuda or cuda:N")
        if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
            why = _card_problem() or "there is no such CUDA device; try cpu"
            raise UserError(f"{option('device', device)}: {why}")
        chosen = torch.device(device)
        return cls(
            chosen,
            _fastest_precision(chosen) if precision == "auto" else precision,
            fastest_library() if kind == "cpu" else "torch",
        )

    @property
    def scoring_batch_size(self) -> int:
        """Windows at once, when no gradients are needed."""
        usual = _SCORING_WINDOWS[self.device.type]
        return min(usual, self.micro_batch_size or usual)

    def autocast(self) -> AbstractContextManager[Any]:
        """The context for a forward pass: in this precision, or on this matrix library."""
        mixed = self.precision != "fp32"
        if not mixed and self.matmul != "torch":
            return LinearLayersOn(self.matmul)
        return torch.autocast(self.device.type, DTYPES[self.precision] if mixed else None, mixed)

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Random numbers from this seed, and afterwards those that would have come anyway."""
        before = self.random_state()
        torch.manual_seed(seed)
        try:
            yield
        finally:
            self.set_random_state(before)

    def random_state(self) -> dict[str, torch.Tensor]:
        state = {"cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            state["cuda"] = torch.cuda.get_rng_state(self.device)
        return state

    def set_random_state(self, state: dict[str, torch.Tensor]) -> None:
        torch.set_rng_state(state["cpu"])
        if self.device.type == "cuda" and "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"], self.device)


@cache
def _warn_once(problem: str) -> None:
    _log.warning("Running on the CPU: %s.", problem)


def _has_usable_card() -> bool:
    if problem := _card_problem():
        _warn_once(problem)
    return torch.cuda.is_available() and not problem


def _card_problem() -> str | None:
    """Why torch cannot use this machine's NVIDIA card, if there is one and it cannot."""
    if torch.cuda.is_available():
        built_for = torch.cuda.get_arch_list() if torch.version.cuda else []
        oldest = min((int(name.split("_")[1].rstrip("af")) for name in built_for), default=0)
        major, minor = torch.cuda.get_device_capability()
        if 10 * major + minor >= oldest:
            return None
        why = "the card is older than this build of torch supports"
    elif not shutil.which("nvidia-smi") or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    elif torch.version.cuda:
        why = f"torch is built for CUDA {torch.version.cuda}, which the driver does not offer"
    else:
        why = "torch is built without CUDA"
    return (
        f"an NVIDIA card is present but unusable, as {why}; install the build of torch that "
        "pytorch.org offers for your card and driver, such as the one for CUDA 12.6"
    )


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    # Emulated bf16 is several times slower than fp32.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
