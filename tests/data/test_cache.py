from dataclasses import asdict, replace

import numpy as np

from metaqa.data import cache
from metaqa.settings import AugmentSettings
from tests.metaqa import toy


def test_windows_are_cached_by_content_tokenizer_and_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "_WORTH_KEEPING", 0)
    examples, plain = toy.examples(), AugmentSettings()
    wanted = toy.windower()(examples)
    requests = [
        (examples, toy.windower(), plain),
        ([replace(examples[0], question="who?"), *examples[1:]], toy.windower(), plain),
        (examples, toy.windower("roberta"), plain),
        (examples, toy.windower(settings=replace(toy.WINDOWS, overlap_tokens=4)), plain),
        (examples, toy.windower(), AugmentSettings(augment="repeat")),
    ]
    for request in requests:
        cache.training_windows(*request, seed=0)
    assert len(list(tmp_path.glob("*.npz"))) == len(requests)

    monkeypatch.delattr(cache.Windower, "__call__")
    np.testing.assert_equal(asdict(cache.training_windows(*requests[0], seed=1)), asdict(wanted))
