"""Choosing a device, where a card is present and cannot be used."""

import pytest
import torch

from metaqa import UserError
from metaqa.modeling import hardware
from metaqa.modeling.hardware import Hardware
from metaqa.training.distributed import joined


@pytest.mark.parametrize(("available", "said"), [(False, "CUDA 13.0"), (True, "card is older")])
def test_an_unusable_card_is_named_with_the_cure(available, said, monkeypatch, caplog):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("shutil.which", lambda name: f"/usr/bin/{name}")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: available)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (7, 0))
    hardware._warn_once.cache_clear()
    assert Hardware.choose().device.type == "cpu"
    assert all(words in caplog.text for words in ("present but unusable", said, "install"))


def test_apples_gpu_is_refused_by_name():
    with pytest.raises(UserError, match="Apple's GPU is not used"):
        Hardware.choose("mps")


def test_ranks_may_not_share_a_card(monkeypatch):
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"):
        monkeypatch.setenv(name, "2")
    with pytest.raises(UserError, match="every rank on one card"), joined(torch.device("cuda:0")):
        pass
