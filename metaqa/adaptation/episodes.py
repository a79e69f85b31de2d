"""Episodes: adapting to many draws of a few labels of each task, in memory, and scoring each."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, NamedTuple

from metaqa.data.cache import fingerprint
from metaqa.data.tasks.episodes import Episode, Tasks, TooFewQuestionsError, draw_episode
from metaqa.errors import UserError, option, some
from metaqa.evaluation.metrics import score_question, score_set, separate_answers
from metaqa.evaluation.task_scores import summarise_draws
from metaqa.examples import Example, Prediction
from metaqa.inference.adapter_choice import (
    adapter_name,
    changes_weights,
    choose_adapter,
    is_gradient_tuning,
)
from metaqa.inference.adapting import about_to_learn
from metaqa.inference.backends.caching import CachingBackend
from metaqa.inference.reader import Reader
from metaqa.progress import quietly, tracked
from metaqa.settings.commands import COMMON_SETTINGS
from metaqa.store import Store, TemporaryStore

_log = logging.getLogger(__name__)
_RUNNERS_UP, _NEARLY_AS = 3, 0.25  # the most that join an answer, and the least ratio of confidence


@dataclass(frozen=True)
class EpisodeProtocol:
    """Which episodes to draw. Draw n of every task is decided by `seed` + n alone."""

    shots: Sequence[int]
    episodes: int = 5
    seed: int = 0
    queries: int | None = None  # as in `draw_episode`
    labels: Tasks | None = None  # by task, where the support comes from other questions

    def draw(self, name: str, task: Sequence[Example]) -> list[tuple[int, Episode]]:
        """Each episode with its seed. With no labels there is nothing to draw, so there is one."""
        labels = None if self.labels is None else self.labels.get(name, [])
        return [
            (seed, draw_episode(task, shots, seed, queries=self.queries, labels=labels))
            for shots in self.shots
            for seed in range(self.seed, self.seed + (self.episodes if shots else 1))
        ]

    def draws(self) -> list[int]:
        """The number of labels in each episode of a task."""
        return [shots for shots in self.shots for _ in range(self.episodes if shots else 1)]

    def large_enough(self, tasks: Tasks) -> Tasks:
        """The tasks that have the passages for every episode."""
        kept = {}
        for name, task in tasks.items():
            with suppress(TooFewQuestionsError):
                self.draw(name, task)
                kept[name] = task
        return kept

    def usable(self, tasks: Tasks) -> Tasks:
        """Those that are `large_enough`, so that all means cover the same. Others are named."""
        kept = self.large_enough(tasks)
        small = [name for name in tasks if name not in kept]
        why = f"too few passages for {max(self.shots)} labels and a query"
        if not kept:
            cure = f", or give {option('adapt_on')} the same task names" * (self.labels is not None)
            raise UserError(f"every task has {why}; pass fewer {option('shots')}{cure}")
        if small:
            _log.warning("%d tasks are left out, as they have %s: %s", len(small), why, some(small))
        return kept


def remembering(reader: Reader, store: Store | None = None) -> Reader:
    """A copy of the reader that caches token states. Readers adapted from it share the cache."""
    same = reader.with_heads(reader.models[0].heads)
    [finder] = same.pipeline.finders
    caching = replace(
        finder, backend=CachingBackend(lambda: finder.backend, store or TemporaryStore())
    )
    same.pipeline, same.sources = replace(same.pipeline, finders=[caching]), reader.sources
    return same


class Outcome(NamedTuple):
    """One episode, once it has run."""

    task: str
    episode: Episode
    adapted: Reader
    answers: list[Prediction]
    seconds: float  # to adapt

    def set_f1(self) -> list[float]:
        """For each question of the query, with its answers as a set.

        If some label has several spans, a runner-up joins an answer that is not much likelier.
        """
        several = any(len(separate_answers(label)) > 1 for label in self.episode.support)
        found = []
        for example, best in zip(self.episode.query, self.answers, strict=True):
            others = [r for r in best.runners_up if r.confidence > _NEARLY_AS * best.confidence]
            texts = [best.text, *(r.text for r in others if several and best.text)]
            found.append(score_set(example, texts))
        return found

    def figures(self) -> dict[str, float]:
        """In percent. `absent_f1` is that of always giving no answer."""
        pairs = list(zip(self.episode.query, self.answers, strict=True))
        em, f1 = zip(*(score_question(e, {e.id: a.text}) for e, a in pairs), strict=True)
        each = {
            "f1": f1,
            "answerable_f1": [x for x, (e, _) in zip(f1, pairs, strict=True) if not e.unanswerable],
            "absent_f1": [score_question(e, {e.id: ""})[1] for e, _ in pairs],
            "set_f1": self.set_f1(),
            "em": em,
        }
        means = {name: 100 * fmean(values) for name, values in each.items() if values}
        return means | {"seconds": self.seconds}


@dataclass
class Adapting:
    """A reader, with the arguments of its `adapt`. Episodes share its cached states."""

    reader: Reader
    adapter: Any = "auto"
    settings: Mapping[str, Any] = field(default_factory=dict)
    trust_code: bool = False

    def __post_init__(self) -> None:
        self._used: set[str] = set()
        self._lower_cache: Any = None
        if self.adapter != "auto" or self.reader.models[0].settings.adapter:
            self._chosen([], 0)  # a mistake is refused before the slow part
        self.forget()

    @property
    def name(self) -> str:
        """The names of the adapters used so far. Under `auto`, episodes may differ."""
        return " and ".join(sorted(self._used)) or "none"

    def _chosen(self, support: Sequence[Example], seed: int) -> Any:
        model, asked = self.reader.models[0], (self.adapter, self.settings)
        return choose_adapter(model, *asked, support, self.trust_code, {"seed": seed})

    def forget(self) -> None:
        """Drop the states that are cached in memory."""
        self._remembering: Reader | None = None
        if not (self._lower_cache and self._lower_cache.store):
            self._lower_cache = None

    def __call__(self, episode: Episode, seed: int) -> Reader:
        if not (support := episode.support):
            start, *others = self.reader.models
            ready = about_to_learn(start, episode.query)
            return self.reader if others or ready is start else self.reader.sharing(ready)
        reader, adapter = self.reader, self._chosen(support, seed)
        self._used.add(adapter_name(adapter))
        if not changes_weights(adapter):
            reader = self._remembering = self._remembering or remembering(reader)
        if is_gradient_tuning(adapter):
            adapter.lower_cache = self._lower_cache or adapter.lower_cache
        common = {key: self.settings[key] for key in COMMON_SETTINGS & self.settings.keys()}
        adapted = reader.adapt(support, adapter=adapter, seed=seed, **common)
        if is_gradient_tuning(adapter) and adapter.lower_cache:
            adapted.network.lower_cache = self._lower_cache = adapter.lower_cache
        return adapted


def run_episodes(adapting: Adapting, tasks: Tasks, protocol: EpisodeProtocol) -> Iterator[Outcome]:
    """Task by task, so that only one task's shared states are in memory."""
    for name, task in tasks.items():
        for seed, episode in protocol.draw(name, task):
            with quietly():
                began = time.perf_counter()
                adapted = adapting(episode, seed)
                seconds = time.perf_counter() - began
                answers = [*adapted.pipeline.stream(iter(episode.query), _RUNNERS_UP)]
            yield Outcome(name, episode, adapted, answers, seconds)
        adapting.forget()


