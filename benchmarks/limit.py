"""The training speed if this machine did nothing but the model's matrix products."""

from math import ceil
from typing import Any

import torch
from torch import nn

from benchmarks.timing import Stopwatch
from benchmarks.workload import Workload, tokens
from metaqa.modeling.hardware import DTYPES, Hardware
from metaqa.modeling.matmul import LIBRARIES

_ROWS = 2048  # about a batch's tokens. Its product is small enough to reuse freed memory
_SHARE_RUN = 0.2  # of a lap's arithmetic: enough to measure the rate


def training_flops(qa: Any, lengths: list[int]) -> int:
    """Operations, forward and backward, for windows of these lengths with no padding.

    A multiply-add is 2 operations, and the backward pass costs twice the forward one. A token
    meets each linear weight once, and in each layer each token of its window twice (QK and AV).
    """
    weights = sum(m.weight.numel() for m in qa.modules() if isinstance(m, nn.Linear))
    attention = 2 * qa.config.num_hidden_layers * qa.config.hidden_size
    return int(6 * sum(length * (weights + attention * length) for length in lengths))


def limit(library: str, work: Workload, hardware: Hardware, stopwatch: Stopwatch) -> None:
    """Repeats the model's largest product, and counts the tokens that its arithmetic is worth."""
    qa = work.qa_model()
    layers = (m.weight.detach() for m in qa.modules() if isinstance(m, nn.Linear))
    weight = max(layers, key=torch.numel).to(hardware.device, DTYPES[hardware.precision])
    inputs = torch.randn(_ROWS, weight.shape[1]).to(weight)
    product, product_flops = LIBRARIES[library], 2 * _ROWS * weight.numel()
    windows = [[window for batch in lap.batches for window in batch] for lap in work.laps]
    costs = iter([(tokens(lap), training_flops(qa, [w.length for w in lap])) for lap in windows])
    for _ in stopwatch:
        lap_tokens, flops = next(costs)
        products = ceil(_SHARE_RUN * flops / product_flops)
        for _ in range(products):
            product(inputs, weight.T)
        stopwatch.tokens += lap_tokens * products * product_flops / flops
