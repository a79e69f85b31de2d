"""Fused optimisers, and learning rates as a function of the step."""

from collections.abc import Iterable, Sequence
from typing import Any

from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from metaqa.modeling.model import SpanModel
from metaqa.settings import MetaSettings, OptimiserSettings, Schedule


def ordinary_optimiser(weights: Iterable[Tensor], settings: OptimiserSettings) -> Optimizer:
    if settings.optimiser == "sgd":
        return SGD(weights, settings.lr, weight_decay=settings.weight_decay, fused=True)
    betas = (settings.beta1, 0.999)
    return AdamW(weights, settings.lr, betas, weight_decay=settings.weight_decay, fused=True)


def layered_optimiser(
    model: SpanModel, settings: OptimiserSettings, step_sizes: Sequence[float]
) -> Optimizer:
    """For the trainable weights. `set_lr` scales each layer's rate by its step size, if any."""
    if not step_sizes:
        return ordinary_optimiser(model.trainable().values(), settings)
    layers = zip(model.weights_by_layer(), step_sizes, strict=True)
    groups: Any = [{"params": weights, "step_size": size} for weights, size in layers if weights]
    return ordinary_optimiser(groups, settings)


def outer_optimiser(weights: Iterable[Tensor], settings: MetaSettings) -> Optimizer:
    momentum = settings.outer_momentum
    if settings.outer_optimiser == "sgd":
        return SGD(weights, settings.outer_lr, momentum, nesterov=momentum > 0, fused=True)
    return AdamW(weights, settings.outer_lr, (momentum, 0.999), weight_decay=0, fused=True)


def scheduled(peak: float, schedule: Schedule, step: int, steps: int, warmup: float = 0) -> float:
    """The rate of step 0 <= `step` < `steps`. No step gets a rate of 0."""
    rising = int(warmup * steps)
    if step < rising:
        return peak * (step + 1) / (rising + 1)
    return peak * (steps - step) / (steps - rising) if schedule == "linear" else peak


def set_lr(optimiser: Optimizer, lr: float) -> None:
    for group in optimiser.param_groups:
        group["lr"] = lr * group.get("step_size", 1)
