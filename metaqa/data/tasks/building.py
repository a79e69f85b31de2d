"""Tasks that are built from the domains' questions, and rule-made copies of those questions."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from metaqa.data.tasks import builders, styles
from metaqa.errors import UserError, option
from metaqa.examples import Answer, Example, without_questions
from metaqa.plugins import import_object, named_parameters
from metaqa.settings.data import ReadSettings, TaskSettings

_log = logging.getLogger(__name__)
_BUILDERS: dict[str, Callable[..., Any]] = {
    "cluster": builders.by_cluster,
    "question": builders.by_question,
    "question-type": builders.by_question_type,
    "answer-length": builders.by_answer_length,
}
_STYLES = {"trimmed": styles.trimmed, "clause": styles.clause, "sentence": styles.sentence}


def with_copies(examples: Sequence[Example], settings: TaskSettings) -> list[Example]:
    """The examples, then their restyled copies, and then all of those with hidden questions."""
    shown = [*examples, *restyled_copies(examples, settings.restyle)]
    return shown + (without_questions(shown) if settings.hidden_copies else [])


def reading_for_tasks(read: ReadSettings, tasks_by: str) -> ReadSettings:
    """Where the questions tell the tasks apart, they are hidden only after that."""
    is_needed = tasks_by in ("question", "question-type")
    return replace(read, hide_questions=read.hide_questions and not is_needed)


def restyled_copies(examples: Sequence[Example], names: Sequence[str]) -> list[Example]:
    """A rule-made copy of all the examples for each style, one style after another."""
    copies = []
    for style in names:
        rule = _STYLES[style]
        for example in examples:
            spans = dict.fromkeys(rule(example.context, a.start, a.end) for a in example.answers)
            answers = tuple(Answer(example.context[start:end], start) for start, end in spans)
            name = f"{example.id}/rule-made-{style}"
            copies.append(replace(example, id=name, answers=answers, other_answers=()))
    return copies


def name_tasks(
    domains: Sequence[Sequence[Example]], settings: TaskSettings, seed: int
) -> list[list[str]] | None:
    """For each domain, the task of each question and then of each of its copies.

    None, if the tasks are just the domains.
    """
    if settings.tasks_by == "domain" and not (settings.restyle or settings.hidden_copies):
        return None
    names = iter(task_names([e for examples in domains for e in examples], settings, seed))
    suffixes = ["", *(f"/{style}" for style in settings.restyle)]
    suffixes += [f"{suffix}/hidden" for suffix in suffixes] * settings.hidden_copies
    each = [[next(names) for _ in examples] for examples in domains]
    return [[name + suffix for suffix in suffixes for name in own] for own in each]


def task_names(examples: list[Example], settings: TaskSettings, seed: int) -> list[str]:
    """The task of each example, by the builder that the settings name."""
    how = settings.tasks_by
    if how == "domain":
        return [example.domain for example in examples]
    builder = import_object(how) if ":" in how else _BUILDERS[how]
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
