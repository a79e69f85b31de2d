"""Scoring a cell's model on a split's questions, as it is or after adapting to each task."""

import logging
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import get_args

from metaqa.adaptation.episodes import Adapting, EpisodeProtocol, run_episodes
from metaqa.data.layout import find_split
from metaqa.data.reading.loading import load
from metaqa.data.splits import by_domain, on_other_passages
from metaqa.data.tasks.episodes import draw_episode, read_tasks
from metaqa.errors import UserError
from metaqa.evaluation.metrics import score_question
from metaqa.evaluation.statistics import group_numbers
from metaqa.examples import Example, Prediction
from metaqa.inference.pipeline import Pipeline
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.runs.per_domain import domain_folder
from metaqa.settings import Decoder, ReadSettings
from metaqa.storage.pretrained import Pretrained
from metaqa.studies.cells import StudyCell
from metaqa.studies.inputs import split_hashes, split_name
from metaqa.studies.records import Answers, Questions, Scores
from metaqa.training.selection import blended

log = logging.getLogger(__name__)
_QUERIES = 24  # of a task that also gives the labels
_Predictions = dict[Decoder, dict[Example, Prediction]]


@dataclass(frozen=True)
class CellModel:
    """The model that a cell scores. `runs` are the folders of its stages, in order."""

    cell: StudyCell
    runs: list[Path]
    hardware: Hardware

    def load(self, may_abstain: bool = True, domain: str | None = None) -> Reader:
        """The reader with the cell's `score` settings; under `per_domain`, that of one domain."""
        *earlier, name = [self.cell.model, *self.runs]
        if domain and not (name := domain_folder(self.runs[-1], domain)).is_dir():
            raise UserError(f"no model was tuned for {domain}; score only the tuned domains")
        settings, device = self.cell.score.overrides, self.hardware.device
        blend = settings.pop("blend", 1)
        trust = bool(self.runs)  # a trained model's code is what the study itself named
        loaded = Reader.load(
            name, device=str(device), precision=self.cell.precision, trust_code=trust, **settings
        )
        model = loaded.single_model("scored")
        if settings.get("length_prior_weight") and not model.settings.length_prior:
            raise UserError(f"{name} has no length prior; train it, or drop length_prior_weight")
        if blend < 1 and earlier:
            start = Pretrained.load(earlier[-1], trust_code=trust).network.to(device).state_dict()
            model.network.load_state_dict(blended(start, model.network.state_dict(), blend))
        if top_layers := self.cell.shared_top_layers:
            model.network.train_top(top_layers)
        if model.is_foreign and not may_abstain and "abstain_above" not in settings:
            model.settings = replace(model.settings, abstain_above=None)
        return Reader([model], self.hardware)


class QuestionScorer:
    """Scores a model on a split under every decoder, with one pass of the network."""

    def __init__(self, cell: StudyCell, split: str, data: str | None) -> None:
        self.cell = cell
        examples = self._read(split, data)
        self.has_unanswerable = any(example.unanswerable for example in examples)
        domains = cell.score.chosen(by_domain(examples), split)
        self.examples = [example for example in examples if example.domain in domains]
        self.questions = Questions(
            split=split_name(split),
            data=split_hashes([split], data),
            ids=[e.id for e in self.examples],
            domains=[e.domain for e in self.examples],
            passages=group_numbers(e.context for e in self.examples),
            gold_words=[len(e.golds[0].split()) if e.golds else 0 for e in self.examples],
        )

    def _read(self, split: str, data: str | None) -> list[Example]:
        return load(find_split(split, data))

    def score(self, model: CellModel) -> Scores:
        found: _Predictions = {decoder: {} for decoder in get_args(Decoder)}
        seconds, overlap = 0.0, 0
        groups = by_domain(self.examples) if self.cell.per_domain else {"": self.examples}
        for domain, examples in groups.items():
            reader = model.load(self.has_unanswerable, domain)
            overlap += reader.count_overlap(self.questions.split, examples)
            began, [finder] = time.perf_counter(), reader.pipeline.finders
            windows = finder.windows(examples)
            logits = finder.backend.logits(windows)
            for decoder, predictions in found.items():
                answers = _pipeline(reader, decoder).answers_from(examples, windows, logits)
                predictions.update(zip(examples, answers, strict=True))
            seconds += time.perf_counter() - began
        return self._scores(found, seconds, overlap)

    def _scores(self, found: _Predictions, seconds: float, overlap: int) -> Scores:
        return Scores(
            decoders={name: _answers(self.examples, own) for name, own in found.items()},
            seconds=round(seconds, 1),
            overlap=overlap,
            has_unanswerable=self.has_unanswerable,
        )


