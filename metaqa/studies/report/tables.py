"""The report's tables, as plain text in rows and columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from metaqa.evaluation.metrics import LONG_ANSWER_WORDS
from metaqa.evaluation.statistics import Difference
from metaqa.studies.records import Questions, Result
from metaqa.studies.report.results import Comparison, SplitScores, StudyResults


@dataclass(frozen=True)
class Table:
    """A table of the report, ready for any of its formats."""

    caption: str
    rows: list[dict[str, str]]  # column name -> text

    @property
    def columns(self) -> list[str]:
        return list(self.rows[0])


def scores_table(split: SplitScores) -> Table:
    domains = np.array(split.questions.domains)
    rows = []
    for name, entry in split.entries.items():
        by_domain = entry.f1_by_domain(domains)
        row = {
            "arm": name,
            "seeds": _listed(entry.seeds),
            "EM": _spread(entry.percent("em").mean(1)),
            "F1": _spread(entry.percent("f1").mean(1)),
        }
        if len(by_domain) > 1:
            worst = min(by_domain, key=lambda domain: by_domain[domain].mean())
            row |= {f"{domain} F1": _spread(scores) for domain, scores in by_domain.items()}
            row["macro F1"] = _spread(np.mean(list(by_domain.values()), axis=0))
            row["worst domain"] = f"{by_domain[worst].mean():.2f} ({worst})"
        rows.append(row | {f"over {LONG_ANSWER_WORDS} words": _long(entry.words)})
    return Table(
        f"Mean ± standard deviation over seeds. {describe_conditions(split)} Of the gold answers, "
        f"{_long(split.questions.gold_words)} are over {LONG_ANSWER_WORDS} words.",
        rows,
    )


def differences_table(split: SplitScores) -> Table:
    domains = np.array(split.questions.domains)
    rows = [
        {
            "arm": found.arm.row.label,
            "against": found.baseline.row.label,
            "seeds": f"{len(found.arm.seeds)} and {len(found.baseline.seeds)}",
            "F1": format_interval(found, found.f1),
            "verdict on F1": describe_verdict(found, found.f1),
            "EM": format_interval(found, found.em),
            **(_over_domains(found, domains) if len(set(domains)) > 1 else {}),
        }
        for found in split.comparisons
    ]
    return Table(
        "Differences, with 95% paired bootstrap intervals over passages and seeds. "
        "They hold for these domains, and say nothing of new ones. " + describe_conditions(split),
        rows,
    )


def training_table(study: StudyResults) -> Table:
    rows = []
    for name, results in study.results.items():
        stages = [stage for result in results for stage in result.stages.values()]
        windows = [
            _counted(fmean(r.stages[stage].windows for r in results if stage in r.stages))
            for stage in results[0].stages
        ]
        folders = (file.rpartition("/")[0] or file for stage in stages for file in stage.data)
        rows.append(
            {
                "arm": name,
                "starting model": _listed(result.model for result in results),
                "seeds": _listed(result.seed for result in results),
                "trained or selected on": _listed(folders) or "none",
                "windows": " + ".join(windows) or "0",
                "tokens": f"{sum(stage.tokens for stage in stages) / len(results):,.0f}",
                "minutes": f"{fmean(result.seconds for result in results) / 60:.1f}",
                "device": _listed(f"{stage.device} {stage.precision}" for stage in stages),
            }
        )
    return Table(
        "Training for one seed, stage by stage, whichever the decoder. "
        "A shared stage counts for every arm that uses it.",
        rows,
    )


def describe_conditions(split: SplitScores) -> str:
    results: list[Result] = [r for entry in split.entries.values() for r in entry.results]
    questions = split.questions
    return (
        f"Decoder: {split.decoder}. Starting model: {_listed(r.model for r in results)}. "
        f"Data: {questions.split}, {len(questions.ids):,} questions on "
        f"{len(set(questions.passages)):,} passages. "
        f"Seeds: {_listed(sorted(r.seed for r in results))}.{_abstention(questions, results)}"
    )


def _abstention(questions: Questions, results: Sequence[Result]) -> str:
    marked = any(result.splits[questions.split].has_unanswerable for result in results)
    if marked or 0 in questions.gold_words:
        return ""
    asked = any("abstain_above" in result.score for result in results)
    unless = ", unless its arm sets abstain_above" if asked else ""
    return (
        " No question is unanswerable, so a starting model that metaqa did not save never "
        f"abstains{unless}."
    )


def _counted(windows: float) -> str:
    return f"{windows:,.0f}" if windows else "none counted"


def _over_domains(found: Comparison, domains: np.ndarray) -> dict[str, str]:
    return {
        "macro F1": format_interval(found, found.macro_f1.these_domains),
        "worst domain": worst_gain(found, domains),
    }


def worst_gain(found: Comparison, domains: np.ndarray) -> str:
    gains = found.arm.percent("f1").mean(0) - found.baseline.percent("f1").mean(0)
    gain, worst = min((gains[domains == name].mean(), name) for name in np.unique(domains))
    return f"{gain:+.2f} ({worst})" if found.applies else ""


def describe_verdict(found: Comparison, gap: Difference, drawn: str = "passages") -> str:
    if not found.applies:
        return "does not apply"
    if not np.isfinite(gap.low):
        return f"too few {drawn} to tell"
    direction = "better" if gap.difference > 0 else "worse"
    verdict = direction if gap.detectable else "no detectable difference"
    # An untrained model has no seed noise to measure.
    lone = any(len(e.seeds) == 1 and e.results[0].stages for e in (found.arm, found.baseline))
    return verdict + (" (one seed)" if lone else "")


def format_interval(found: Comparison, gap: Difference) -> str:
    if not found.applies:
        return ""
    bounds = f" [{gap.low:+.2f}, {gap.high:+.2f}]" if np.isfinite(gap.low) else ""
    return f"{gap.difference:+.2f}{bounds}"


def _spread(scores: np.ndarray) -> str:
    return f"{scores.mean():.2f}" + (f" ± {scores.std(ddof=1):.2f}" if len(scores) > 1 else "")


def _long(words: Sequence[int]) -> str:
    return f"{fmean(count > LONG_ANSWER_WORDS for count in words):.1%}"


def _listed(values: Iterable[object]) -> str:
    return ", ".join(dict.fromkeys(map(str, values)))
