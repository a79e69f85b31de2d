from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.errors import UserError
from metaqa.examples import Answer, Example
from metaqa.settings import SamplingSettings
from tests import toy


def sampler(seed=0, **settings):
    tasks = [toy.task("town", 64), toy.task("talk", 16), toy.task("time", 4)]
    return Sampler(tasks, SamplingSettings(**settings), seed)


def places(windows):
    return [(window.domain, window.row) for window in windows]


@pytest.mark.parametrize(
    ("settings", "masses"),
    [
        ({}, [64, 16, 4]),
        ({"sampling_exponent": 0.5}, [8, 4, 2]),
        ({"sampling_exponent": 0}, [1, 1, 1]),
        ({"task_weights": {"time": 10}}, [64, 16, 40]),
    ],
)
def test_task_draws_follow_sizes(settings, masses):
    source = sampler(**settings)
    counts = np.bincount([source.draw_task() for _ in range(4000)])
    assert chisquare(counts, 4000 * np.array(masses) / sum(masses)).pvalue > 0.01


def test_a_task_goes_through_shuffled_passes():
    source = sampler()
    rows = [window.row for _ in range(16) for window in source.draw_batch(1, 3)]
    passes = [tuple(rows[at : at + 16]) for at in (0, 16, 32)]
    assert all(sorted(one) == list(range(16)) for one in passes)
    assert len(set(passes)) == 3


def test_backwards_takes_each_pass_from_its_end():
    forth, back = (places(sampler(backwards=flag).draw_batch(1, 32)) for flag in (False, True))
    assert back == forth[:16][::-1] + forth[16:][::-1]


def test_a_mixed_epoch_holds_every_window_once_and_follows_the_seed():
    first, again, other = (places(sampler(seed).draw_mixed_batch(84)) for seed in (0, 0, 1))
    assert len(set(first)) == 84
    assert first == again != other


def test_replayed_tasks_get_their_share():
    tasks = [toy.task("town", 12), replace(toy.task("talk", 64), share=0.25)]
    source = Sampler(tasks, SamplingSettings(), 0)
    assert Counter(w.domain for w in source.draw_mixed_batch(source.epoch_windows)) == {0: 12, 1: 4}


def test_support_and_query_share_no_passage():
    source, examples = sampler(), toy.examples("time", 4)
    for _ in range(20):
        support, query = (
            {examples[window.row].context for window in part}
            for part in source.draw_support_and_query(2, 6, 6)
        )
        assert support.isdisjoint(query)


def test_an_unknown_task_is_named():
    with pytest.raises(UserError, match="towns; the tasks are town, talk, time"):
        sampler(task_weights={"towns": 2})


def test_each_task_gets_its_own_length_threshold():
    def task(words):
        examples = [Example("1", "red " * 9, "?", (Answer(" ".join(["red"] * words), 0),))]
        return Domain.build(examples, toy.windower()(examples))

    source = Sampler([task(1), task(7)], SamplingSettings(), 0, "auto")
    assert [source.draw_batch(number, 1)[0].length_threshold for number in (0, 1)] == [0, 6]


def test_empty_windows_are_thinned_and_lost_answers_reported(caplog):
    context = "red " * 200
    examples = [
        Example("held", context, "?", (Answer("red", 0),)),
        Example("unanswerable", context, "?"),
        Example("too-long", context, "?", (Answer(context.strip(), 0),)),
    ]
    task = Domain.build(examples, toy.windower()(examples), empty_windows=2)
    rows = task.windows.rows
    assert Counter(zip(rows["example"], rows["start"] > 0, strict=True)) == {
        (0, True): 1,
        (0, False): 2,
        (1, False): 3,
    }
    assert "too-long" in caplog.text
