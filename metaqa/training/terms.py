"""The terms of the objective: which losses the settings switch on, and with what weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor

from metaqa.errors import UserError, option
from metaqa.modeling.batching import Batch
from metaqa.modeling.model import Output
from metaqa.plugins import import_object, named_parameters, own_settings
from metaqa.settings import ObjectiveSettings
from metaqa.training import losses
from metaqa.training.adversary import Adversary

_LOGGED_BY_THE_LOOP = ("step", "windows", "tokens", "lr", "loss")


class _Term(NamedTuple):
    name: str  # in the log
    function: Callable[[Batch, Output], Tensor]  # a value for each window, [B]
    weight: float
    is_factor: bool = False  # it multiplies the terms before it, and its weight is an exponent


def objective_terms(settings: ObjectiveSettings, adversary: Adversary | None) -> list[_Term]:
    terms = [_Term("span_loss", _span_loss, settings.span_weight)]
    if settings.brevity_penalty:
        terms.append(_Term("brevity_factor", _brevity_factor, settings.brevity_penalty, True))
    if settings.length_penalty:
        terms.append(_Term("length_penalty", _length_penalty, settings.length_penalty))
    if adversary:
        weight = adversary.settings.adversary_weight
        terms.append(_Term("adversarial_loss", adversary.loss, weight))
    unused = set(settings.loss_settings)
    for path, weight in settings.losses.items():
        name = path.partition(":")[2]
        function, used = _users_loss(path, name, settings)
        taken = name in (*_LOGGED_BY_THE_LOOP, *(term.name for term in terms))
        terms.append(_Term(path if taken else name, function, weight))
        unused -= used
    if unused:
        raise UserError(
            f"{option('loss_settings')}: no loss in {option('losses')} has a setting {min(unused)}"
        )
    return terms


def _users_loss(
    path: str, name: str, settings: ObjectiveSettings
) -> tuple[Callable[[Batch, Output], Tensor], set[str]]:
    """The function with its own settings filled in, and the keys that those came from."""
    function = import_object(path)
    if isinstance(function, type) or not callable(function) or len(named_parameters(function)) < 2:
        raise UserError(f"{path}: a loss is a function that takes (batch, output)")
    arguments, given = list(named_parameters(function)), settings.loss_settings
    keys = [key for own in arguments[2:] for key in (own, f"{name}.{own}") if key in given]
    values = {key.rpartition(".")[2]: given[key] for key in keys}
    bound = partial(function, **own_settings(path, function, values, arguments[:2]))

    def checked(batch: Batch, output: Output) -> Tensor:
        loss = bound(batch, output)
        if not isinstance(loss, Tensor) or loss.shape != (len(batch),):
            found = f"shape {list(loss.shape)}" if isinstance(loss, Tensor) else repr(loss)[:40]
            raise UserError(f"{path} gave {found}; return a tensor with a value for each window")
        return loss

    return checked, set(keys)


def _span_loss(batch: Batch, output: Output) -> Tensor:
    if batch.target_spans:
        return losses.several_spans_loss(output.start_logits, output.end_logits, batch.target_spans)
    return losses.span_loss(output.start_logits, output.end_logits, batch.starts, batch.ends)


def _brevity_factor(batch: Batch, output: Output) -> Tensor:
    return losses.brevity_factor(output.start_logits, output.end_logits, batch.starts, batch.ends)


def _length_penalty(batch: Batch, output: Output) -> Tensor:
    return losses.length_penalty(output.start_logits, output.end_logits, batch.length_thresholds)
