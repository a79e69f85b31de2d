"""The questions that an arm fixed and broke."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaqa.examples import Example
from metaqa.studies.report.results import Comparison, RowScores, SplitScores

_MOST_LISTED = 200


@dataclass(frozen=True)
class Changes:
    """A list of the questions that an arm fixed, or of those that it broke."""

    summary: str
    rows: list[dict[str, str]]


def changes(
    split: SplitScores, found: Comparison, examples: Sequence[Example] | None
) -> list[Changes]:
    """Exact matches in most seeds of one side, and in under half of the other side's.

    `examples` are the split's questions; without them only ids and domains are listed.
    """
    ours, theirs = (entry.percent("em").mean(0) for entry in (found.arm, found.baseline))
    lists = []
    for verb, right, wrong in (("fixed", ours, theirs), ("broke", theirs, ours)):
        places = np.flatnonzero((right > 50) & (wrong < 50)).tolist()
        rows = []
        for place in places[:_MOST_LISTED]:
            row = {"id": split.questions.ids[place], "domain": split.questions.domains[place]}
            if examples:
                example = examples[place]
                row |= {
                    "question": example.question,
                    "gold": " | ".join(dict.fromkeys(example.golds)),
                    "baseline's answer": _typical_answer(found.baseline, place, example),
                    "arm's answer": _typical_answer(found.arm, place, example),
                }
            rows.append(row)
        cut = f" (the first {_MOST_LISTED} are listed)" if len(places) > _MOST_LISTED else ""
        summary = f"{found.arm.row.label} {verb} {len(places)} against {found.baseline.row.label}"
        lists.append(Changes(summary + cut, rows))
    return lists


def _typical_answer(entry: RowScores, place: int, example: Example) -> str:
    """That of the seed with the median score."""
    ranked = sorted(entry.answers, key=lambda answers: (answers.em[place], answers.f1[place]))
    answers = ranked[len(ranked) // 2]
    return example.context[answers.start[place] : answers.end[place]]
