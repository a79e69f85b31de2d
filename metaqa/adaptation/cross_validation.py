"""Cross-validation: what tuning gains, told from the training questions alone."""

import logging
import math
from dataclasses import replace
from typing import Any

from metaqa.adaptation.teacher import Train
from metaqa.data.splits import passage_key, split_into_folds
from metaqa.evaluation.calibration import fit_calibration
from metaqa.evaluation.comparison import score_differences
from metaqa.evaluation.metrics import score
from metaqa.examples import Example, Prediction
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.runs.inputs import Corpus
from metaqa.settings.commands import FinetuneConfig
from metaqa.storage.pretrained import Pretrained

_log = logging.getLogger(__name__)
_WORTH_HAVING = 2.0  # F1


def cross_validate(
    config: FinetuneConfig, corpus: Corpus, start: Pretrained, hardware: Hardware, train: Train
) -> dict[str, Any]:
    """Each question is answered by the start, and by a reader tuned without its passage.

    Each fold is a whole run, so its teacher and its recipe see none of the held-out labels either.
    """
    examples = [e for part in corpus.training if part.share is None for e in part.examples]
    folds = split_into_folds(examples, config.target.folds, config.run.seed)
    once = replace(
        config,
        target=replace(config.target, folds=0),
        scoring=replace(config.scoring, adapt_shots=0),
    )
    answers: dict[str, Prediction] = {}
    for number, held in enumerate(folds, 1):
        _log.info("Fold %d of %d.", number, len(folds))
        answers |= _answers(train(once, _without(corpus, held), start), held)
    untuned = _answers(Reader([start], hardware, decoder=config.scoring.decoder), examples)
    before, after = ({key: best.text for key, best in each.items()} for each in (untuned, answers))
    difference = score_differences(examples, after, before)
    return {
        "folds": len(folds),
        "before": score(examples, before),
        "scores": score(examples, after),
        "difference": difference,
        "calibration": list(fit_calibration(examples, [answers[e.id] for e in examples])),
        "advice": _advice(difference["f1"], len(examples)),
    }


def _without(corpus: Corpus, held: list[Example]) -> Corpus:
    """What a fold may train on."""
    passages = {passage_key(example.context) for example in held}

    def rest(examples: list[Example]) -> list[Example]:
        return [example for example in examples if passage_key(example.context) not in passages]

    training = [replace(part, examples=rest(part.examples)) for part in corpus.training]
    return Corpus([p for p in training if p.examples], unlabelled=rest(corpus.unlabelled))


def _answers(reader: Reader, examples: list[Example]) -> dict[str, Prediction]:
    return {e.id: a for e, a in zip(examples, reader.answer_all(examples, 0), strict=True)}


def _advice(gain: dict[str, Any], questions: int) -> str:
    """One sentence on what to do next."""
    if gain["low"] is None:
        return "There are too few passages to tell: label questions on more of them."
    if gain["detectable"] and gain["difference"] > 0:
        return "Tuning helps: use the tuned reader, and label more questions if you need more."
    if gain["detectable"]:
        return "Tuning does harm: keep the starting model, and look for mistakes in the labels."
    if gain["high"] < _WORTH_HAVING:
        return "Tuning gains little or nothing here: try a larger starting model, or a teacher."
    # An interval narrows with the root of the number of questions.
    ratio = (gain["high"] - gain["low"]) / 2 / max(abs(gain["difference"]), _WORTH_HAVING)
    if ratio > 3:
        return "The gain cannot be told from chance: label several times as many questions."
    more = max(10, 10 * math.ceil(questions * (ratio**2 - 1) / 10))
    return f"The gain cannot be told from chance: label about {more} more questions to settle it."
