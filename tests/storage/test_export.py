import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metaqa
from metaqa import Example, Reader, UserError
from metaqa.inference import export_check
from runners import cli
from tests import tiny, toy

QUESTIONS = [*toy.examples(count=8), Example("long", "the red mill by a tower. " * 200, "what?")]


@pytest.fixture(scope="module")
def exported(tiny_model, tmp_path_factory):
    """A source with settings of its own, and its export."""
    source = Reader.load(tiny_model, device="cpu", max_answer_tokens=2, calibration=(0, 1, 0.1))
    found = source.export(folder := tmp_path_factory.mktemp("export") / "onnx", check=QUESTIONS)
    assert found["same"] == found["questions"] == len(QUESTIONS)
    return source, folder


def test_an_export_gives_its_sources_answers_and_confidence(exported):
    source, folder = exported
    ours, theirs = (list(r.answer_all(QUESTIONS)) for r in (Reader.load(folder), source))
    assert [(a.text, a.start) for a in ours] == [(a.text, a.start) for a in theirs]
    assert [a.confidence for a in ours] == pytest.approx([a.confidence for a in theirs], 1e-4)
    assert "gave its source's answer to 9 of 9" in (folder / "README.md").read_text()
    assert b"site-packages" not in (folder / "model.onnx").read_bytes()


@pytest.mark.parametrize("kind", ["bert", "electra", "roberta"])
def test_int8_stays_near_on_a_whole_model(kind, tmp_path):
    model = tiny.save_model(tmp_path / "model", kind, initializer_range=0.1)
    argv = ["export", "--model", str(model), "--out", str(tmp_path / "int8"), "--int8"]
    assert cli.main(argv) == 0
    readers = Reader.load(model, device="cpu"), Reader.load(tmp_path / "int8")
    finders = (reader.pipeline.finders[0] for reader in readers)
    exact, rounded = (np.hstack(f.backend.logits(f.windows(QUESTIONS))) for f in finders)
    assert 0 < (rounded - exact).std() < 0.05 * exact.std()


def test_an_export_that_strays_is_not_written(exported, tmp_path, monkeypatch):
    import onnx

    graph = onnx.load(exported[1] / "model.onnx")
    monkeypatch.setattr(export_check, "reader_graph", lambda *_: graph)
    other = tiny.save_model(tmp_path / "other", seed=1)
    with pytest.raises(UserError, match="was not written"):
        Reader.load(other, device="cpu").export(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["other"]


def test_the_commands_answer_from_an_export_without_torch(exported, tmp_path):
    (tmp_path / "in.csv").write_text("context,question,answer\nthe red mill,what?,mill\n")
    (tmp_path / "mill.txt").write_text("the red mill")
    script = f"""
import sys
from runners.cli import main
model = ["--model", {str(exported[1])!r}]
assert not main(["predict", *model, "--input", "in.csv", "--out", "out.json"])
assert not main(["evaluate", *model, "--gold", "in.csv"])
assert not main(["ask", *model, "--documents", "mill.txt", "--question", "what mill?"])
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    expected = exported[0].answer("what?", "the red mill").text
    assert json.loads((tmp_path / "out.json").read_text()) == {"in-1": expected}


def test_what_an_export_cannot_do_is_refused(exported, tiny_model, tmp_path):
    source, folder = exported
    calls = {
        "only answers": lambda: metaqa.finetune(QUESTIONS, model=folder),
        "cannot be exported": lambda: Reader.load(folder).export(tmp_path / "copy"),
        "as it was exported": lambda: Reader.load(folder, int8=True),
        "exports only": lambda: Reader.load([folder, tiny_model]),
        "holds an export": lambda: source.export(folder),
        "other than a reader": lambda: source.save(folder, overwrite=True),
        "other than an export": lambda: source.export(tiny_model, overwrite=True),
    }
    for message, call in calls.items():
        with pytest.raises(UserError, match=message):
            call()


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "metaqa.json"])
def test_a_damaged_file_is_named(exported, tmp_path, name):
    file = Path(shutil.copytree(exported[1], tmp_path / "copy")) / name
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(UserError, match=name):
        Reader.load(file.parent)


def test_an_export_gives_its_sources_token_states(exported):
    source, folder = exported
    ours, theirs = (r.token_states(QUESTIONS, [0, 1, -1]) for r in (Reader.load(folder), source))
    assert theirs[0].shape == (3, source.batches(QUESTIONS)[0].lengths[0], tiny.WIDTH)
    np.testing.assert_allclose(np.hstack(ours), np.hstack(theirs), atol=1e-4)
    batch = source.batches(QUESTIONS[:1])[0]
    np.testing.assert_allclose(theirs[0][-1], source.network(batch).hidden.detach(), atol=1e-5)
    with pytest.raises(UserError, match="from 0 to 2"):
        source.token_states(QUESTIONS, [3])
