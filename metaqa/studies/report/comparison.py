"""Rows' scores as arrays, and each row's difference from its baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from metaqa.evaluation.statistics import (
    Difference,
    group_difference,
    macro_difference,
    paired_difference,
)
from metaqa.studies.records import Answers, Questions, Result, Scored, StudyRow


@dataclass(frozen=True)
class RowScores:
    """One row's scores on one split under one decoder, for each seed."""

    row: StudyRow
    questions: Questions
    results: list[Result]  # its cells
    answers: dict[int, Answers]  # by seed

    @property
    def seeds(self) -> list[int]:
        return list(self.answers)

    @property
    def scored(self) -> list[Scored]:
        return [result.splits[self.questions.split] for result in self.results]

    @property
    def shots(self) -> int | None:
        """The labels that an episode or a table was given. The seed draws them."""
        return self.results[0].score.get("shots")

    @property
    def words(self) -> list[int]:
        return [count for answers in self.answers.values() for count in answers.words]

    def percent(self, metric: str) -> np.ndarray:
        """`em` or `f1`, [seeds, questions]."""
        return np.multiply(100.0, [getattr(answers, metric) for answers in self.answers.values()])

    def macro(self, values: np.ndarray, among: np.ndarray | bool = True) -> float:
        """The mean over seeds and domains of `values`, [seeds, questions], `among` some."""
        domains = np.array(self.questions.domains)
        masks = ((domains == name) & among for name in np.unique(domains))
        return float(np.mean([values[:, mask].mean() for mask in masks if mask.any()] or [np.nan]))

    @cached_property
    def f1_by_domain(self) -> dict[str, np.ndarray]:
        """Each domain's F1, [seeds]."""
        f1, domains = self.percent("f1"), np.array(self.questions.domains)
        return {str(name): f1[:, domains == name].mean(1) for name in np.unique(domains)}

    @property
    def f1_matrix(self) -> np.ndarray:
        """[seeds, domains]. Its mean is the macro F1."""
        return np.stack(list(self.f1_by_domain.values()), axis=1)


def on_the_same_draws(entries: Sequence[RowScores]) -> list[RowScores]:
    """Rows that draw labels, cut to the seeds that they share: draws differ more than arms do."""
    drawn = [set(entry.seeds) for entry in entries if entry.shots]
    if not drawn or not (shared := sorted(set.intersection(*drawn))):
        return list(entries)
    return [
        replace(entry, answers={seed: entry.answers[seed] for seed in shared})
        if entry.shots
        else entry
        for entry in entries
    ]


@dataclass(frozen=True)
class Comparison:
    """A row's differences from a baseline, with their intervals."""

    arm: RowScores
    baseline: RowScores

    def pooled(self, metric: str) -> Difference:
        """The difference in the mean `em` or `f1` over all questions."""
        ours, theirs = self.arm.percent(metric), self.baseline.percent(metric)
        return paired_difference(ours, theirs, self.arm.questions.passages, **self._options)

    @cached_property
    def macro_f1(self) -> dict[str, Difference]:
        """The difference in macro F1, on "new" domains and, given passages, on "these"."""
        arm, baseline, questions = self.arm, self.baseline, self.arm.questions
        if not questions.passages:
            paired = arm.seeds == baseline.seeds
            return {"new": group_difference(arm.f1_matrix, baseline.f1_matrix, paired_seeds=paired)}
        scores = arm.percent("f1"), baseline.percent("f1")
        found = macro_difference(*scores, questions.passages, questions.domains, **self._options)
        return {"these": found.these_domains, "new": found.new_domains}

    @property
    def gains(self) -> dict[str, float]:
        """The difference in each domain's F1."""
        ours, theirs = self.arm.f1_by_domain, self.baseline.f1_by_domain
        return {name: ours[name].mean() - theirs[name].mean() for name in ours}

    @property
    def _options(self) -> dict[str, Any]:
        return {"paired_seeds": self.arm.seeds == self.baseline.seeds, "full_score": 100}


@dataclass(frozen=True)
class SplitScores:
    """All rows that were scored on the same questions with the same decoder."""

    name: str  # for files: the split, its version if there are several, and the decoder
    questions: Questions
    decoder: str
    entries: dict[str, RowScores]

    @property
    def heading(self) -> str:
        is_table = self.questions.unit == "field"
        return self.questions.split + ("" if is_table else f", {self.decoder} decoder")

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [
            Comparison(*on_the_same_draws([entry, self.entries[name]]))
            for entry in self.entries.values()
            for name in entry.row.baselines
            if name in self.entries
        ]
