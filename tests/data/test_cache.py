from dataclasses import asdict, replace

import numpy as np
import pytest

from metaqa.data import cache
from metaqa.settings import AugmentSettings
from tests import toy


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


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """Asks for the same windows through a cache in `tmp_path / "cache"`."""
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_WORTH_KEEPING", 0)
    request = toy.examples(), toy.windower(), AugmentSettings()
    return lambda: asdict(cache.training_windows(*request, seed=0))


@pytest.mark.parametrize("damage", ["empty", "cut", "flipped"])
def test_a_damaged_cache_is_rebuilt(cached, tmp_path, caplog, damage):
    wanted = cached()
    (file,) = tmp_path.glob("cache/*.npz")
    whole = file.read_bytes()
    flipped = whole[:600] + bytes([whole[600] ^ 1]) + whole[601:]
    file.write_bytes({"empty": b"", "cut": whole[:-99], "flipped": flipped}[damage])
    for _ in range(2):
        np.testing.assert_equal(cached(), wanted)
    assert caplog.messages == [f"{file}: is damaged, so it is made again"]


def test_a_cache_that_cannot_be_written_stops_nothing(cached, tmp_path, caplog):
    (tmp_path / "cache").touch()
    np.testing.assert_equal(cached(), asdict(toy.windower()(toy.examples())))
    assert "set METAQA_CACHE" in caplog.text


def test_windows_cut_by_other_rules_are_not_reused(cached, tmp_path, monkeypatch):
    cached()
    monkeypatch.setattr(cache, "_REVISION", 0)
    cached()
    assert len(list(tmp_path.glob("cache/*.npz"))) == 2
