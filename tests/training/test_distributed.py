import torch
from safetensors.torch import load_file

from metaqa.training import checkpoint
from tests import toy
from tests.torchrun import torchrun
from tests.training import ranks


def test_ranks_agree_equal_one_process_under_plain_sgd_and_stop_together(tmp_path):
    torchrun("tests.training.ranks", tmp_path)
    assert len(checkpoint.load(tmp_path / "2")["ranks"]) == 2  # of the step that SIGTERM came in
    for name in toy.ALGORITHMS:
        for case in ranks.CASES:
            first, second = (load_file(tmp_path / f"{name}-{case}-{rank}") for rank in (0, 1))
            assert toy.same(first, second), (name, case)
            if case != "adversarial":
                torch.testing.assert_close(first, ranks.trained(name, case))
