"""Choosing a device and a precision."""

from dataclasses import dataclass

import torch

from metaqa.errors import UserError, option
from metaqa.settings import Precision

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Hardware:
    """The device that a model runs on, and the precision of its arithmetic."""

    device: torch.device
    precision: str = "fp32"

    @classmethod
    def choose(cls, device: str = "auto", precision: Precision = "auto") -> "Hardware":
        """CUDA if there is one, and bf16 or fp16 only where the hardware has units for it."""
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        kind, _, index = device.partition(":")
        if kind not in ("cpu", "cuda") or (index and not index.isdigit()):
            raise UserError(f"{option('device', device)}: pass auto, cpu, cuda or cuda:N")
        if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
            raise UserError(f"{option('device', device)}: there is no such CUDA device; try cpu")
        chosen = torch.device(device)
        return cls(chosen, _fastest_precision(chosen) if precision == "auto" else precision)

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "fp32"
        return torch.autocast(self.device.type, DTYPES[self.precision] if mixed else None, mixed)

    def random_state(self) -> dict[str, torch.Tensor]:
        state = {"cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            state["cuda"] = torch.cuda.get_rng_state(self.device)
        return state

    def set_random_state(self, state: dict[str, torch.Tensor]) -> None:
        torch.set_rng_state(state["cpu"])
        if self.device.type == "cuda" and "cuda" in state:
            torch.cuda.set_rng_state(state["cuda"], self.device)


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return "bf16" if major >= 8 else "fp16" if major == 7 else "fp32"
    # Emulated bf16 is several times slower than fp32.
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"
