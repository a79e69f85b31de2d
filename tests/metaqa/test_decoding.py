from itertools import product

import numpy as np
import pytest

from metaqa.evaluation import calibration
from metaqa.evaluation.metrics import score, score_answer
from metaqa.examples import Example, Prediction
from metaqa.inference.decoding import Candidates, average, choose, decode
from metaqa.settings import ReaderSettings
from tests.metaqa import toy

WINDOWS = toy.windower()([Example("1", "red " * 70, "who?")])


def brute_force(logits, decoder, longest, prior):
    spans = []
    for row, (start, end) in zip(WINDOWS.rows, logits, strict=True):
        passage = range(row["lead"], row["lead"] + row["count"])
        for i, j in product(passage, passage):
            among_20 = (start > start[i]).sum() < 20 and (end > end[j]).sum() < 20
            if decoder == "robustqa" and not (among_20 and i < j < passage[-1]):
                continue
            if 0 <= j - i < longest:
                first, last = WINDOWS.offsets[np.array([i, j]) - row["lead"] + row["first"]]
                spans.append((start[i] + end[j] + prior[j - i], (first[0], last[1])))
    return max(spans)[1]


@pytest.mark.parametrize(("decoder", "weight"), [("exact", 0), ("exact", 2), ("robustqa", 0)])
@pytest.mark.parametrize("longest", [2, 30])
def test_the_decoder_equals_brute_force(decoder, weight, longest):
    random = np.random.default_rng(0)
    for _ in range(15):
        logits = [random.normal(size=(2, length)) for length in WINDOWS.rows["length"]]
        prior = random.normal(size=longest)
        settings = ReaderSettings(toy.WINDOWS, longest, tuple(prior), weight)
        found = decode(WINDOWS.rows, logits, WINDOWS.offsets, settings, decoder)
        assert next(iter(found.spans)) == brute_force(logits, decoder, longest, weight * prior)


def test_confidence_is_one_softmax_over_all_windows_and_no_answer():
    logits = [np.zeros((2, length)) for length in WINDOWS.rows["length"]]
    found = decode(WINDOWS.rows, logits, WINDOWS.offsets, ReaderSettings(max_answer_tokens=1))
    assert [*found.spans.values(), found.no_answer] == pytest.approx([1 / 71] * 71)


def test_runners_up_neither_overlap_nor_repeat():
    spans = {(0, 7): 0.4, (4, 7): 0.2, (8, 15): 0.1, (16, 20): 0.05}
    best = choose(Candidates(spans), "the red The red mill", runners_up=3)
    assert [best.text, *(other.text for other in best.runners_up)] == ["the red", "mill"]


def test_the_reader_abstains_only_above_its_threshold():
    candidates = Candidates({(0, 3): 0.1}, no_answer=0.7, margin=2.0)
    assert [choose(candidates, "red", 0, limit).text for limit in (None, 3, 1)] == [
        "red",
        "red",
        "",
    ]


def test_an_ensemble_averages_probabilities():
    members = [Candidates({(0, 1): 0.5, (2, 3): 0.4}), Candidates({(4, 5): 0.5, (2, 3): 0.4})]
    assert next(iter(average(members).spans.items())) == ((2, 3), 0.4)


def test_the_fitted_abstention_threshold_parts_the_questions():
    examples = [Example(str(i), "", "?", (), ("red",) * (i < 2)) for i in range(4)]
    answers = [Prediction("red", no_answer_margin=margin) for margin in (-4, 3, 5, 9)]
    assert calibration.fit_abstention(examples, answers) == 4


def test_lengths_are_fitted_to_the_training_answers():
    short, long = np.array([1] * 10 + [3] * 9 + [20]), np.arange(20, 70)
    assert calibration.fit_length_threshold(short) == 2
    assert [calibration.fit_max_answer_tokens(x) for x in (short, long)] == [30, 68]
    prior = np.exp(calibration.fit_length_prior(short, 30))
    assert prior.sum() == pytest.approx(1)
    assert prior[0] > prior[2] > prior[9] > 0


@pytest.mark.parametrize(
    ("prediction", "golds", "scores"),
    [
        ("The Red mill.", ["red  mill"], (1, 1)),
        ("red mill", ["bridge", "mill"], (0, 2 / 3)),
        ("", [], (1, 1)),
        ("red", [], (0, 0)),
        ("", ["red", "."], (0, 0)),
    ],
)
def test_scores_follow_squad(prediction, golds, scores):
    assert score_answer(prediction, golds) == pytest.approx(scores)


def test_a_missing_prediction_scores_0_even_where_there_is_no_answer():
    whole = score([Example("1", "", "?"), Example("2", "", "?")], {"1": ""})["all"]
    assert (whole["f1"], whole["missing"]) == (50, 1)
