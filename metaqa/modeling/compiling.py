"""Batches in a few fixed shapes, so that `torch.compile` builds few graphs."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from metaqa.errors import UserError, option
from metaqa.modeling.batching import Batch

_T = TypeVar("_T")
_SIZES = 8  # token counts for each number of windows
_MOST_GRAPHS = 128


class RoundedBatch(NamedTuple):
    """A batch of B windows of at most L tokens, with filler tokens added to make T in all.

    The filler is a window of its own, so it changes no real token's output.
    """

    token_ids: Tensor  # [T]
    type_ids: Tensor  # [T]
    positions: Tensor  # [T]
    bounds: Tensor  # [B + 2], int32: where each window starts, the filler too
    longest: int  # no window is longer, the filler included
    tokens: Tensor  # [B, L]: the token at each position of each window
    real: Tensor  # [B, L]: whether the window has that position
    places: Tensor  # [T]: each token's place in a flattened [B, L]


def round_batch(batch: Batch, window_tokens: int) -> RoundedBatch:
    step = len(batch) * window_tokens // _SIZES + 1
    filler = -sum(batch.lengths) % step or step
    grid = torch.arange(window_tokens, device=batch.bounds.device) + batch.bounds[:-1, None]
    real = grid < batch.bounds[1:, None]
    places = batch.owners * window_tokens + batch.positions
    token_ids, type_ids, positions, places = (
        F.pad(values, (0, filler))
        for values in (batch.token_ids, batch.type_ids, batch.positions, places)
    )
    bounds = torch.cat([batch.bounds, batch.bounds[-1:] + filler])
    longest = max(window_tokens, step)
    return RoundedBatch(token_ids, type_ids, positions, bounds, longest, grid * real, real, places)


@cache
def compile_once(function: Callable[..., _T]) -> Callable[..., _T]:
    """`function` as whole graphs. It must take the model as an argument: then clones share them."""
    from torch._dynamo import config as dynamo_config
    from torch._dynamo.exc import TorchDynamoException
    from torch._functorch import config as autograd_config

    graphs = torch.compile(function, fullgraph=True, dynamic=False)

    def run(*args: Any) -> _T:
        try:
            # In fp16 a backward pass may be repeated, so it must leave its buffers as they are.
            with (
                dynamo_config.patch(recompile_limit=_MOST_GRAPHS),
                autograd_config.patch(donated_buffer=False),
            ):
                return graphs(*args)
        except TorchDynamoException as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"torch.compile failed ({cause}); drop {option('compile')}") from error

    return run
