"""`blend = "auto"`: how far to move from the starting model, given what the labels show."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from metaqa.data.splits import at_most, split_into_folds
from metaqa.errors import DivergedError, StoppedError, UserError
from metaqa.evaluation.abstention import answer_texts, best_threshold
from metaqa.evaluation.metrics import score, score_question
from metaqa.examples import Example
from metaqa.inference.decoding import ScoredSpans
from metaqa.inference.pipeline import Pipeline
from metaqa.settings.commands import Config, FinetuneConfig

_log = logging.getLogger(__name__)
_LABELS_FOR_HALF = 16
_LABELS_A_MISTAKE = 4
_MOST_QUESTIONS = 128  # of a domain; more would hardly change the blend
_LABELS_FOR_FOLDS = range(64, 257)  # fewer cannot tell blends apart, and more need little shrinking
_BLENDS = [step / 10 for step in range(11)]
_LIKELIEST_SPANS = 10
Tune = Callable[[Sequence[Example]], Pipeline]  # tunes a copy of the start without these labels


def scored_labels(labels: Sequence[Example]) -> list[Example]:
    """Those that `fit_blend` has the starting model answer."""
    return at_most(labels, _MOST_QUESTIONS)


def fold_count(config: Config) -> int:
    """How many folds are to choose the blend: none but in `finetune`, and none with a teacher."""
    is_fitted = isinstance(config, FinetuneConfig) and config.loop.blend == "auto"
    return config.loop.blend_folds if is_fitted and not config.teaching.teacher else 0


def blend_folds(labels: Sequence[Example], count: int, seed: int) -> list[list[Example]]:
    """The folds that choose the blend. Each leaves some labels of every domain to tune on.

    There are none if the number of labels is to decide.
    """
    if not count or len(labels) not in _LABELS_FOR_FOLDS:
        return []
    try:
        folds = split_into_folds(labels, count, seed)
    except UserError:  # the labels lie on too few passages
        return []
    whole = Counter(label.domain for label in labels)
    left = (whole - Counter(label.domain for label in fold) for fold in folds)
    return folds if all(len(domains) == len(whole) for domains in left) else []


def fit_blend(
    start: Pipeline, labels: Sequence[Example], folds: Sequence[Sequence[Example]], tune: Tune
) -> dict[str, Any]:
    """The blend that is best on held-out folds. Without folds, it is n / (n + 16).

    Here n = labels * min(1, 4 * (1 - F1)), and F1 is the starting model's on these labels, from 0
    to 1. A start that makes no mistake keeps its weights, whatever folds would say.
    """
    examples = scored_labels(labels)
    _log.info("Scoring the starting model on the training questions.")
    answers = start.always_answering().answers(examples)
    texts = answer_texts(examples, answers, best_threshold(examples, answers))
    f1 = score(examples, texts)["all"]["f1"]
    evidence = len(labels) * min(1, _LABELS_A_MISTAKE * (1 - f1 / 100))
    recipe = {"blend": round(evidence / (evidence + _LABELS_FOR_HALF), 2), "start_f1": f1}
    if folds and evidence and (held_out := _held_out_scores(start, folds, tune)):
        recipe |= {"blend": _BLENDS[int(np.argmax(held_out))], "expected_f1_by_blend": held_out}
        _log.info(
            "On held-out labels, it is best to keep %.0f%% of the tuning.", 100 * recipe["blend"]
        )
    else:
        _log.info(
            "It has %.1f F1 on them, so %.0f%% of the tuning is kept.", f1, 100 * recipe["blend"]
        )
    return recipe


def _held_out_scores(
    start: Pipeline, folds: Sequence[Sequence[Example]], tune: Tune
) -> list[float]:
    """Each blend's expected F1, in percent. Empty if tuning diverges, which the run will report."""
    may_abstain = any(label.unanswerable for fold in folds for label in fold)
    found = []
    for number, fold in enumerate(folds, 1):
        _log.info("Tuning without fold %d of %d, to choose the blend.", number, len(folds))
        try:
            found.append(list(_blended_scores(start, tune(fold), fold, may_abstain)))
        except DivergedError:
            return []
        except StoppedError:
            raise StoppedError("stopped while choosing the blend, before any training") from None
    return [round(100 * float(mean), 2) for mean in np.hstack(found).mean(1)]


def _blended_scores(
    start: Pipeline, tuned: Pipeline, fold: Sequence[Example], may_abstain: bool
) -> Iterator[list[float]]:
    """Blending the logits stands for blending the weights, so each model reads the fold once."""
    [first], [second] = start.finders, tuned.finders
    windows = second.windows(fold)
    pairs = list(zip(first.backend.logits(windows), second.backend.logits(windows), strict=True))
    for blend in _BLENDS:
        logits = [before + blend * (after - before) for before, after in pairs]
        each = zip(fold, second.candidates(fold, windows, logits), strict=True)
        yield [_expected_f1(label, candidates, may_abstain) for label, candidates in each]


def _expected_f1(label: Example, candidates: ScoredSpans, may_abstain: bool) -> float:
    """The F1 of the likeliest answers, weighted by their probabilities.

    It changes smoothly with the blend. The best answer's F1 jumps, and is mostly noise on so few.
    """
    likeliest = islice(candidates.spans.items(), _LIKELIEST_SPANS)
    answers = [(label.context[slice(*place)], probability) for place, probability in likeliest]
    answers.append(("", candidates.no_answer * may_abstain))
    total = sum(p * score_question(label, {label.id: text})[1] for text, p in answers)
    return total / (sum(p for _, p in answers) or 1)
