"""`blend = "auto"`: how far to move from the start, told by how well it does on the labels."""

import logging
from typing import Any

from metaqa.evaluation.metrics import score
from metaqa.inference.reader import Reader
from metaqa.runs.inputs import Corpus, at_most

_log = logging.getLogger(__name__)
_LEAST_BLEND = 0.5
_MOST_QUESTIONS = 128  # of a domain; more would hardly change the blend


def fit_blend(start: Reader, labels: Corpus) -> dict[str, Any]:
    """The blend, and the start's F1 on the training questions, which it follows.

    A start that is often right has much to lose, so it keeps that share of the weights, up to
    half. What a teacher's answers to further questions bring is kept whole.
    """
    if labels.unlabelled:
        return {"blend": 1.0, "start_f1": None}
    own = (part.examples for part in labels.training if part.share is None)
    examples = [e for group in own for e in at_most(group, _MOST_QUESTIONS)]
    answers = zip(examples, start.answer_all(examples, 0), strict=True)
    f1 = score(examples, {e.id: answer.text for e, answer in answers})["all"]["f1"]
    blend = round(max(1 - f1 / 100, _LEAST_BLEND), 2)
    _log.info("The start has %.1f F1 on the training questions, so the blend is %.2f.", f1, blend)
    return {"blend": blend, "start_f1": f1}
