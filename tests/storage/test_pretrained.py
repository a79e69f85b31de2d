"""Loading and saving models, sound and unsound."""

import errno
import json
import os
import shutil
from dataclasses import replace
from types import SimpleNamespace

import huggingface_hub.constants
import huggingface_hub.errors
import pytest
import torch
import transformers
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from metaqa.errors import UserError
from metaqa.modeling.memory import out_of_memory_names
from metaqa.settings import ReaderSettings
from metaqa.storage.model_files import load_settings
from metaqa.storage.pretrained import Pretrained
from metaqa.storage.saving import save_model
from tests import tiny

SETTINGS = ReaderSettings(max_answer_tokens=7, abstain_above=1.5)


@pytest.fixture(scope="module")
def member(tiny_model):
    return replace(Pretrained.load(tiny_model), settings=SETTINGS)


@pytest.fixture
def folder(member, tmp_path):
    save_model(member, tmp_path / "reader")
    return tmp_path / "reader"


@pytest.fixture
def snapshot(folder, tmp_path, monkeypatch):
    """The folder in the hub's cache that serves the name "mill/reader"."""
    repository = tmp_path / "hub" / "models--mill--reader"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text("a" * 40)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(repository.parent))
    return shutil.copytree(folder, repository / "snapshots" / ("a" * 40))


def refusal(folder, **options):
    with pytest.raises(UserError) as caught:
        Pretrained.load(folder, **options)
    assert "\n" not in str(caught.value)
    assert str(folder) in str(caught.value)
    return str(caught.value)


def edit_weights(folder, edit):
    weights = {k: v.clone() for k, v in load_file(folder / "model.safetensors").items()}
    edit(weights)
    (folder / "model.safetensors").unlink()
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def test_a_hub_name_brings_its_settings(snapshot):
    assert Pretrained.load("mill/reader").settings == SETTINGS


def test_settings_that_the_hub_may_have_are_not_missed_in_silence(snapshot, caplog):
    (snapshot / "metaqa.json").unlink()
    assert load_settings("mill/reader") == ReaderSettings()
    assert "any metaqa.json that it has is not used" in caplog.text
    caplog.clear()
    (absent := snapshot.parents[1] / ".no_exist" / snapshot.name).mkdir(parents=True)
    (absent / "metaqa.json").touch()
    assert (load_settings("mill/reader"), caplog.text) == (ReaderSettings(), "")


def test_a_mirror_that_has_no_settings_is_believed(monkeypatch, caplog):
    def download(*_):
        cause = OSError()
        cause.response = SimpleNamespace(status_code=404)
        raise huggingface_hub.errors.LocalEntryNotFoundError("") from cause

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert (load_settings("mill/plain"), caplog.text) == (ReaderSettings(), "")


@pytest.mark.parametrize("kind", ["distilbert", "roberta"])
def test_a_model_without_tokenizer_files_is_refused(tmp_path, kind):
    tiny.qa_model(kind).save_pretrained(tmp_path)
    assert "no tokenizer files" in refusal(tmp_path, for_training=True)


@pytest.mark.parametrize("size", [100, 3000])
def test_another_models_tokenizer_is_refused(tmp_path, size):
    assert f"and its model {size:,}" in refusal(tiny.save_model(tmp_path, vocab_size=size))


def test_padded_embeddings_are_fine(tmp_path, caplog):
    assert Pretrained.load(tiny.save_model(tmp_path, vocab_size=512)).network.width == tiny.WIDTH
    assert caplog.messages == []


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_weights_that_are_not_numbers_are_refused(folder, value):
    edit_weights(folder, lambda weights: weights["qa_outputs.bias"][:1].fill_(value))
    assert "NaN or infinite weights (qa_outputs.bias)" in refusal(folder, for_training=True)


@pytest.mark.parametrize("misshapen", [False, True])
def test_an_encoder_with_a_hole_is_refused(folder, misshapen):
    name = "distilbert.transformer.layer.1.ffn.lin1.bias"
    edit_weights(folder, lambda w: w.update({name: torch.ones(3)}) if misshapen else w.pop(name))
    assert name in refusal(folder, for_training=True)


