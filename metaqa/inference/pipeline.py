"""The one way from questions to answers: windows, back end, candidates, choice and confidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from statistics import fmean

import numpy as np

from metaqa.data.windows import Windower, Windows, warn_of_cut_questions
from metaqa.evaluation.calibration import with_calibration
from metaqa.examples import Example, Prediction
from metaqa.inference.backends.base import Backend
from metaqa.inference.decoding import Candidates, average, choose, decode
from metaqa.progress import tracked
from metaqa.settings import Decoder, ReaderSettings

QUESTIONS_AT_ONCE = 128


@dataclass(frozen=True)
class SpanFinder:
    """One model's part of the pipeline, from questions to their candidate spans."""

    windower: Windower
    backend: Backend
    settings: ReaderSettings
    decoder: Decoder

    def windows(self, examples: Sequence[Example]) -> Windows:
        windows = self.windower(examples)
        warn_of_cut_questions(examples, windows)
        return windows

    def candidates(
        self, windows: Windows, logits: Sequence[np.ndarray] | None = None
    ) -> list[Candidates]:
        """Those of each question. `logits` that are already known spare the back end."""
        logits = self.backend.logits(windows) if logits is None else logits
        bounds = np.searchsorted(windows.rows["example"], np.arange(len(windows.answer_tokens) + 1))
        return [
            decode(windows.rows[a:b], logits[a:b], windows.offsets, self.settings, self.decoder)
            for a, b in pairwise(bounds)
        ]


@dataclass(frozen=True)
class Pipeline:
    """Answers questions with one model or an ensemble: for users, validation and studies alike."""

    finders: Sequence[SpanFinder]
    abstain_above: float | None = None
    min_confidence: float = 0.0

    @classmethod
    def of(cls, finders: Sequence[SpanFinder]) -> "Pipeline":
        """With the models' own thresholds, averaged over those that have one."""
        margins = [t for finder in finders if (t := finder.settings.abstain_above) is not None]
        least = fmean(finder.settings.min_confidence for finder in finders)
        return cls(finders, fmean(margins) if margins else None, least)

    @property
    def calibration(self) -> Sequence[float]:
        """The curve that a lone model was calibrated with. An ensemble has none."""
        return self.finders[0].settings.calibration if len(self.finders) == 1 else ()

    def always_answering(self) -> "Pipeline":
        """The same, but giving its best span whatever the thresholds say."""
        return Pipeline(self.finders)

    def stream(self, questions: Iterator[Example], runners_up: int = 0) -> Iterator[Prediction]:
        """The answers in order, reading a few questions ahead."""
        while examples := list(islice(questions, QUESTIONS_AT_ONCE)):
            by_model = [finder.candidates(finder.windows(examples)) for finder in self.finders]
            yield from self._chosen(examples, by_model, runners_up)

    def answers(self, examples: Sequence[Example]) -> list[Prediction]:
        """All the answers, with their progress shown."""
        return list(tracked(self.stream(iter(examples)), len(examples), "question"))

    def answers_from(
        self, examples: Sequence[Example], windows: Windows, logits: Sequence[np.ndarray]
    ) -> list[Prediction]:
        """A lone model's answers, where its windows and logits are already known."""
        [finder] = self.finders
        return self._chosen(examples, [finder.candidates(windows, logits)], 0)

    def _chosen(
        self, examples: Sequence[Example], by_model: Sequence[list[Candidates]], runners_up: int
    ) -> list[Prediction]:
        return [
            self._rated(choose(average(found), example.context, runners_up, self.abstain_above))
            for example, *found in zip(examples, *by_model, strict=True)
        ]

    def _rated(self, best: Prediction) -> Prediction:
        """With its confidence calibrated. If that is too low, it becomes a blank's runner-up."""
        if self.calibration:
            best = with_calibration(best, self.calibration)
        if not best.text or best.confidence >= self.min_confidence:
            return best
        withheld = (replace(best, runners_up=()), *best.runners_up)[: len(best.runners_up)]
        return replace(best, text="", start=0, end=0, runners_up=withheld)
