"""What happens to a model before an adapter gets it, and after."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from metaqa.data.overlap import passage_hashes
from metaqa.data.splits import by_domain
from metaqa.errors import UserError, option, some
from metaqa.examples import Example
from metaqa.heads.head import Heads
from metaqa.inference.adapter_choice import Model, is_gradient_tuning, with_adapter
from metaqa.inference.fitting import fit_decoding
from metaqa.settings.layers import resolve
from metaqa.storage.cards import adapted_card

if TYPE_CHECKING:
    from metaqa.storage.pretrained import Pretrained

_log = logging.getLogger(__name__)


def copy_to_adapt(
    start: Pretrained, adapter: Any, support: Sequence[Example], defaults: Mapping[str, Any]
) -> Pretrained:
    """It names no adapter, so that an adapter can itself call `Reader.adapt` on it.

    For a user's adapter, it decodes as it would after gradient tuning, so the two compare fairly.
    """
    model = without_heads(with_adapter(start.copy(), None))
    if not is_gradient_tuning(adapter):
        weight = {"length_prior_weight": start.settings.length_prior_weight}
        scoring, windower = resolve("finetune", weight | dict(defaults)).scoring, start.windower()
        lengths = [windower(group).answer_tokens for group in by_domain(support).values()]
        blanks = any(example.unanswerable for example in support)
        model.settings = fit_decoding(model.settings, scoring, [n[n > 0] for n in lengths], blanks)
    return model


def without_heads(model: Pretrained) -> Pretrained:
    """For a model whose weights are about to change."""
    if count := len(model.heads.fitted) + len(model.heads.columns):
        _log.warning(
            "The model's %d fitted heads are not kept, as they hold for its present weights alone. "
            "To add a head and keep them, pass %s.",
            *(count, option("adapter", "head")),
        )
    return replace(model, heads=Heads())


def as_adapted(
    model: Pretrained, start: Pretrained, adapter: Any, support: Sequence[Example]
) -> Pretrained:
    """The adapter's result, with a record of how it came about. It must be fit to be saved."""
    now, before = (
        {name: weight.shape for name, weight in each.network.qa.state_dict().items()}
        for each in (model, start)
    )
    if changed := [name for name, shape in before.items() if now.get(name) != shape]:
        raise UserError(
            f"the adapter removed or reshaped {some(changed)}, so the model could not be loaded "
            "again; change the values of the weights, and keep the layers"
        )
    return with_record(model, adapter, support)


def with_record(model: Model, adapter: Any, support: Sequence[Example]) -> Model:
    """It names the adapter, and knows the passages that it has learned from."""
    model = with_adapter(model, adapter)
    model.trained_on |= passage_hashes(support)
    model.card = adapted_card(model.card, model.settings.adapter or "gradient", len(support))
    return model
