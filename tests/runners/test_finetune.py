import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from metaqa import Reader, finetune
from metaqa.data.layout import SAMPLE
from metaqa.data.writing.rows import write_rows
from metaqa.examples import Answer, Example
from metaqa.settings.layers import resolve, to_toml
from metaqa.storage.pretrained import Pretrained
from tests import toy

ALL = ["--max-questions", "None"]
LEARN = [*ALL, "--steps", 60, "--lr", 0.01, "--batch-size", 8, "--blend", 1, "--keep", "best"]


def toy_files(change=lambda _number, example: example):
    for name, seed in (("train", 0), ("val", 1)):
        examples = toy.examples(count=60, seed=seed)
        write_rows(Path(f"{name}.jsonl"), [change(*pair) for pair in enumerate(examples)])
    return ["--train", "train.jsonl", "--val", "val.jsonl"]


def test_scores_are_printed_before_and_after_and_evaluate_agrees(smoke, metaqa):
    results = smoke("finetune", *toy_files(), *LEARN, "--source", "indomain_val")
    before, after = (results[when]["val"]["all"]["f1"] for when in ("before", "scores"))
    assert before < 50 < 90 < after
    assert f"{after - before:+.2f}" in results["stdout"]
    assert results["before"].keys() == results["scores"].keys() == {"val", "source"}
    scores = json.loads(metaqa("evaluate", "--gold", "val.jsonl", "--model", "run", "--json").out)
    assert scores["all"]["f1"] == after


def test_the_starting_weights_win_when_tuning_does_harm(smoke):
    files = toy_files()
    smoke("finetune", *files, *LEARN, out="good")
    wrong = [replace(e, answers=(Answer(e.context.split()[0], 0),)) for e in toy.examples()]
    write_rows(Path("train.jsonl"), wrong)
    results = smoke("finetune", *files, *LEARN, "--model", "good")
    assert "Kept the starting weights" in results["stdout"]
    assert toy.same(*(Pretrained.load(run).network.weights() for run in ("good", "run")))


def test_without_val_it_trains_on_everything_and_says_so(smoke):
    results = smoke("finetune", *ALL)
    assert [task["questions"] for task in results["tasks"]] == [12, 16]
    assert "Scored nothing" in results["stdout"]
    assert not any("val" in name for name in results["data"])


def test_a_holdout_is_left_out_of_training(smoke):
    results = smoke("finetune", *ALL, "--holdout", 0.25)
    held = results["scores"]["val"]["all"]["n"]
    assert 0 < held == 28 - sum(task["questions"] for task in results["tasks"])


def test_shots_are_drawn_by_the_seed(smoke):
    runs = [smoke("finetune", *ALL, "--shots", 5, "--seed", s, "--overwrite") for s in (0, 0, 1)]
    assert [task["questions"] for task in runs[0]["tasks"]] == [5, 5]
    assert runs[0]["data"] == runs[1]["data"] != runs[2]["data"]


def test_one_model_for_each_domain(metaqa, tiny_model):
    flags = ["--preset", "smoke", "--model", tiny_model, "--val", "oodomain_val", "--out", "run"]
    printed = metaqa("finetune", *flags, "--per-domain", "--adversary", "cls")
    assert "only one domain" in printed.err
    for name in ("relations", "stories"):
        results = json.loads(Path("run", name, "results.json").read_text())
        assert [task["name"] for task in results["tasks"]] == [name]
        assert list(results["scores"]["val"]["domains"]) == [name]


def test_replay_takes_its_share_of_the_draws(smoke):
    tasks = smoke("finetune", "--replay", "indomain_train", "--replay-share", 0.4)["tasks"]
    assert round(sum(task["chance"] for task in tasks if task["in_domain"]), 6) == 0.4


def test_a_frozen_encoder_is_saved_unchanged(smoke, tiny_model):
    smoke("finetune", "--freeze-encoder")
    start, end = (Pretrained.load(model).network.qa for model in (tiny_model, "run"))
    torch.testing.assert_close(end.base_model.state_dict(), start.base_model.state_dict())
    assert not torch.equal(end.qa_outputs.weight, start.qa_outputs.weight)


