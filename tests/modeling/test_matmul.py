"""Linear layers on another matrix library than torch's own."""

from dataclasses import replace

import pytest
import torch

from metaqa import UserError
from metaqa.modeling import matmul
from tests import toy

OTHERS = [name for name in matmul.LIBRARIES if name != "torch"]


@pytest.mark.parametrize("name", ["reptile", "maml"])
@pytest.mark.parametrize("library", OTHERS)
def test_training_on_another_library_gives_torchs_weights(library, name, monkeypatch):
    monkeypatch.setattr(matmul, "_SMALLEST_WEIGHT", 0)
    options = {"dropout": 0, "optimiser": "sgd", "outer_optimiser": "sgd", "lr": 0.1}
    options |= {"outer_lr": 0.5, "hardware": replace(toy.CPU, matmul=library)}
    plain = toy.train(toy.algorithm(name, **options | {"hardware": toy.CPU}), 1)
    torch.testing.assert_close(toy.train(toy.algorithm(name, **options), 1), plain)
    monkeypatch.setitem(matmul.LIBRARIES, library, lambda a, b: 2 * torch.mm(a, b))
    wrong = toy.train(toy.algorithm(name, **options), 1)  # so the library is really the one used
    assert not torch.allclose(wrong["qa.qa_outputs.weight"], plain["qa.qa_outputs.weight"])


@pytest.mark.parametrize(("seconds", "chosen"), [(0.9, "torch"), (0.5, "openblas")])
def test_only_a_clear_winner_replaces_torch_and_it_is_remembered(
    seconds, chosen, monkeypatch, tmp_path
):
    monkeypatch.delenv("METAQA_MATMUL")
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path))
    for trial in (lambda name: seconds if name == "openblas" else 1.0, lambda name: 1.0):
        monkeypatch.setattr(matmul, "_trial", trial)
        matmul._winner.cache_clear()
        assert matmul.fastest_library() == chosen


def test_an_unknown_library_is_refused(monkeypatch):
    monkeypatch.setenv("METAQA_MATMUL", "blis")
    with pytest.raises(UserError, match="one of torch"):
        matmul.fastest_library()
