"""A results folder as arrays of scores, and each row's difference from its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar

import numpy as np

from metaqa.errors import UserError, some
from metaqa.evaluation.statistics import (
    Difference,
    MacroDifference,
    macro_difference,
    paired_difference,
)
from metaqa.studies import records
from metaqa.studies.budget import RowWindows, unequal_budgets
from metaqa.studies.inputs import slug
from metaqa.studies.records import Answers, Manifest, Questions, Result, Row, Scored, Trained
from metaqa.studies.report.joining import Joiner

_Saved = TypeVar("_Saved", bound=records.Saved)
_CURE = "restore it from a copy, or delete the `cells` folder and run the study again"
_PRIOR = "length_prior_weight"


@dataclass(frozen=True)
class RowScores:
    """One row's answers to one split under one decoder, for each seed."""

    row: Row
    results: list[Result]
    answers: list[Answers]

    @property
    def seeds(self) -> list[int]:
        return [result.seed for result in self.results]

    def percent(self, metric: str) -> np.ndarray:
        """`em` or `f1`, [seeds, questions]."""
        return np.asarray(100.0 * np.array([getattr(answers, metric) for answers in self.answers]))

    def f1_by_domain(self, domains: np.ndarray) -> dict[str, np.ndarray]:
        """Each domain's F1, [seeds]. `domains` holds each question's."""
        f1 = self.percent("f1")
        return {str(name): f1[:, domains == name].mean(1) for name in np.unique(domains)}

    def macro_f1(self, domains: np.ndarray) -> float:
        """The mean over domains and seeds."""
        return fmean(seeds.mean() for seeds in self.f1_by_domain(domains).values())

    @property
    def words(self) -> list[int]:
        return [count for answers in self.answers for count in answers.words]


@dataclass(frozen=True)
class Comparison:
    """A row's differences from its baseline, with their intervals."""

    arm: RowScores
    baseline: RowScores
    f1: Difference
    em: Difference
    macro_f1: MacroDifference
    applies: bool = True  # not if the decoder ignores all that sets the row apart


@dataclass(frozen=True)
class SplitScores:
    """All rows that were scored on the same questions with the same decoder."""

    name: str  # for files: the split, its version if there are several, and the decoder
    questions: Questions
    decoder: str
    entries: dict[str, RowScores]

    @property
    def heading(self) -> str:
        return f"{self.questions.split}, {self.decoder} decoder"

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [
            self._compare(entry, self.entries[entry.row.baseline])
            for entry in self.entries.values()
            if entry.row.baseline in self.entries
        ]

    def _compare(self, arm: RowScores, baseline: RowScores) -> Comparison:
        passages, paired = self.questions.passages, arm.seeds == baseline.seeds
        f1, em = (
            paired_difference(
                arm.percent(metric),
                baseline.percent(metric),
                passages,
                paired_seeds=paired,
                full_score=100,
            )
            for metric in ("f1", "em")
        )
        macro_f1 = macro_difference(
            arm.percent("f1"),
            baseline.percent("f1"),
            passages,
            self.questions.domains,
            paired_seeds=paired,
            full_score=100,
        )
        ignored = self.decoder == "robustqa" and _only_the_prior_differs(arm, baseline)
        return Comparison(arm, baseline, f1, em, macro_f1, not ignored)


def _only_the_prior_differs(arm: RowScores, baseline: RowScores) -> bool:
    """Whether, seed for seed, the rows weigh the length prior differently and answer alike."""
    pairs = [(i, baseline.seeds.index(s)) for i, s in enumerate(arm.seeds) if s in baseline.seeds]
    return bool(pairs) and all(
        _prior_weight(arm.results[i]) != _prior_weight(baseline.results[j])
        and arm.answers[i] == baseline.answers[j]
        for i, j in pairs
    )


def _prior_weight(result: Result) -> Any:
    """The weight that a cell was scored with: its own, or else that of its last stage."""
    layers = [*(stage.settings for stage in result.stages.values()), result.score]
    return next((layer[_PRIOR] for layer in reversed(layers) if _PRIOR in layer), 0)


@dataclass(frozen=True)
class StudyResults:
    """Everything that a report is made from: a study's finished cells, grouped by split."""

    title: str
    rows: list[Row]  # those with a finished cell
    results: dict[str, list[Result]]  # by label, in the order of their seeds
    splits: list[SplitScores]
    notes: list[str]
    tuned_on: Sequence[str] = ()  # domains that settings were chosen on


