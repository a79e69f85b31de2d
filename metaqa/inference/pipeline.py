"""The one way from questions to answers: windows, back end, candidates, choice and confidence."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from metaqa.data.windows import Windower, Windows, warn_of_cut_questions
from metaqa.errors import UserError
from metaqa.evaluation.calibration import with_calibration
from metaqa.examples import Example, Prediction
from metaqa.heads.head import Heads
from metaqa.inference.backends.base import Backend, read_in_parts
from metaqa.inference.decoding import ScoredSpans, average, choose, decode
from metaqa.inference.head_decoding import decode_with_head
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
    heads: Heads = field(default_factory=Heads)

    def windows(self, examples: Sequence[Example]) -> Windows:
        windows = self.windower(examples)
        warn_of_cut_questions(examples, windows)
        return windows

    def candidates(
        self,
        examples: Sequence[Example],
        windows: Windows,
        logits: Sequence[np.ndarray] | None = None,
    ) -> list[ScoredSpans]:
        """Each question's candidate spans, scored by its head if it has one.

        Pass the `logits` of all the windows if they are known, so that they are not recomputed.
        """
        heads = [self.heads.for_question(example.question) for example in examples]
        layers = [head.layers if head else () for head in heads]
        # One stream for each set of layers. No layers stand for the logits alone.
        streams: dict[tuple[int, ...], Iterator[Any]] = {}
        for wanted in set(layers):
            rows = np.array([own == wanted for own in layers])[windows.rows["example"]]
            if wanted:
                streams[wanted] = read_in_parts(self.backend, windows.select(rows), wanted)
            elif logits is None:
                streams[wanted] = iter(self.backend.logits(windows.select(rows)))
            else:
                streams[wanted] = compress(logits, rows)
        found = []
        each = zip(examples, heads, layers, pairwise(windows.bounds()), strict=True)
        for example, head, own, (a, b) in each:
            outputs, part = islice(streams[own], b - a), windows.select(np.arange(a, b))
            found.append(
                decode_with_head(head, example, part, outputs, self.decoder)
                if head and b > a
                else decode(part.rows, list(outputs), part.offsets, self.settings, self.decoder)
            )
        return found


@dataclass(frozen=True)
class Pipeline:
    """Answers questions with one model or an ensemble: for users, validation and studies alike."""

    finders: Sequence[SpanFinder]
    abstain_above: float | None = None
    min_confidence: float = 0.0
    heads_abstain_above: float | None = None  # for the answers of solved heads

    @classmethod
    def of(cls, finders: Sequence[SpanFinder]) -> "Pipeline":
        """With the models' own thresholds, averaged over those that have one."""

        def mean(thresholds: Iterable[float | None]) -> float | None:
            margins = [threshold for threshold in thresholds if threshold is not None]
            return fmean(margins) if margins else None

        return cls(
            finders,
            mean(finder.settings.abstain_above for finder in finders),
            fmean(finder.settings.min_confidence for finder in finders),
            mean(finder.heads.abstain_above for finder in finders),
        )

    def calibration(self, of_heads: bool) -> Sequence[float]:
        """The curve that a lone model or its heads were calibrated with. An ensemble has none."""
        finder, *others = self.finders
        return () if others else (finder.heads if of_heads else finder.settings).calibration

    def always_answering(self) -> "Pipeline":
        """The same, but giving its best span whatever the thresholds say."""
        return Pipeline(self.finders)

    def stream(self, questions: Iterator[Example], runners_up: int = 0) -> Iterator[Prediction]:
        """The answers in order, reading a few questions ahead."""
        while examples := list(islice(questions, QUESTIONS_AT_ONCE)):
            unasked = next((example for example in examples if not example.question), None)
            if unasked and not all(finder.settings.needs_no_question for finder in self.finders):
                raise UserError(
                    f"id {unasked.id}: has no question, and this reader needs one; add it, or "
                    "first adapt the reader to labelled rows that have none"
                )
            by_model = [f.candidates(examples, f.windows(examples)) for f in self.finders]
            yield from self._chosen(examples, by_model, runners_up)

    def answers(self, examples: Sequence[Example]) -> list[Prediction]:
        """All the answers, with their progress shown."""
        return list(tracked(self.stream(iter(examples)), len(examples), "question"))

    def answers_from(
        self, examples: Sequence[Example], windows: Windows, logits: Sequence[np.ndarray]
    ) -> list[Prediction]:
        """A lone model's answers, where its windows and logits are already known."""
        [finder] = self.finders
        return self._chosen(examples, [finder.candidates(examples, windows, logits)], 0)

    def _chosen(
        self, examples: Sequence[Example], by_model: Sequence[list[ScoredSpans]], runners_up: int
    ) -> list[Prediction]:
        answers = []
        for example, *each in zip(examples, *by_model, strict=True):
            found = average(each)
            threshold = self.heads_abstain_above if found.by_head else self.abstain_above
            answers.append(self._rated(choose(found, example.context, runners_up, threshold)))
        return answers

    def _rated(self, best: Prediction) -> Prediction:
        """Calibrate the confidence. Below `min_confidence`, the span becomes a runner-up."""
        if curve := self.calibration(best.by_head):
            best = with_calibration(best, curve)
        if not best.text or best.confidence >= self.min_confidence:
            return best
        withheld = (replace(best, runners_up=()), *best.runners_up)[: len(best.runners_up)]
        return replace(best, text="", start=0, end=0, runners_up=withheld)