@pytest.mark.parametrize(
    ("head", "labels"), [("", 2), *(("ForSequenceClassification", n) for n in (1, 3))]
)
def test_a_model_without_a_span_head_trains_but_does_not_answer(tmp_path, head, labels):
    config = tiny.qa_model().config
    config.num_labels = labels
    other = getattr(transformers, f"AutoModel{head}").from_config(config)
    other.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    assert "no span head" in refusal(tmp_path)
    torch.manual_seed(0)
    start = Pretrained.load(tmp_path, for_training=True)
    torch.manual_seed(0)
    plain = transformers.AutoModelForQuestionAnswering.from_pretrained(tmp_path, num_labels=2)
    torch.testing.assert_close(start.network.qa.state_dict(), plain.state_dict(), rtol=0, atol=0)
    save_model(start, tmp_path / "trained")
    assert Pretrained.load(tmp_path / "trained").network.qa.qa_outputs.out_features == 2


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize(
    "name",
    ["metaqa.json", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"],
)
def test_a_damaged_file_is_named(folder, name, whole):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(b"[1]" if whole else content[: len(content) // 2])
    assert f"{name}: is damaged" in refusal(folder)


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("metaqa.json", {"max_answer_tokens": 0}, "metaqa.json: is damaged (max_answer_tokens"),
        ("metaqa.json", {"format_version": "1"}, "metaqa.json: is damaged"),
        ("metaqa.json", {"format_version": 99}, "upgrade"),
        ("config.json", {"dim": "wide"}, "config.json"),
        ("tokenizer.json", {"model": 3}, "tokenizer files"),
    ],
)
def test_a_wrong_value_is_named(folder, name, change, said):
    (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | change))
    assert said in refusal(folder)


def test_a_models_own_code_is_refused_without_a_prompt(folder, monkeypatch):
    asked = []
    monkeypatch.setattr("builtins.input", lambda prompt: asked.append(prompt) or "n")
    own = {"AutoConfig": "own.Config", "AutoModelForQuestionAnswering": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    assert "custom code" in refusal(folder)
    assert asked == []


def test_the_hub_is_never_asked_to_convert_weights(snapshot, monkeypatch):
    asked = []
    (snapshot / "model.safetensors").unlink()
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr("transformers.modeling_utils.is_offline_mode", lambda: False)
    monkeypatch.setattr("transformers.modeling_utils.has_file", lambda *_, **__: False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion",
        lambda name, **_: asked.append(name) or (None, None, None),
    )
    assert "safetensors" in refusal("mill/reader")
    assert asked == []
    assert "DISABLE_SAFETENSORS_CONVERSION" not in os.environ


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        SafetensorError("I/O error: No space left on device (os error 28)"),
        Exception("No space left on device (os error 28)"),
    ],
)
def test_a_full_disk_leaves_the_old_model_whole(member, folder, monkeypatch, error):
    def fail(_):
        raise error

    before = {file: file.read_bytes() for file in folder.iterdir()}
    monkeypatch.setattr(member.tokenizer, "save_pretrained", fail)
    with pytest.raises(UserError, match=r"reader: cannot save .*No space left"):
        save_model(member, folder)
    assert {f: f.read_bytes() for f in folder.parent.rglob("*") if f != folder} == before


@pytest.mark.parametrize(("kind", "types"), [("distilbert", False), ("bert", True)])
def test_a_saved_tokenizer_lists_only_its_models_inputs(tmp_path, kind, types):
    tiny.qa_model(kind).save_pretrained(tmp_path)
    tiny.tokenizer("bert").save_pretrained(tmp_path)
    save_model(Pretrained.load(tmp_path), tmp_path / "saved")
    listed = json.loads((tmp_path / "saved/tokenizer_config.json").read_text())["model_input_names"]
    assert listed == ["input_ids", *["token_type_ids"] * types, "attention_mask"]


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."),
        RuntimeError("MPS backend out of memory"),
        MemoryError(),
    ],
)
def test_every_systems_lack_of_memory_names_the_cure(error):
    with pytest.raises(UserError, match="smaller batch"), out_of_memory_names("batch"):
        raise error
