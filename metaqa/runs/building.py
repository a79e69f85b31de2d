"""Tasks that are built from the domains' questions, and rule-made copies of those questions."""

import importlib.util
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from metaqa.errors import UserError, option
from metaqa.examples import Answer, Example
from metaqa.plugins import import_object, named_parameters
from metaqa.runs.corpus import TrainingSet
from metaqa.settings.data import TaskSettings

_log = logging.getLogger(__name__)
_TASKS = Path(__file__).parents[2] / "tasks"  # by path: the name `tasks` may be a user's


@cache
def _ours(name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"_metaqa_{name}", _TASKS / f"{name}.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def restyled_copies(examples: Sequence[Example], styles: Sequence[str]) -> list[Example]:
    """A rule-made copy of all the examples for each style, one style after another."""
    copies = []
    for style in styles:
        rule = getattr(_ours("styles"), style)
        for example in examples:
            spans = dict.fromkeys(rule(example.context, a.start, a.end) for a in example.answers)
            answers = tuple(Answer(example.context[start:end], start) for start, end in spans)
            name = f"{example.id}/rule-made-{style}"
            copies.append(replace(example, id=name, answers=answers, other_answers=()))
    return copies


def name_tasks(
    training: Sequence[TrainingSet], settings: TaskSettings, seed: int
) -> list[list[str]] | None:
    """For each domain, the task of each question and then of each restyled copy.

    None, if the tasks are just the domains.
    """
    if settings.tasks_by == "domain" and not settings.restyle:
        return None
    names = iter(_built([e for part in training for e in part.examples], settings, seed))
    suffixes = ["", *(f"/{style}" for style in settings.restyle)]
    each = [[next(names) for _ in part.examples] for part in training]
    return [[name + suffix for suffix in suffixes for name in own] for own in each]


def _built(examples: list[Example], settings: TaskSettings, seed: int) -> list[str]:
    how = settings.tasks_by
    if how == "domain":
        return [example.domain for example in examples]
    builder: Callable[..., Any]
    builder = import_object(how) if ":" in how else getattr(_ours("builders"), _function_name(how))
    contract = "a task builder is a function that takes the examples and gives a name for each"
    if not callable(builder):
        raise UserError(f"{how}: {contract}")
    takes = named_parameters(builder)
    own = {"seed": seed} if "seed" in takes else {}
    if settings.tasks:
        if "tasks" not in takes:
            raise UserError(f"{how} has no argument `tasks`; add one, or drop {option('tasks')}")
        own["tasks"] = settings.tasks
    elif "tasks" in takes and takes["tasks"].default is takes["tasks"].empty:
        raise UserError(f"{how} needs a number of tasks; pass {option('tasks')}")
    groups = builder(list(examples), **own)
    is_list = isinstance(groups, Iterable) and not isinstance(groups, str | dict)
    names = [str(name) for name in groups] if is_list else []
    if len(names) != len(examples):
        raise UserError(f"{how} gave {len(names)} names for {len(examples)} examples; {contract}")
    if settings.tasks and (count := len(set(names))) != settings.tasks:
        _log.warning("%s makes %d tasks of these questions, not %d.", how, count, settings.tasks)
    return names


def _function_name(how: str) -> str:
    return "by_" + how.replace("-", "_")
