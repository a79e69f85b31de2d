"""`blend = "auto"`: how far to move from the starting model, given its score on the labels."""

import logging
from collections.abc import Sequence
from typing import Any

from metaqa.data.splits import at_most
from metaqa.data.tasks.training_set import TrainingSet
from metaqa.evaluation.abstention import answer_texts, best_threshold
from metaqa.evaluation.metrics import score
from metaqa.examples import Example
from metaqa.inference.pipeline import Pipeline

_log = logging.getLogger(__name__)
_LEAST_BLEND = 0.5
_MOST_QUESTIONS = 128  # of a domain; more would hardly change the blend


def fit_blend(
    start: Pipeline, sets: Sequence[TrainingSet], unlabelled: Sequence[Example]
) -> dict[str, Any]:
    """blend = max(1 - F1, 0.5), where F1 is the starting model's on the training questions.

    A model that is often right has much to lose, so it moves less. What a teacher's answers to
    unlabelled questions bring is kept whole.
    """
    if unlabelled:
        return {"blend": 1.0, "start_f1": None}
    own = (part.examples for part in sets if part.share is None)
    examples = [e for group in own for e in at_most(group, _MOST_QUESTIONS)]
    _log.info("Scoring the starting model on the training questions.")
    answers = start.always_answering().answers(examples)
    texts = answer_texts(examples, answers, best_threshold(examples, answers))
    f1 = score(examples, texts)["all"]["f1"]
    blend = round(max(1 - f1 / 100, _LEAST_BLEND), 2)
    _log.info("It has %.1f F1 on them, so the blend is %.2f.", f1, blend)
    return {"blend": blend, "start_f1": f1}
