"""Settings that a run takes over from the model that it starts from, or leaves to its own."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from metaqa.errors import UserError, option
from metaqa.settings import ReaderSettings
from metaqa.settings.commands import Config, MetaConfig
from metaqa.settings.layers import RECIPE, flatten, resolve, with_settings
from metaqa.settings.method import OwnSettings

_C = TypeVar("_C", bound=Config)


def recipe_to_record(config: Config, abstains: bool) -> OwnSettings:
    """How the model of this run is to be tuned: as in its inner loop, and as the user has said.

    More labels than an episode had get as many passes each, and fewer get as many steps.
    """
    recipe: dict[str, Any] = {}
    if isinstance(config, MetaConfig) and (shots := config.meta.episode_shots):
        flat, steps = flatten(config), config.meta.inner_steps
        recipe = {key: "None" if flat[key] is None else flat[key] for key in RECIPE if key in flat}
        recipe |= {"epochs": steps * flat["batch_size"] / shots, "min_steps": steps, "blend": 1.0}
        recipe["abstain_above"] = 0.0 if abstains else "auto"
    recipe |= config.adapting.adapter_settings
    if others := sorted(recipe.keys() - set(RECIPE)):
        raise UserError(
            f"{option('adapter_settings')}: a model cannot record {others[0]} for gradient tuning; "
            f"it can record {', '.join(RECIPE)}"
        )
    resolve("finetune", recipe)  # a wrong value is refused before the training
    return recipe


def inheritable_settings(settings: ReaderSettings) -> dict[str, Any]:
    """A saved model's settings, under the names of a run's, and its `recipe`."""
    names = ("max_answer_tokens", "length_prior_weight", "recipe")
    return asdict(settings.windows) | {name: getattr(settings, name) for name in names}


def with_inherited(config: _C, carried: Mapping[str, Any]) -> _C:
    """The config, with the starting model's value for each setting in its `inherit`.

    Outside the recipe, a setting at `auto` stays so: it is fitted later, from the model's value.
    """
    own, recipe = vars(config.windows) | vars(config.scoring), carried.get("recipe", {})
    names = [name for name in config.run.inherit if own.get(name, "auto") != "auto"]
    taken = {name: carried[name] for name in names if name in carried and name not in RECIPE}
    if of_recipe := [name for name in config.run.inherit if name in recipe and name in RECIPE]:
        checked = flatten(resolve("finetune", {name: recipe[name] for name in of_recipe}))
        taken |= {name: checked[name] for name in of_recipe}
    return with_settings(config, **taken, inherit=())
