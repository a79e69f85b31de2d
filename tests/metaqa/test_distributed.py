import torch
from safetensors.torch import load_file

from tests.metaqa import ranks, toy
from tests.torchrun import torchrun


def test_ranks_agree_and_with_plain_sgd_equal_one_process(tmp_path):
    torchrun("tests.metaqa.ranks", tmp_path)
    for name in toy.ALGORITHMS:
        for case in ranks.CASES:
            first, second = (load_file(tmp_path / f"{name}-{case}-{rank}") for rank in (0, 1))
            assert toy.same(first, second), (name, case)
            if case != "adversarial":
                torch.testing.assert_close(first, ranks.trained(name, case))
