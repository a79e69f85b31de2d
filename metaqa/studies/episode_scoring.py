"""Scoring a cell by episodes: its model adapts to each task in memory, and nothing is saved."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

from metaqa.adaptation.episodes import Adapting, Protocol, run_episodes
from metaqa.data.layout import find_split
from metaqa.data.tasks.episodes import Tasks, read_tasks
from metaqa.errors import UserError
from metaqa.examples import Example, Prediction
from metaqa.inference.pipeline import Pipeline
from metaqa.settings import Decoder
from metaqa.studies.design import Score
from metaqa.studies.records import Scored
from metaqa.studies.scoring import answer_records

_QUERIES = 24  # of a task that also gives the labels


@dataclass(frozen=True)
class Episodes:
    """One draw of each task of a split. The queries are the same for every seed."""

    tasks: Tasks
    protocol: Protocol

    @classmethod
    def of(cls, split: str, score: Score, seed: int, data: str | None) -> "Episodes":
        assert score.shots is not None
        tasks = read_tasks(find_split(split, data))
        if missing := sorted(set(score.domains) - set(tasks)):
            raise UserError(f"score.domains names {', '.join(missing)}, which {split} lacks")
        labels = read_tasks(find_split(score.adapt_on, data)) if score.adapt_on else None
        queries = score.queries or (None if labels else _QUERIES)
        chosen = {name: tasks[name] for name in score.domains or tasks}
        return cls(chosen, Protocol([score.shots], 1, seed, queries, labels))

    def queries(self) -> list[Example]:
        """With their tasks as their domains, so that a report's intervals resample tasks."""
        found = []
        for name, task in self.tasks.items():
            try:
                [(_, episode)] = self.protocol.draw(name, task)
            except UserError as error:
                raise UserError(f"{name}: {error}; lower score.shots or score.queries") from error
            found += [replace(example, domain=name) for example in episode.query]
        return found


@dataclass(frozen=True)
class EpisodeScorer:
    """As `Scorer`, for a model that adapts to each task first."""

    adapting: Adapting
    episodes: Episodes

    def score(
        self,
        examples: list[Example],
        questions: str,
        data: dict[str, str],
        saved_logits: Path,
        has_unanswerable: bool,
    ) -> Scored:
        started, reader = time.perf_counter(), self.adapting.reader
        answers: dict[Decoder, list[Prediction]] = {decoder: [] for decoder in get_args(Decoder)}
        for outcome in run_episodes(self.adapting, self.episodes.tasks, self.episodes.protocol):
            [finder] = outcome.adapted.pipeline.finders
            for decoder, found in answers.items():
                pipeline = Pipeline.of([replace(finder, decoder=decoder)])
                is_known = decoder == reader.decoder
                found += outcome.answers if is_known else pipeline.answers(outcome.episode.query)
        assert reader.hardware
        return Scored(
            questions=questions,
            data=data,
            device=reader.hardware.device.type,
            precision=reader.hardware.precision,
            seconds=round(time.perf_counter() - started, 1),
            decoders={name: answer_records(examples, found) for name, found in answers.items()},
            overlap=reader.count_overlap(questions, examples),
            has_unanswerable=has_unanswerable,
        )
