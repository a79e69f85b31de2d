"""The threshold above which a reader gives no answer, fitted to labelled questions."""

from collections.abc import Sequence

import numpy as np

from metaqa.evaluation.metrics import score_question
from metaqa.examples import Example, Prediction

UNFITTED_THRESHOLD = 0.0  # abstain wherever "no answer" scores above the best span


def fit_abstention(examples: Sequence[Example], answers: Sequence[Prediction]) -> float:
    """The no-answer margin above which giving no answer yields the best F1.

    `answers` were made without abstaining. The threshold lies midway between two margins.
    """
    gains = [
        score_question(e, {e.id: answer.text})[1] - score_question(e, {e.id: ""})[1]
        for e, answer in zip(examples, answers, strict=True)
    ]
    margins, group = np.unique([a.no_answer_margin for a in answers], return_inverse=True)
    gain_of_answering = np.concatenate([[0], np.cumsum(np.bincount(group, gains))])
    edges = np.concatenate([[margins[0] - 2], margins, [margins[-1] + 2]])
    answered = int(gain_of_answering.argmax())
    return float((edges[answered] + edges[answered + 1]) / 2)


def best_threshold(
    examples: Sequence[Example], answers: Sequence[Prediction], otherwise: float | None = None
) -> float | None:
    """The fitted threshold if some of these questions have no answer, and else `otherwise`."""
    fits = any(example.unanswerable for example in examples)
    return fit_abstention(examples, answers) if fits else otherwise


def answer_texts(
    examples: Sequence[Example], answers: Sequence[Prediction], abstain_above: float | None
) -> dict[str, str]:
    """Each id's answer, left blank where its no-answer margin is above the threshold."""
    limit = float("inf") if abstain_above is None else abstain_above
    pairs = zip(examples, answers, strict=True)
    return {e.id: "" if answer.no_answer_margin > limit else answer.text for e, answer in pairs}