def test_long_answers_raise_the_limits(smoke):
    context = "the red mill by a tower " * 10
    rows = [Example(str(i), context, "what?", (Answer(context[:191], 0),)) for i in range(3)]
    write_rows(Path("long.jsonl"), rows)
    assert smoke("finetune", "--train", "long.jsonl")["tasks"][0]["length_threshold"] == 47
    settings = Pretrained.load("run").settings
    assert settings.max_answer_tokens == len(settings.length_prior) == 48


def test_the_reader_learns_to_abstain(smoke):
    def half_unanswerable(number, example):
        context = example.context.replace(example.answers[0].text, "the")
        return replace(example, context=context, answers=()) if number % 2 else example

    results = smoke("finetune", *toy_files(half_unanswerable), *LEARN, "--steps", 150)
    whole = results["scores"]["val"]["all"]
    assert min(whole["answerable_f1"], whole["unanswerable_f1"]) > 90
    reader = Reader.load("run")
    assert [reader.answer("what?", f"the {x} mill").text for x in ("red", "the")] == ["red", ""]


def test_a_folder_in_the_way_is_not_emptied(smoke):
    shutil.copytree(SAMPLE, "run/model")
    assert "already holds model" in smoke("finetune", status=2)
    assert Path("run/model/README.md").exists()


def test_the_blend_follows_the_number_of_labels_and_how_well_the_start_does(smoke):
    files = toy_files()[:2]
    first = smoke("finetune", *files, *LEARN, "--blend", "auto", out="many")["recipe"]
    assert first["start_f1"] < 75 and first["blend"] == round(60 / 76, 2)
    few = [*files, *ALL, "--shots", 4, "--lr", 0.01]
    assert smoke("finetune", *few, out="auto")["recipe"]["blend"] == 0.2
    assert "recipe" not in smoke("finetune", *few, "--blend", 0.2, out="fixed")
    assert toy.same(*(Pretrained.load(run).network.weights() for run in ("auto", "fixed")))

    smoke("finetune", *files, *LEARN, "--top-layers", "None", out="good")
    again = smoke("finetune", *files, *ALL, "--model", "good", "--lr", 0.01, out="again")
    assert again["recipe"] == {"blend": 0, "start_f1": 100}
    assert toy.same(*(Pretrained.load(run).network.weights() for run in ("good", "again")))


def test_a_few_rows_get_a_floor_of_steps_unless_the_length_is_given(tiny_model):
    rows = toy.examples(count=8)
    runs = (
        finetune(rows, model=tiny_model, adapter="gradient", **length)
        for length in ({}, {"epochs": 3})
    )
    assert [reader.results["steps"] for reader in runs] == [6, 3]


def test_a_config_from_before_the_floor_and_every_occurrence_keeps_its_recipe(tmp_path):
    lines = to_toml(best := resolve("finetune", {}, "best")).splitlines()
    older = (line for line in lines if not line.startswith(("min_steps", "every_occurrence")))
    (tmp_path / "old.toml").write_text("\n".join(older))
    assert resolve("finetune", {}, str(tmp_path / "old.toml")) == best
    assert (best.length.min_steps, best.objective.every_occurrence) == (0, False)


@pytest.mark.parametrize("command", ["meta", "multitask"])
def test_the_starting_weights_compete_in_every_trainer(smoke, command):
    smoke("finetune", *toy_files(), *LEARN, out="good")
    harm = ["--lr", 0.5, "--keep", "best", "--train-splits", "train.jsonl", "--val", "val.jsonl"]
    results = smoke(command, "--model", "good", *harm, *ALL)
    assert "Kept the starting weights" in results["stdout"]
    assert "chose the weights" in results["stdout"] and "not a measured gain" in results["stdout"]
    assert toy.same(*(Pretrained.load(run).network.weights() for run in ("good", "run")))
