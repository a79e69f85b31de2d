import json

import numpy as np
import pytest

from metaqa.evaluation.statistics import Difference, macro_difference, paired_difference
from runners import evaluate

GAIN = 2.0


def simulate(rng, seeds, seed_spread, passage_spread, passages=40):
    """An arm that is truly GAIN better, with noise from seeds, passages and questions."""
    passage = np.repeat(np.arange(passages), rng.integers(1, 6, passages))
    difficulty = rng.normal(50, 30, len(passage))
    arm, baseline = (
        difficulty
        + rng.normal(0, passage_spread, passages)[passage]
        + rng.normal(0, seed_spread, (count, 1))
        + rng.normal(0, 15, (count, len(passage)))
        for count in seeds
    )
    return arm + GAIN, baseline, passage


@pytest.mark.parametrize(
    ("seeds", "seed_spread", "passage_spread", "passages"),
    [
        ((3, 3), 0, 0, 40),
        ((3, 3), 0, 10, 40),
        ((3, 3), 2, 5, 40),
        ((3, 3), 10, 0, 40),
        ((5, 3), 3, 5, 40),
        ((1, 1), 0, 10, 40),
        ((1, 1), 0, 10, 8),
    ],
)
def test_the_interval_covers_as_often_as_it_claims(seeds, seed_spread, passage_spread, passages):
    rng = np.random.default_rng(0)
    found = [
        paired_difference(
            *simulate(rng, seeds, seed_spread, passage_spread, passages), seed=trial, resamples=500
        )
        for trial in range(400)
    ]
    assert 0.92 <= np.mean([d.low <= GAIN <= d.high for d in found]) <= 0.99


def test_a_clear_gain_is_detected_and_the_same_seed_repeats():
    arm, baseline, passage = simulate(np.random.default_rng(1), (3, 3), 0.5, 2)
    found = paired_difference(arm + 20, baseline, passage)
    assert found.detectable
    assert found.difference == pytest.approx(arm.mean() + 20 - baseline.mean())
    assert found == paired_difference(arm + 20, baseline, passage)


def test_equal_systems_do_not_differ():
    scores = np.random.default_rng(2).random((3, 50))
    assert paired_difference(scores, scores, range(50)) == Difference(0, 0, 0, False)


def test_copies_of_a_question_on_one_passage_add_no_certainty():
    arm, baseline = np.random.default_rng(3).random((2, 30))
    once = paired_difference(arm, baseline, range(30))
    copied = paired_difference(arm.repeat(9), baseline.repeat(9), np.arange(30).repeat(9))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))


def test_noise_that_paired_seeds_share_cancels():
    baseline = np.random.default_rng(4).random(60) + np.array([[0], [5], [10]])
    assert paired_difference(baseline + 1, baseline, range(60)).detectable
    assert not paired_difference(baseline + 1, baseline, range(60), paired_seeds=False).detectable


def test_weights_give_the_macro_average():
    found = paired_difference([1, 1, 1, 0], [0] * 4, "abcd", weights=[1 / 3, 1 / 3, 1 / 3, 1])
    assert found.difference == pytest.approx(0.5)


@pytest.mark.parametrize("passages", ["aa", "abcde"])
def test_a_few_passages_bound_nothing(passages):
    found = paired_difference([1] * len(passages), [0] * len(passages), passages)
    assert found == Difference(pytest.approx(1), -np.inf, np.inf, False)


@pytest.mark.parametrize(("passages", "chance"), [(6, 0.1), (30, 0.06), (100, 0.02), (30, 0.95)])
def test_the_interval_covers_when_few_answers_change_or_few_stay(passages, chance):
    rng = np.random.default_rng(0)
    found = []
    for trial in range(200):
        fixed, right = rng.random((2, passages)) < [[chance], [0.5]]
        scores = right | fixed, right & ~fixed, range(passages)
        found.append(paired_difference(*scores, seed=trial, resamples=300, full_score=1))
    assert np.mean([d.low <= chance <= d.high for d in found]) >= 0.95
    assert all(0 < d.high - d.low < 12 / passages + 0.05 for d in found)


def test_a_comparison_on_one_passage_says_so_and_prints_valid_json(tmp_path, capsys):
    row = {"id": "1", "context": "red mill", "question": "What?", "answer": "mill"}
    files = {"gold": [row], "predictions": {"1": "mill"}, "against": {"1": "red"}}
    for name, content in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    flags = [f"--{name}={tmp_path / name}.json" for name in files]
    evaluate.main(flags)
    assert "+100.00, too few passages to tell" in capsys.readouterr().out
    evaluate.main([*flags, "--json"])
    gap = json.loads(capsys.readouterr().out)["difference"]["f1"]
    assert gap == {"difference": 100, "low": None, "high": None, "detectable": False}


def test_other_questions_are_refused():
    with pytest.raises(ValueError, match="same questions"):
        paired_difference([1, 1], [0, 0, 0], "ab")


@pytest.mark.parametrize(
    ("count", "seeds", "seed_spread", "domain_spread"),
    [(6, 1, 0, 15), (15, 3, 0, 15), (8, 3, 4, 8)],
)
def test_only_drawing_domains_covers_the_gain_on_new_ones(count, seeds, seed_spread, domain_spread):
    rng, found = np.random.default_rng(0), []
    for trial in range(300):
        domain = np.repeat(np.arange(count), rng.integers(8, 20, count))
        arm, baseline = rng.normal(50, 10, (2, seeds, len(domain)))
        arm += rng.normal(GAIN, domain_spread, count)[domain]
        arm += rng.normal(0, seed_spread, (seeds, 1))
        labels = range(len(domain)), domain.astype(str)
        found.append(macro_difference(arm, baseline, *labels, seed=trial, resamples=300))
    these, new = np.mean([[d.low <= GAIN <= d.high for d in pair] for pair in found], axis=0)
    assert these < 0.9 < 0.92 <= new <= 0.995


def test_domains_that_agree_by_luck_add_no_certainty_and_five_bound_nothing():
    arm, domains = [1, 0] * 12, [name for name in "abcdef" for _ in range(4)]
    these, new = macro_difference(arm, [0] * 24, range(24), domains)
    assert these.low < 0.5 and new.low == pytest.approx(these.low)
    these, new = macro_difference(arm[:20], [0] * 20, range(20), domains[:20])
    assert np.isfinite(these.low) and new == Difference(these.difference, -np.inf, np.inf, False)
