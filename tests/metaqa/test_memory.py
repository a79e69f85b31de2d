import os
import platform
from pathlib import Path

import pytest

from metaqa.training._memory import _release_freed_memory
from metaqa.training.algorithms import base
from tests.metaqa import toy


def resident_megabytes():
    pages = int(Path("/proc/self/statm").read_text("ascii").split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_holes_between_lasting_objects_go_back_to_the_system():
    blocks = [b"x" * (100_000 + i) for i in range(2_000)]
    del blocks[::2]  # 100 MB of holes, none at the heap's end
    before = resident_megabytes()
    _release_freed_memory()
    assert before - resident_megabytes() > 50


@pytest.mark.parametrize("name", toy.META_ALGORITHMS)
def test_every_episode_ends_by_releasing_memory(name, monkeypatch):
    calls = []
    monkeypatch.setattr(base, "_release_freed_memory", lambda: calls.append(name))
    toy.train(toy.algorithm(name), 2)
    assert len(calls) == 2
