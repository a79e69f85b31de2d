"""`meta` and `multitask`, on a tiny model and the built-in sample."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForQuestionAnswering

import configs
from metaqa import Reader
from metaqa.data.layout import SAMPLE
from metaqa.runs.plots import read_log
from metaqa.settings.layers import preset_names
from metaqa.training.objective import Objective
from runners.flags import parse
from tests.torchrun import torchrun

PRESETS = [
    (path.stem, command)
    for path in sorted(Path(configs.__file__).parent.glob("presets/*.toml"))
    for command, table in tomllib.loads(path.read_text("utf-8")).items()
    if isinstance(table, dict)
]


def weights(run):
    return Path(run, "model", "model.safetensors").read_bytes()


def test_a_run_folder_holds_what_the_manual_says(metaqa, tiny_model):
    printed = metaqa("meta", "--preset", "smoke", "--model", tiny_model)
    run = Path("runs/meta-1")
    results = json.loads((run / "results.json").read_text())
    assert "built-in sample" in printed.err
    assert f"{results['scores']['oodomain_val']['all']['f1']:.2f}" in printed.out
    assert (results["format_version"], results["cloner"]) == (1, "learn2learn")
    assert results["built_in_sample"]
    assert results["packages"]["torch"].startswith(torch.__version__.partition("+")[0])
    assert "indomain_train/news" in results["data"]
    assert [line["step"] for line in read_log(run) if "discriminator_loss" in line] == [1, 2]
    for pattern in ("config.toml", "plots/*.png", "tensorboard/*", "predictions/*"):
        assert list(run.glob(pattern)), pattern
    assert not list(run.glob("checkpoint*"))

    plain = AutoModelForQuestionAnswering.from_pretrained(run / "model")
    assert plain(input_ids=torch.tensor([[2, 7, 3]])).start_logits.shape == (1, 3)
    assert Reader.load(run).answer(question="Who?", context="red").text == "red"
    metaqa("meta", "--preset", run / "config.toml", "--device", "cpu")
    assert read_log(Path("runs/meta-2"))[-2]["loss"] == pytest.approx(
        read_log(run)[-2]["loss"], 0.1
    )


def test_every_preset_names_a_command():
    assert sorted({name for name, _ in PRESETS}) == preset_names()


@pytest.mark.parametrize(("preset", "command"), PRESETS)
def test_every_preset_runs_a_step(smoke, preset, command):
    length = ["--episodes", 1] if command == "meta" else ["--steps", 1]
    length += ["--exclude-domains"]  # the sample lacks the one that `prior` leaves out
    results = smoke(command, "--preset", preset, *length, "--copies", 1, "--batch-size", 4)
    assert results["steps"] == 1
    assert results["trained_on"]["windows"] >= 4


@pytest.mark.parametrize("algorithm", ["fomaml", "maml"])
def test_maml_runs_from_the_command_line(smoke, tiny_model, algorithm):
    assert smoke("meta", "--algorithm", algorithm)["trained_on"]["windows"] == 2 * 2 * (2 + 4)
    assert weights("run") != (tiny_model / "model.safetensors").read_bytes()


def test_the_seed_decides_the_weights(smoke):
    for out, seed in (("first", 0), ("again", 0), ("other", 1)):
        smoke("multitask", "--seed", seed, out=out)
    assert weights("first") == weights("again") != weights("other")


def test_only_the_chosen_training_tasks_are_augmented(smoke):
    def sizes(*flags):
        results = smoke("multitask", "--augment", "synonym", "--copies", 2, "--overwrite", *flags)
        assert "part_of_speech_filter" in results
        assert results["scores"]["oodomain_val"]["all"]["n"] == 6
        return {task["name"] for task in results["tasks"] if task["questions"] == 9}

    assert sizes() == {"relations", "stories"}
    assert sizes("--augment-tasks", "news") == {"news"}


@pytest.mark.parametrize("command", ["meta", "multitask"])
def test_adapted_validation_scores_a_copy_and_leaves_training_alone(smoke, command):
    def validated(out, *flags):
        smoke(command, "--validate-every", 1, *flags, out=out)
        return [line["val_f1"] for line in read_log(Path(out)) if "val_f1" in line]

    adapting = ["--adapt-shots", 3, "--adapt-steps", 3, "--adapt-lr", 0.05]
    assert validated("plain") != validated("adapted", *adapting)
    assert weights("plain") == weights("adapted")


def test_a_fixed_sample_selects_and_the_whole_split_is_reported(smoke):
    results = smoke("multitask", "--keep", "best", "--val-questions", 1, "--val", "indomain_val")
    assert results["val"] == "indomain_val"
    assert results["scores"]["indomain_val"]["all"]["n"] == 9
    assert results["kept"]["val_f1"] == read_log(Path("run"))[-1]["val_f1"]


def test_folders_that_a_run_does_not_need_may_be_missing(smoke):
    shutil.copytree(SAMPLE / "indomain_train", "datasets/indomain_train")
    results = smoke("meta", "--keep", "best")
    assert not results["built_in_sample"]
    assert "Scored nothing" in results["stdout"]
    assert "Kept the last weights" in results["stdout"]


def test_the_test_split_is_never_trained_or_selected_on(smoke):
    shutil.copytree(SAMPLE, "datasets")
    shutil.copytree(SAMPLE / "oodomain_val", "datasets/oodomain_test")
    for flag in ("--val", "--train-splits"):
        assert "final scores" in smoke("multitask", flag, "oodomain_test", status=2)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--data nowhere", "nowhere: not a folder"),
        ("--model a/b/c", "no such folder"),
        ("--val missing.csv", "missing.csv: no such file"),
        ("--window-tokens 600", "lower --window-tokens"),
        ("--augment-tasks race", "the tasks are"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_folder(smoke, flags, said):
    assert said in smoke("meta", *flags.split(), status=2)
    assert not Path("run").exists()


def test_a_diverged_run_keeps_finite_weights(smoke):
    said = smoke("multitask", "--optimiser", "sgd", "--lr", 1e30, "--steps", 6, status=1)
    assert "not finite" in said
    assert all(w.isfinite().all() for w in Reader.load("run").network.parameters())


def test_running_out_of_memory_names_the_flag(smoke, monkeypatch):
    def too_big(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Objective, "backward", too_big)
    assert "--micro-batch-size" in smoke("meta", status=2)


def test_under_torchrun_one_rank_writes(tmp_path, tiny_model):
    flags = ["--preset", "smoke", "--model", tiny_model, "--device", "cpu", "--out", tmp_path]
    assert torchrun("runners.meta", *flags).count("Kept the last weights") == 1
    assert [line["windows"] for line in read_log(tmp_path) if "loss" in line] == [8, 16]
    assert json.loads((tmp_path / "results.json").read_text())["processes"] == 2


def test_a_presets_own_settings_stay_until_their_flag_replaces_them():
    def settings(*flags):
        return parse("multitask", ["--preset", "fields", *flags]).adapting.adapter_settings

    assert settings("--lr", "1e-5")["top_layers"] == 2
    assert settings("--adapter-settings", "lr", "0.001") == {"lr": 0.001}
