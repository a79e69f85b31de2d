"""What earlier releases saved still opens, whatever the defaults have become."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from metaqa import Reader
from metaqa.data.loading import load
from metaqa.runs import fit

VERSIONS = sorted((Path(__file__).parents[1] / "released").glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("command", ["meta", "multitask"])


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name, autouse=True)
def released(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fit, "plot_run", lambda *_: None)


def test_a_stopped_run_ends_with_the_weights_that_its_release_gave(metaqa, command):
    printed = metaqa(command, "--resume", "--out", f"{command}-stopped")
    assert "Resuming after step 2" in printed.err
    now, then = (
        load_file(f"{command}-{state}/model/model.safetensors") for state in ("stopped", "finished")
    )
    # Softmax ignores these biases, so their gradient is rounding error, which Adam scales up.
    for name in then:
        if not name.endswith(("k_lin.bias", "qa_outputs.bias", "output_layer_norm.bias")):
            torch.testing.assert_close(now[name], then[name], atol=1e-3, rtol=0, msg=name)


def test_a_saved_model_gives_its_saved_answers(command):
    examples = load(Path("data/indomain_val"))
    answers = Reader.load(f"{command}-finished", device="cpu").answer_all(examples)
    saved = Path(f"{command}-finished/predictions/indomain_val.json").read_text("utf-8")
    assert {e.id: a.text for e, a in zip(examples, answers, strict=True)} == json.loads(saved)
