"""Attention over packed windows, and dropout whose masks are cheap on the CPU."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface

from metaqa.modeling.batching import Batch
from metaqa.modeling.compiling import RoundedBatch

PACKED_ATTENTION = "metaqa_packed"
Layer = TypeVar("Layer", bound=nn.Module)


def dropout(values: Tensor, p: float) -> Tensor:
    """Inverted dropout. On the CPU, p is rounded to a multiple of 1/65536.

    torch draws CPU masks one Mersenne Twister number at a time, about a tenth of a step.
    SFC64 gives four 16-bit draws a word; torch seeds it, so torch's state decides all.
    torch.compile cannot trace NumPy's generator, and fuses its own, so there it gets torch's.
    """
    dropped = round(p * 2**16)
    if torch.compiler.is_compiling() or values.device.type != "cpu" or dropped in (0, 2**16):
        return F.dropout(values, p)
    count = values.numel()
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((count + 3) // 4)
    keep = (words.view(np.uint16)[:count] >= dropped).view(np.uint8)
    mask = torch.from_numpy(keep).view(values.shape).to(values.dtype)
    return (values * mask).mul_(2**16 / (2**16 - dropped))


class Dropout(nn.Dropout):
    """`nn.Dropout` with this module's faster `dropout`."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input


def replace_layers(model: nn.Module, kind: type[Layer], make: Callable[[Layer], nn.Module]) -> None:
    """Swap, in place, each layer of exactly this class."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is kind:
                setattr(parent, name, make(child))


def use_fast_dropout(model: nn.Module) -> None:
    replace_layers(model, nn.Dropout, lambda layer: Dropout(layer.p).train(layer.training))


def packed_attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    packed: Batch | RoundedBatch,
    second_order: bool,
    scaling: float | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """Self-attention within each window: [1, heads, T, d] in, [1, T, heads, d] out.

    Fused kernels have no second derivative, so `second_order` takes the written-out form.
    """
    p = kwargs.get("dropout", 0.0)
    scale = scaling or query.shape[-1] ** -0.5
    if not second_order and _flash_fits(query):
        # The public wrapper of this kernel, torch.nn.attention.varlen, has no dropout.
        q, k, v = (x.transpose(1, 2).squeeze(0) for x in (query, key, value))
        longest = packed.longest if isinstance(packed, RoundedBatch) else max(packed.lengths)
        out = torch.ops.aten._flash_attention_forward(
            q, k, v, packed.bounds, packed.bounds, longest, longest, p, False, False, scale=scale
        )
        return out[0].unsqueeze(0), None

    if isinstance(packed, RoundedBatch):  # shapes may not follow the lengths, so pad and mask
        q, k, v = (x[0].transpose(0, 1)[packed.tokens].transpose(1, 2) for x in (query, key, value))
        mask = packed.real[:, None, None]
        attended = F.scaled_dot_product_attention(q, k, v, mask, p, scale=scale)
        return attended.transpose(1, 2).flatten(0, 1)[packed.places].unsqueeze(0), None

    # On the CPU, the fused kernel is the slower with dropout, and in bf16.
    is_slower = query.device.type == "cpu" and (p > 0 or query.dtype == torch.bfloat16)
    written_out = second_order or is_slower
    pieces = (x.transpose(1, 2).split(packed.lengths, dim=1) for x in (query, key, value))
    outputs = []
    for window in zip(*pieces, strict=True):
        q, k, v = (x.transpose(1, 2) for x in window)
        if written_out:
            scores = (q.contiguous() * scale) @ k.contiguous().mT
            attended = dropout(scores.softmax(-1), p) @ v.contiguous()
        else:
            attended = F.scaled_dot_product_attention(q, k, v, dropout_p=p, scale=scale)
        outputs.append(attended.transpose(1, 2))
    return torch.cat(outputs, dim=1), None


def _flash_fits(query: Tensor) -> bool:
    return query.dtype != torch.float32 and query.shape[-1] % 8 == 0 and _has_flash(query.device)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _has_flash(device: torch.device) -> bool:
    return (
        device.type == "cuda"
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )


AttentionInterface.register(PACKED_ATTENTION, packed_attention)