def read_results(folder: Path) -> StudyResults:
    if not records.manifest_path(folder).is_file():
        raise UserError(f"{folder}: holds no study.json; pass the --out folder of `study run`")
    manifest = _read(Manifest, records.manifest_path(folder))
    joined = Joiner(
        lambda name: _read(Questions, records.questions_path(folder, name)), manifest.held_out
    )
    results = {}
    for row in manifest.rows:
        paths = [records.result_path(folder, cell) for cell in row.cells]
        if finished := joined([_read(Result, path) for path in paths if path.is_file()]):
            results[row.label] = sorted(finished, key=lambda result: result.seed)
    if not results:
        what = "row has finished all its domains" if manifest.held_out else "cell has finished"
        raise UserError(f"{folder}: no {what}; go on with `study run`")
    rows = [row for row in manifest.rows if row.label in results]
    splits = _splits(folder, rows, results, joined)
    notes = _notes(folder, manifest, results)
    if len(splits) > len({split.heading for split in splits}):
        notes.append("A split's files differ between cells, so its rows are in separate tables.")
    if earlier := _could_not_abstain(splits):
        notes.append(
            "Scored on unanswerable questions before a model that metaqa did not save could "
            f"abstain: {some(earlier)}. Delete their cells to score them again."
        )
    return StudyResults(manifest.title, rows, results, splits, notes, manifest.tuned_on)


def _could_not_abstain(splits: list[SplitScores]) -> list[str]:
    """Untrained rows that an earlier release scored on a split with unanswerable questions."""
    names = (
        name
        for split in splits
        if 0 in split.questions.gold_words
        for name, entry in split.entries.items()
        for result in entry.results
        if not result.stages and "abstain_above" not in result.score
        if not result.splits[split.questions.split].has_unanswerable
    )
    return list(dict.fromkeys(names))


def _read(kind: type[_Saved], path: Path) -> _Saved:
    try:
        return kind.read(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}); {_CURE}") from error
    except (UnicodeError, RecursionError) as error:
        raise UserError(f"{path}: is damaged; {_CURE}") from error


def _check_lengths(folder: Path, row: Row, result: Result, name: str, *parts: Any) -> None:
    """A split's questions and a cell's answers to them hold one value a question in each list."""
    sizes = {len(value) for part in parts for _, value in part if isinstance(value, list)}
    if len(sizes) > 1 or sizes == {0}:
        raise UserError(
            f"{records.questions_path(folder, name)}: does not match the answers of {row.label!r} "
            f"(seed {result.seed}); {_CURE}"
        )


def _splits(
    folder: Path, rows: list[Row], results: dict[str, list[Result]], joined: Joiner
) -> list[SplitScores]:
    splits: dict[tuple[str, str], SplitScores] = {}
    for row in rows:
        for result in results[row.label]:
            for scored in result.splits.values():
                for decoder, answers in scored.decoders.items():
                    if (key := (scored.questions, decoder)) not in splits:
                        questions = joined.questions(scored.questions)
                        name = f"{slug(questions.split)}-{decoder}"
                        if any(split.name == name for split in splits.values()):
                            name = f"{scored.questions}-{decoder}"
                        splits[key] = SplitScores(name, questions, decoder, {})
                    _check_lengths(folder, row, result, key[0], splits[key].questions, answers)
                    entry = splits[key].entries.setdefault(row.label, RowScores(row, [], []))
                    entry.results.append(result)
                    entry.answers.append(answers)
    return list(splits.values())


def _notes(folder: Path, manifest: Manifest, results: dict[str, list[Result]]) -> list[str]:
    """What a reader must know before trusting the tables."""
    listed = [cell for row in manifest.rows for cell in row.cells]
    found = {path.stem for path in (folder / "cells").glob("*.json")}
    lists = {
        "Not finished": [cell for cell in listed if cell not in found],
        "Shown, but run with settings or data that have since changed": manifest.outdated,
        "Scored on passages that they trained on": [
            f"{name} (seed {result.seed}): {scored.overlap} questions of {split}"
            for name, group in results.items()
            for result in group
            for split, scored in result.splits.items()
            if scored.overlap
        ],
        "Left out, as the study no longer names them": sorted(found.difference(listed)),
    }
    notes = [f"{what}: {some(cells)}." for what, cells in lists.items() if cells]
    if manifest.held_out:
        notes.append(
            "Each domain is answered by a model whose first stages left it out. "
            "Training costs are means over those models, and curves are the first one's."
        )
    if any(result.sample_data for group in results.values() for result in group):
        notes.append("The built-in sample data was used: these figures measure nothing.")
    windows: dict[str, RowWindows] = {
        name: {result.seed: [s.windows for s in result.stages.values()] for result in group}
        for name, group in results.items()
    }
    return [*notes, *_mixed_precision(results), *unequal_budgets(manifest.rows, windows)]


def _mixed_precision(results: dict[str, list[Result]]) -> list[str]:
    """`auto` picks by hardware, so a study that moves between machines can hold several."""
    uses: dict[str, list[str]] = defaultdict(list)  # a cell for each stage and split, by precision
    for name, group in results.items():
        for result in group:
            parts: list[Trained | Scored] = [*result.stages.values(), *result.splits.values()]
            for part in parts:
                uses[part.precision].append(f"{name} (seed {result.seed})")
    rarer = sorted(uses, key=lambda precision: -len(uses[precision]))[1:]
    return [
        f"Mixed precision: {precision} was used to train or score "
        f"{some(list(dict.fromkeys(uses[precision])))}."
        for precision in rarer
    ]