class EpisodeScorer(QuestionScorer):
    """Adapts the model to one draw of labels of each task, in memory, and scores that task."""

    def _read(self, split: str, data: str | None) -> list[Example]:
        """The queries, which are the same for every seed. Their tasks count as their domains."""
        score, examples = self.cell.score, []
        read = ReadSettings(hide_questions=bool(score.hide_questions))
        tasks = score.chosen(read_tasks(find_split(split, data), read), split)
        labels = read_tasks(find_split(score.adapt_on, data), read) if score.adapt_on else None
        queries = score.queries or (None if labels else _QUERIES)
        self._episodes = {}
        for name, task in tasks.items():
            shots, query = score.shots or 0, draw_episode(task, 0, queries=queries).query
            pool = on_other_passages(labels.get(name, []), query) if labels else []
            if 0 < (size := sum(label.trainable for label in pool)) < shots:
                log.warning("%s has only %d labels, so it adapts to all of them.", name, size)
                shots = size
            protocol = EpisodeProtocol([shots], 1, self.cell.seed, queries, labels)
            try:
                protocol.draw(name, task)
            except UserError as error:
                raise UserError(f"{name}: {error}; lower score.shots or score.queries") from error
            self._episodes[name] = task, protocol
            examples += [replace(example, domain=name) for example in query]
        return examples

    def score(self, model: CellModel) -> Scores:
        reader, score = model.load(self.has_unanswerable), self.cell.score
        settings = {"precision": model.hardware.precision, **(score.adapter_settings or {})}
        trust = bool(model.runs)  # a trained model's adapter is one that the study itself named
        adapting = Adapting(reader, score.adapter or "auto", settings, trust)
        found: _Predictions = {decoder: {} for decoder in get_args(Decoder)}
        began, seconds, as_sets = time.perf_counter(), [], []
        for name, query in by_domain(self.examples).items():
            task, protocol = self._episodes[name]
            [outcome] = run_episodes(adapting, {name: task}, protocol)
            seconds.append(outcome.seconds)
            as_sets += [round(f1, 5) for f1 in outcome.set_f1()]
            for decoder, predictions in found.items():
                own = outcome.answers
                if decoder != reader.decoder:
                    own = _pipeline(outcome.adapted, decoder).answers(query)
                predictions.update(zip(query, own, strict=True))
        overlap = reader.count_overlap(self.questions.split, self.examples)
        scores = self._scores(found, time.perf_counter() - began, overlap)
        if as_sets != (answers := scores.decoders[reader.decoder]).f1:
            answers.set_f1 = as_sets
        if score.shots:
            scores.adapter, scores.adapting_seconds = adapting.name, round(fmean(seconds), 2)
        return scores


def _pipeline(reader: Reader, decoder: Decoder) -> Pipeline:
    return Pipeline.of([replace(finder, decoder=decoder) for finder in reader.pipeline.finders])


def _answers(examples: list[Example], found: dict[Example, Prediction]) -> Answers:
    scores = [score_question(e, {e.id: found[e].text}) for e in examples]
    return Answers(
        em=[int(em) for em, _ in scores],
        f1=[round(f1, 5) for _, f1 in scores],
        words=[len(found[e].text.split()) for e in examples],
        start=[found[e].start for e in examples],
        end=[found[e].end for e in examples],
    )
