"""The CUDA path's logic, on a stand-in whose tensors say `cuda` and hold CPU values."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_cuda_path(tiny_model, tmp_path):
    if not (card := os.environ.get("METAQA_TEST_CARD")):
        pytest.skip("METAQA_TEST_CARD does not name the folder of a stand-in card")
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("on_stand_in.py"), tiny_model],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT), card])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    seen = json.loads(done.stdout)
    assert (seen["device"], seen["most windows"]) == ("cuda", 1)
    assert seen["head"] is True
    assert seen["table"] == [16, [8] * 6]  # eight documents at once, for each of three fields
    assert 3 <= seen["copies"] < 3.5  # the weights and Adam's two moments
    assert seen["T4"] == {
        "finetune": "fp16",
        "moved": [True] * 2,
        "fomaml": "fp32",
        "shots": "fp16",
    }
    assert seen["resumed"] == ["fp16", ["torch.float16"]]
