"""Settings that a run takes over from the model that it starts from."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, TypeVar

from metaqa.settings import ReaderSettings
from metaqa.settings.commands import Config
from metaqa.settings.layers import flatten, with_changes

_C = TypeVar("_C", bound=Config)


def inheritable_settings(settings: ReaderSettings) -> dict[str, Any]:
    """A saved model's settings, under the names of a run's."""
    names = ("max_answer_tokens", "length_prior_weight")
    return asdict(settings.windows) | {name: getattr(settings, name) for name in names}


def with_inherited(config: _C, carried: Mapping[str, Any]) -> _C:
    """The config, with the starting model's value for each setting in its `inherit`.

    A setting at `auto` stays so: it is fitted to the data later, from the model's own value.
    """
    flat = flatten(config)
    taken = {k: v for k, v in carried.items() if k in config.run.inherit and flat[k] != "auto"}
    windows = with_changes(
        config.windows, {k: taken[k] for k in taken if hasattr(config.windows, k)}
    )
    scoring = with_changes(
        config.scoring, {k: taken[k] for k in taken if hasattr(config.scoring, k)}
    )
    return replace(config, windows=windows, scoring=scoring, run=replace(config.run, inherit=()))
