"""What a sampler draws from: a domain's windows, or a task that is built from several domains'."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaqa.data.tasks.domain import Domain
from metaqa.errors import some

_log = logging.getLogger(__name__)
_PLACE = np.dtype([("domain", "i4"), ("row", "i4"), ("question", "i8"), ("passage", "i8")])


@dataclass(frozen=True)
class Task:
    """One task, as places in the domains' windows. It holds no tokens of its own."""

    name: str
    windows: np.ndarray  # [windows] of _PLACE; questions and passages are numbered over all domains
    questions: int
    share: float | None = None


def tasks_from(
    domains: Sequence[Domain], names: Sequence[Sequence[str]] | None = None
) -> list[Task]:
    """A task for each domain, or else for each of the `names`, which are by domain and question.

    An augmented copy goes where its original does.
    """
    places = [_places(number, domain) for number, domain in enumerate(domains)]
    if names is None:
        return [
            Task(d.name, own, d.questions, d.share) for d, own in zip(domains, places, strict=True)
        ]
    numbers: dict[str, int] = {}
    owners = []
    for domain, own in zip(domains, names, strict=True):
        by_question = np.array([numbers.setdefault(name, len(numbers)) for name in own])
        owners.append(by_question[domain.windows.rows["example"] % len(own)])
    owner = np.concatenate(owners)
    in_order = np.concatenate(places)[np.argsort(owner, kind="stable")]
    parts = np.split(in_order, np.cumsum(np.bincount(owner, minlength=len(numbers)))[:-1])
    return [_task(name, part) for name, part in zip(numbers, parts, strict=True) if len(part)]


def with_two_passages(tasks: Sequence[Task]) -> list[Task]:
    """For support and query sets: a task of one passage joins the smallest that has several."""
    lone = [task for task in tasks if len(np.unique(task.windows["passage"])) < 2]
    names = [task.name for task in lone]
    rest = [task for task in tasks if task.name not in names]
    if not lone or not rest:
        return list(tasks)
    host = min(rest, key=lambda task: task.questions)
    _log.warning("A query set needs a second passage, so %s joins %s.", some(names), host.name)
    joined = _task(host.name, np.concatenate([task.windows for task in (host, *lone)]))
    return [joined if task is host else task for task in rest]


def _task(name: str, places: np.ndarray) -> Task:
    return Task(name, places, len(np.unique(places["question"])))


def _places(number: int, domain: Domain) -> np.ndarray:
    places = np.zeros(len(domain.windows), _PLACE)
    places["domain"], places["row"] = number, np.arange(len(places))
    places["question"] = domain.windows.rows["example"].astype("i8") + (number << 32)
    places["passage"] = domain.passages.astype("i8") + (number << 32)
    return places
