"""The top of the report: how each row did over the domains, and what sets each arm apart."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from statistics import fmean
from typing import Any

import numpy as np

from metaqa.settings.commands import CONFIGS
from metaqa.settings.layers import flatten, resolve
from metaqa.studies.design import TRAINING_STAGES, Settings
from metaqa.studies.inputs import portable
from metaqa.studies.records import Result, Trained
from metaqa.studies.report.comparison import Comparison, RowScores, SplitScores
from metaqa.studies.report.joining import cut
from metaqa.studies.report.results import StudyResults
from metaqa.studies.report.tables import (
    ReportTable,
    describe_conditions,
    describe_verdict,
    format_interval,
    worst_gain,
)
from metaqa.studies.stages import (
    BLANKS,
    NO_EFFECT_ON_WEIGHTS,
    SET_BY_THE_STUDY,
    unrecorded_settings,
)

_NOT_SHOWN = {"command", "precision", "report_splits", *NO_EFFECT_ON_WEIGHTS, *SET_BY_THE_STUDY}


def summary_tables(study: StudyResults) -> Iterator[ReportTable]:
    for split in study.splits:
        if split.decoder == "exact":
            yield _outcome(split, "")
            others = [domain not in study.tuned_on for domain in split.questions.domains]
            if any(others) and not all(others):
                names = ", ".join(dict.fromkeys(compress(split.questions.domains, others)))
                yield _outcome(_part(split, others), f" that nothing was tuned on ({names})")
    if changed := _changes(study):
        yield ReportTable("What each arm changed.", changed)


def _outcome(split: SplitScores, which: str) -> ReportTable:
    """A line for each row and each of its baselines."""
    drawn, rows = "fields" if split.questions.unit == "field" else "passages", []
    for entry in split.entries.values():
        compared = [found for found in split.comparisons if found.arm.row == entry.row]
        rows += [_score(found.arm) | _claims(found, drawn) for found in compared] or [_score(entry)]
    count = len(set(split.questions.domains))
    over = f"as a mean over the {count} domains" if count > 1 else "on the one domain"
    unit = " A domain is a table, and its F1 is the mean over its fields." * (drawn == "fields")
    return ReportTable(
        f"F1 {over}{which}, and its differences with 95% intervals.{unit} The interval on these "
        f"domains draws {drawn} and seeds. That on new domains draws domains and seeds, and bounds "
        f"the mean over other domains like these. {describe_conditions(split)}",
        rows,
    )


def _score(entry: RowScores) -> dict[str, str]:
    minutes = fmean(result.seconds for result in entry.results) / 60
    return {
        "arm": entry.row.label,
        "seeds": str(len(entry.seeds)),
        "training minutes": f"{minutes:.1f}" if entry.results[0].stages else "",
        "F1": f"{entry.f1_matrix.mean():.2f}",
    } | _beside_f1(entry)


def _beside_f1(entry: RowScores) -> dict[str, str]:
    """Where questions may lack an answer, what shows a score that was won by giving none."""
    if (answerable := np.array(entry.questions.gold_words) > 0).all():
        return {}
    found = {
        "F1 if answerable": entry.macro(entry.percent("f1"), answerable),
        'F1 of always "absent"': entry.macro(100.0 * ~answerable[None]),
    }
    if any(answers.set_f1 for answers in entry.answers.values()):
        as_sets = [answers.set_f1 or answers.f1 for answers in entry.answers.values()]
        found["F1 as sets"] = entry.macro(100 * np.array(as_sets))
    return {name: f"{value:.2f}" for name, value in found.items()}


def _claims(found: Comparison, drawn: str) -> dict[str, str]:
    texts = {"against": found.baseline.row.label}
    for which, gap in found.macro_f1.items():
        texts[f"on {which} domains"] = format_interval(gap)
        resampled = drawn if which == "these" else "domains"
        texts[f"verdict on {which}"] = describe_verdict(found, gap, resampled)
    losses = sum(gain < 0 for gain in found.gains.values())
    return texts | {"worst domain": worst_gain(found), "domains that lose": str(losses)}


def _part(split: SplitScores, kept: list[bool]) -> SplitScores:
    questions, entries = cut(split.questions, kept), {}
    for name, entry in split.entries.items():
        answers = {seed: cut(own, kept) for seed, own in entry.answers.items()}
        entries[name] = replace(entry, questions=questions, answers=answers)
    return replace(split, questions=questions, entries=entries)


def _changes(study: StudyResults) -> list[dict[str, str]]:
    """A line for each arm, from its last row: that has all of the arm's stages."""
    lines = {}
    for row in study.rows:
        if row.baseline in study.results:
            own, other = study.results[row.label][0], study.results[row.baseline][0]
            left_out = set(row.point)
            if own.held_out:
                left_out |= {"adapt.domains", "score.domains"}
            against = next(found.arm for found in study.rows if found.label == row.baseline)
            varied = dict.fromkeys(k for r in study.rows if r.arm == row.arm for k in r.point)
            said = [*_differences(own, other, left_out), *(f"varies {key}" for key in varied)]
            lines[row.arm] = {"arm": row.arm, "against": against, "changes": "; ".join(said)}
    return [line | {"changes": line["changes"] or "nothing"} for line in lines.values()]


def _differences(own: Result, other: Result, left_out: set[str]) -> Iterator[str]:
    if (own.model, own.model_hash) != (other.model, other.model_hash):
        yield f"starts from {own.model}"
    for name in TRAINING_STAGES:
        now, then = own.stages.get(name), other.stages.get(name)
        skipped = {key.removeprefix(f"{name}.") for key in left_out}
        skipped |= {"exclude_domains"} if own.held_out else set()
        if then and not now:
            yield f"no {name} stage"
        elif now and (said := _stage_changes(now, then, skipped)):
            yield f"{name}: {', '.join(said)}"
    keys = [key for key in other.score | own.score if f"score.{key}" not in left_out]
    if said := _listed({key: own.score.get(key) for key in keys}, other.score):
        yield f"score: {', '.join(said)}"


def _stage_changes(now: Trained, then: Trained | None, skipped: set[str]) -> list[str]:
    """Against the baseline's stage if that has the same command, else against the defaults."""
    if (command := now.settings.get("command")) not in CONFIGS:
        return []
    usual = resolve(command, {})
    unrecorded = unrecorded_settings(usual)
    if then and then.settings.get("command") == command:
        before, said = unrecorded | {BLANKS: then.blank_answers} | then.settings, []
        unrecorded[BLANKS] = now.blank_answers
    else:
        before, said = {k: portable(v) for k, v in flatten(usual).items()}, [command]
    after, hidden = unrecorded | now.settings, skipped | _NOT_SHOWN
    return said + _listed({key: v for key, v in after.items() if key not in hidden}, before)


def _listed(now: Settings, then: Settings) -> list[str]:
    return [f"{key} = {_text(value)}" for key, value in now.items() if value != then.get(key)]


def _text(value: Any) -> str:
    return str(value) if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
