import gc
import weakref

import torch

from metaqa.storage import nested_state
from metaqa.training import checkpoint


def test_saving_keeps_no_copy_of_the_state(tmp_path, monkeypatch):
    copies, save_file = [], nested_state.save_file

    def watched(tensors, *rest):
        copies.extend(map(weakref.ref, tensors.values()))
        save_file(tensors, *rest)

    monkeypatch.setattr(nested_state, "save_file", watched)
    gc.disable()
    try:
        checkpoint.save({"weights": [torch.ones(3)]}, tmp_path / "saved")
        assert [copy() for copy in copies] == [None]
    finally:
        gc.enable()
