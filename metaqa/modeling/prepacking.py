"""A copy of a network for reading in bf16 on the CPU, with its weights laid out for oneDNN."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from metaqa.modeling.kernels import replace_layers
from metaqa.modeling.model import SpanModel

_USUAL_TOKENS = 1024  # of a batch; a hint for the layout


class PrepackedLinear(nn.Module):
    """A linear layer that cannot train."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.data, _USUAL_TOKENS)
        self._bias = None if layer.bias is None else layer.bias.data

    def forward(self, values: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            values, self._weight, self._bias, "none", [], ""
        )
        return product


def can_pack(network: SpanModel) -> bool:
    """Layers of other kinds, such as a plug-in's, may need the weights as they are."""
    layers = (type(layer).__module__ for layer in network.modules())
    is_plain = all(name.startswith(("torch.", "transformers.", "metaqa.")) for name in layers)
    has_units = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return network.packed and is_plain and has_units


def packed_for_bf16(network: SpanModel) -> SpanModel:
    """Autocast would cast the weights for every batch, and keep the states in fp32."""
    halved = {id(w): nn.Parameter(w.detach().bfloat16(), False) for w in network.parameters()}
    copy = SpanModel(deepcopy(network.qa, halved)).eval()
    replace_layers(copy.qa.base_model, nn.Linear, PrepackedLinear)
    return copy
