"""Tasks as lists of questions, and draws of K labels from one of them."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from metaqa.data.reading.loading import DEFAULTS, announce, domain_of, files_in, load_files
from metaqa.data.splits import by_domain, on_other_passages, passage_key
from metaqa.errors import UserError
from metaqa.examples import Example, without_questions
from metaqa.settings import ReadSettings

Tasks = dict[str, list[Example]]


class Episode(NamedTuple):
    """Labels to adapt to, and questions on other passages to be scored on."""

    support: list[Example]
    query: list[Example]


def read_tasks(path: Path, settings: ReadSettings = DEFAULTS) -> Tasks:
    """A task for each file. A file with several domains gives one for each."""
    tasks: Tasks = defaultdict(list)
    files = load_files(files_in(path), settings, labelled=True)
    announce(files)
    for file in files:
        name, domains = domain_of(file.path), by_domain(file.examples)
        for domain, examples in domains.items():
            whole = name if len(domains) == 1 else f"{name}/{domain}" if path.is_dir() else domain
            tasks[whole] += examples
    return dict(tasks)


def hidden(tasks: Tasks) -> Tasks:
    """The same tasks, without their questions."""
    return {name: without_questions(task) for name, task in tasks.items()}


def draw_episode(
    task: Sequence[Example],
    shots: int,
    seed: int = 0,
    *,
    queries: int | None = None,
    labels: Sequence[Example] | None = None,
) -> Episode:
    """Draw `shots` labelled questions of a task as the support, and others as the query.

    The two share no passage. The first label has an answer, if any has. With one seed, a smaller
    support is the beginning of a larger one.

    Args:
        task: The task's questions.
        shots: How many labels to draw.
        seed: Decides the support.
        queries: Set this many questions aside first, the same ones for every seed. None: the
            query is all that the support leaves.
        labels: Draw the support from these, and not from the task.
    """
    if shots < 0 or (queries is not None and queries < 1):
        raise UserError("pass 0 or more shots, and 1 or more queries")
    query = [example for example in task if example.labelled]
    pool = [example for example in (task if labels is None else labels) if example.trainable]
    if queries:
        query = _by_passage(query)[:queries]
    if queries or labels is not None:
        pool = on_other_passages(pool, query)
    random.Random(f"{seed} {pool[0].id if pool else ''}").shuffle(pool)
    if first := next((i for i, example in enumerate(pool) if example.answers), 0):
        pool.insert(0, pool.pop(first))
    episode = Episode(pool[:shots], on_other_passages(query, pool[:shots]))
    if len(episode.support) < shots or not episode.query:
        raise TooFewQuestionsError(
            f"{len(task)} questions are too few for {shots} labels and a query on other passages"
        )
    return episode


class TooFewQuestionsError(UserError):
    """A task cannot give the episode that was asked for."""


def _by_passage(examples: Sequence[Example]) -> list[Example]:
    """In a fixed, random order that keeps each passage's questions together."""
    return sorted(examples, key=lambda e: random.Random(passage_key(e.context)).random())