def score_episodes(adapting: Adapting, tasks: Tasks, protocol: EpisodeProtocol) -> dict[str, Any]:
    """What `episodes --json` prints. Every task counts alike, whatever its size."""
    tasks = protocol.usable(tasks)
    each = len(protocol.draws())
    by_shots: dict[int, dict[str, list[dict[str, float]]]] = {}
    adapters: dict[int, set[str]] = {}
    for outcome in tracked(run_episodes(adapting, tasks, protocol), each * len(tasks), "episode"):
        by_task = by_shots.setdefault(shots := len(outcome.episode.support), {})
        adapters.setdefault(shots, set()).add(outcome.adapted.results["adapter"] if shots else "")
        by_task.setdefault(outcome.task, []).append(outcome.figures())
    everything = [example for task in tasks.values() for example in task]
    labels = [example for task in (protocol.labels or {}).values() for example in task]
    return {
        "shots": {
            str(shots): summarise_draws(by_task)
            | {"adapter": " and ".join(sorted(adapters[shots]))}
            for shots, by_task in by_shots.items()
        },
        "model": adapting.reader.sources,
        "adapter": adapting.name,
        "adapter_settings": dict(adapting.settings),
        "decoder": adapting.reader.decoder,
        "hidden_questions": not any(example.question for example in everything),
        "data": fingerprint([*everything, *labels])[:16],
        "overlap": adapting.reader.count_overlap("tasks", everything),
        **{key: getattr(protocol, key) for key in ("episodes", "seed", "queries")},
    }
