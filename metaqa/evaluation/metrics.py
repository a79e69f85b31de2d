"""Exact match and F1 with SQuAD's normalisation, in percent.

Scripts without spaces, such as Chinese, Japanese and Thai, are scored as in MLQA: each character
is a word, and all Unicode punctuation is stripped.
"""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

import numpy as np
import regex

from metaqa.examples import Answer, Example

LONG_ANSWER_WORDS = 6
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Line_Break=SA}"
_UNSPACED = regex.compile(f"[{_SCRIPTS}]")  # Line_Break=SA: Thai, Lao, Khmer, Burmese and others
_UNSPACED_OR_ITS_MARKS = regex.compile(f"[{_SCRIPTS}、。，！？：；（）「」『』《》]")
_SPACED_LETTER = regex.compile(rf"[^\P{{L}}{_SCRIPTS}]")
_UNICODE_PUNCTUATION = regex.compile(r"[\p{P}\u200b]")


def normalise(text: str) -> str:
    return " ".join(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def score_answer(prediction: str, golds: Sequence[str]) -> tuple[float, float]:
    """EM and F1 in [0, 1], each the best over the golds. No golds: the answer is no answer.

    The answers alone tell the script; `score_question` knows it better.
    """
    by_character = any(map(_UNSPACED_OR_ITS_MARKS.search, [prediction, *golds]))
    return _scores(prediction, golds, by_character)


def _scores(prediction: str, golds: Sequence[str], by_character: bool) -> tuple[float, float]:
    words = _words(prediction, by_character)
    # As in SQuAD 2.0, a gold such as "." does not make silence right beside a real answer.
    references = [gold for text in golds if (gold := _words(text, by_character))] or [[]]
    return float(words in references), max(_f1(words, gold) for gold in references)


def _words(text: str, by_character: bool) -> list[str]:
    if not by_character:
        return normalise(text).split()
    bare = _UNICODE_PUNCTUATION.sub("", text.lower().translate(_NO_PUNCTUATION))
    return str(_UNSPACED.sub(r" \g<0> ", bare)).split()


@lru_cache(maxsize=8)  # a passage's questions come together
def _is_unspaced(text: str) -> bool:
    """Whether a script without spaces makes up over a quarter of the letters."""
    if text.isascii() or not (unspaced := len(_UNSPACED.findall(text))):
        return False
    return 3 * unspaced > len(_SPACED_LETTER.findall(text))


def _f1(words: list[str], gold: list[str]) -> float:
    if not words or not gold:
        return float(words == gold)
    return 2 * (Counter(words) & Counter(gold)).total() / (len(words) + len(gold))


def score_question(example: Example, predictions: Mapping[str, str]) -> tuple[float, float]:
    """EM and F1 in [0, 1]. A question with no prediction scores 0.

    The passage and the question tell the script, so a Chinese name in an English passage is
    scored as SQuAD scores it.
    """
    if example.id not in predictions:
        return 0.0, 0.0
    return _scores(predictions[example.id], example.golds, _by_character(example))


def _by_character(example: Example) -> bool:
    return _is_unspaced(example.context) or _is_unspaced(example.question)


def separate_answers(example: Example) -> list[list[str]]:
    """The texts of its spans, in groups. Spans that overlap, or say the same, are one answer."""
    groups: list[list[Answer]] = []
    for answer in sorted(example.answers, key=lambda answer: answer.start):
        for group in groups:
            if any(
                answer.start < a.end or normalise(answer.text) == normalise(a.text) for a in group
            ):
                group.append(answer)
                break
        else:
            groups.append([answer])
    return [[answer.text for answer in group] for group in groups]


def score_set(example: Example, texts: Sequence[str]) -> float:
    """F1 in [0, 1] where all the separate answers are wanted, and not just one of them.

    Texts and answers are paired so that their F1 has the greatest sum s. The result is
    2 s / (texts + answers), which for one of each is the usual F1.
    """
    from scipy.optimize import linear_sum_assignment

    golds, by_character = separate_answers(example), _by_character(example)
    golds = golds if len(golds) > 1 else [example.golds]
    f1 = np.array([[_scores(t, gold, by_character)[1] for gold in golds] for t in texts or [""]])
    return float(2 * f1[linear_sum_assignment(f1, maximize=True)].sum() / sum(f1.shape))


def score(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, Any]:
    """Scores of each domain, and of `all`, which weighs every question alike."""
    domains: dict[str, list[Example]] = defaultdict(list)
    for example in examples:
        domains[example.domain].append(example)
    return {
        "all": _summary(examples, predictions),
        "domains": {name: _summary(group, predictions) for name, group in sorted(domains.items())},
    }


def _summary(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, float]:
    em, f1 = zip(*(score_question(example, predictions) for example in examples), strict=True)
    lengths = [len(predictions.get(example.id, "").split()) for example in examples]
    summary = {
        "n": len(examples),
        "em": 100 * fmean(em),
        "f1": 100 * fmean(f1),
        "over_six_words": 100 * fmean(length > LONG_ANSWER_WORDS for length in lengths),
        "missing": sum(example.id not in predictions for example in examples),
    }
    if any(example.unanswerable for example in examples):
        for name, wanted in (("answerable", False), ("unanswerable", True)):
            part = [x for x, e in zip(f1, examples, strict=True) if e.unanswerable == wanted]
            summary |= {f"{name}_n": len(part), f"{name}_f1": 100 * fmean(part or [0])}
    return summary
