"""Int8 prediction on the CPU."""

import warnings
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from metaqa.errors import UserError, option
from metaqa.modeling.kernels import replace_layers
from metaqa.modeling.model import SpanModel

_EXACT_FEATURES = 8


class Int8Linear(nn.Module):
    """A linear layer whose product runs in 8 bits.

    A few tokens and a few features of an encoder are tens of times larger than the rest, and under
    one scale they would leave the rest almost no bits. So each token has its own scale, and the
    largest features stay in fp32, as in LLM.int8 (Dettmers et al. 2022).
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.by_feature = weight.T.contiguous()
        self.bias = torch.zeros(len(weight)) if layer.bias is None else layer.bias.detach()
        # Without the reduced range, x86 sums overflow on CPUs that lack VNNI. QNNPACK has none.
        self._reduce_range = torch.backends.quantized.engine != "qnnpack"
        scales = weight.abs().amax(1).clamp(min=1e-8).double() / 127
        zeros = torch.zeros(len(weight), dtype=torch.long)
        with warnings.catch_warnings(action="ignore"):  # torch means to move this API elsewhere
            rounded = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
            self.packed = torch.ops.quantized.linear_prepack(rounded, None)

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2)
        sizes = rows.abs()
        largest = sizes.amax(0).topk(min(_EXACT_FEATURES, rows.shape[1])).indices
        exact = torch.addmm(self.bias, rows[:, largest], self.by_feature[largest])
        scales = sizes.index_fill_(1, largest, 0).amax(1, keepdim=True).clamp_(min=1e-8)
        rest = torch.div(rows, scales, out=sizes).index_fill_(1, largest, 0)
        product = torch.ops.quantized.linear_dynamic(rest, self.packed, self._reduce_range)
        return exact.addcmul_(product, scales).view(*values.shape[:-1], -1)


def quantise(model: SpanModel) -> None:
    """Give the encoder's linear layers int8 weights, in place. The model can no longer train."""
    _choose_engine()
    replace_layers(model.qa.base_model, nn.Linear, Int8Linear)


def _choose_engine() -> None:
    """Keep torch's quantised engine if it works. On Apple Silicon it starts with none."""
    backend: Any = torch.backends.quantized
    for engine in dict.fromkeys([backend.engine, *backend.supported_engines]):
        if engine != "none":
            with suppress(RuntimeError, AttributeError), torch.random.fork_rng(devices=[]):
                backend.engine = engine
                Int8Linear(nn.Linear(16, 16))(torch.ones(1, 16))
                return
    raise UserError(
        f"torch {torch.__version__} has no int8 engine for this CPU; drop {option('int8', True)}"
    )
