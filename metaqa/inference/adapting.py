"""What happens to a model before an adapter gets it, and after."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from metaqa.data.overlap import passage_hashes
from metaqa.data.splits import by_domain
from metaqa.errors import option
from metaqa.examples import Example
from metaqa.heads.head import Heads
from metaqa.inference.adapter_choice import (
    adapter_name,
    choose_adapter,
    is_gradient_tuning,
    refuse_export,
)
from metaqa.inference.fitting import fit_decoding
from metaqa.plugins import saved_arguments
from metaqa.settings.layers import resolve, with_changes
from metaqa.settings.method import GRADIENT, HEAD
from metaqa.storage.cards import adapted_card
from metaqa.storage.exported import Exported

if TYPE_CHECKING:
    from metaqa.storage.pretrained import Pretrained

Model = TypeVar("Model", bound="Pretrained | Exported")
_log = logging.getLogger(__name__)


def about_to_learn(model: Model, labels: Iterable[Example]) -> Model:
    """The model, which needs no question from now on if some of these labels have none."""
    if all(label.question for label in labels):
        return model
    return replace(model, settings=replace(model.settings, needs_no_question=True))


def copy_to_adapt(
    start: Pretrained, adapter: Any, support: Sequence[Example], common: Mapping[str, Any]
) -> Pretrained:
    """The copy that an adapter which changes the weights works on.

    The copy's own adapter is gradient tuning with the `common` settings, for a user's adapter to
    build on. It also decodes as it would after gradient tuning, so that the two compare fairly.
    """
    model = without_heads(start.copy()).changed_by(adapter)
    tuning = choose_adapter(model, GRADIENT, common=common)
    model = replace(trained_for(model, tuning), adapter=tuning)
    model.changes = model.changes.showing(support)
    if not is_gradient_tuning(adapter):
        weight = {"length_prior_weight": start.settings.length_prior_weight}
        scoring, windower = resolve("finetune", weight | dict(common)).scoring, start.windower()
        lengths = [windower(group).answer_tokens for group in by_domain(support).values()]
        blanks = any(example.unanswerable for example in support)
        model.settings = fit_decoding(model.settings, scoring, [n[n > 0] for n in lengths], blanks)
    return model


def view_to_adapt(
    start: Model, adapter: Any, support: Sequence[Example], common: Mapping[str, Any]
) -> Model:
    """What an adapter that keeps the weights works on. It shares the network with `start`."""
    scoring = resolve("finetune", common).scoring
    asked: dict[str, Any] = {key: getattr(scoring, key, "auto") for key in common}
    asked = {key: value for key, value in asked.items() if value != "auto"}
    model = replace(start, adapter=None)
    if hasattr(adapter, "change_question"):
        if isinstance(model, Exported):
            refuse_export()
        model = without_heads(model)
        model.changes = model.changes.adding(adapter).showing(support)
        asked |= {"calibration": (), "min_confidence": 0.0}  # they held for the plain questions
    elif "abstain_above" in asked:  # the reader's own threshold stays, for other questions
        model.heads = replace(model.heads, abstain_above=asked.pop("abstain_above"))
    if not isinstance(model, Exported):
        model.learned = dict(model.learned)
    model.settings = with_changes(model.settings, asked | {"adapter": "", "adapter_settings": {}})
    return model


def without_heads(model: Model) -> Model:
    """The model without its heads, which would not fit changed weights or questions."""
    if count := len(model.heads.fitted) + len(model.heads.columns):
        _log.warning(
            "The model's %d fitted heads are not kept, as they hold for its present weights alone. "
            "To add a head and keep them, pass %s.",
            *(count, option("adapter", HEAD)),
        )
    return replace(model, heads=Heads())


def trained_for(model: Model, adapter: Any) -> Model:
    """The model, which will adapt in this way from now on."""
    name = adapter_name(adapter)
    if name == GRADIENT:  # its settings are those of one call, and are not saved
        settings = replace(model.settings, adapter=name, adapter_settings={})
        return replace(model, settings=settings, adapter=None)
    arguments, lost = saved_arguments(adapter)
    if lost:
        _log.warning(
            "%s: %s will not be saved with the model; keep each argument as an attribute of its "
            "own name, which is a number or text",
            *(name, ", ".join(lost)),
        )
    arguments |= getattr(adapter, "saved_as", {})
    settings = replace(model.settings, adapter=name, adapter_settings=arguments)
    return replace(model, settings=settings, adapter=adapter)


def as_adapted(model: Model, start: Model, adapter: Any, support: Sequence[Example]) -> Model:
    """The adapter's result, which names the adapter and knows the passages that it has seen."""
    model = trained_for(model, adapter)
    if is_gradient_tuning(adapter) and not start.settings.adapter:
        model.settings = replace(model.settings, adapter="")  # its next labels will choose again
    model.trained_on |= passage_hashes(support)
    model.card = adapted_card(model.card, adapter_name(adapter), len(support))
    return model
