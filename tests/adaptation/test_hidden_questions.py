"""Labels with no question, the way to adapt that a model records, and the scores beside F1."""

import json
from pathlib import Path

import pytest

import metaqa
from metaqa import Answer, Example, Reader, UserError
from metaqa.data.tasks.training_set import training_sets
from metaqa.evaluation.metrics import score_set
from metaqa.examples import without_questions
from metaqa.settings.layers import resolve
from metaqa.training.setup import build_sampler
from tests import toy

ON_CPU = {"device": "cpu", "precision": "fp32"}
INNER = {"episode_shots": 4, "inner_steps": 3, "batch_size": 4, "lr": 2e-3, "top_layers": 1}


def bare_rows(count=24, seed=0):
    examples = toy.examples(count=count, seed=seed)[::2]
    return [{"context": e.context, "answer": e.answers[0].text} for e in examples]


@pytest.mark.parametrize("adapter", ["auto", "gradient"])
def test_a_reader_learns_rows_with_no_question_and_then_needs_none(tiny_model, tmp_path, adapter):
    start, new = Reader.load(tiny_model), bare_rows(20, seed=1)
    with pytest.raises(UserError, match="this reader needs one"):
        start.answer(context=new[0]["context"])
    own = {"lr": 1e-2, "epochs": 30, "blend": 1, "top_layers": None} if adapter != "auto" else {}
    start.adapt(bare_rows(), adapter=adapter, **own).save(tmp_path)
    reader = Reader.load(tmp_path)
    assert reader.evaluate(new)["all"]["f1"] > 70
    [answer] = reader.answer_all([{"context": new[0]["context"]}])
    assert answer.text == reader.answer(context=new[0]["context"]).text


def test_a_question_under_another_name_is_not_taken_for_none(tiny_model):
    with pytest.raises(UserError, match=r"no `question`.*hide_questions"):
        Reader.load(tiny_model).adapt([row | {"prompt": "which?"} for row in bare_rows()])


def test_files_with_no_question_need_the_flag(metaqa, tiny_model):
    lines = [f"{row['context']},{row['answer']}" for row in bare_rows()]
    Path("rows.csv").write_text("\n".join(["context,answer", *lines]))
    train = ["finetune", "--model", tiny_model, "--train", "rows.csv", "--out", "run"]
    assert "--hide-questions" in metaqa(*train, status=2).err
    metaqa(*train, "--hide-questions", "--folds", 2)
    metaqa(
        "predict", "--model", "run", "--input", "rows.csv", "--hide-questions", "--out", "a.json"
    )
    assert [*json.loads(Path("a.json").read_text()).values()] == [r["answer"] for r in bare_rows()]


def test_hidden_episodes_do_not_depend_on_the_question(tiny_model):
    def scores(question, **more):
        task = [Example(e.id, e.context, question, e.answers) for e in toy.examples()[::2]]
        found = metaqa.episodes({"t": task}, [0, 2], model=tiny_model, episodes=2, **more)
        return [row["draws"] for row in found["shots"].values()]

    one, other = "which one?", "by the tower after that day we said what?"
    assert scores(one, hide_questions=True) == scores(other, hide_questions=True)
    assert scores(one) != scores(other)


@pytest.mark.parametrize(("setting", "shown"), [("hide_questions", 0), ("hidden_copies", 2)])
def test_training_tells_tasks_apart_before_it_hides_their_questions(setting, shown):
    config = resolve("meta", {"tasks_by": "question", setting: True})
    sets = training_sets("train", toy.examples(), True)
    sampler = build_sampler(config, sets, toy.windower(), cache=False)
    first = [sampler.draw_batch(task, 1)[0] for task in range(len(sampler.tasks))]
    asked = [bool(window.source.rows["question_length"][window.row]) for window in first]
    assert asked == [True] * shown + [False] * 2


def test_a_model_adapts_as_its_inner_loop_did(tiny_model, tmp_path):
    rows = toy.examples(count=8)
    metaqa.meta_train(rows, model=tiny_model, episodes=1, **INNER, **ON_CPU).save(tmp_path / "m")
    reader, labels = Reader.load(tmp_path / "m"), rows[:4]
    own = {"steps": 3, "batch_size": 4, "lr": 2e-3, "top_layers": 1, "beta1": 0, "blend": 1}
    own |= {"schedule": "constant", "length_penalty": 0, "every_occurrence": False}
    recorded = reader.adapt(labels, precision="fp32").network.weights()
    assert toy.same(recorded, reader.adapt(labels, precision="fp32", **own).network.weights())
    assert toy.same(recorded, metaqa.finetune(labels, model=reader, **ON_CPU).network.weights())
    assert not toy.same(recorded, reader.adapt(labels, precision="fp32", lr=1e-5).network.weights())


def test_a_baseline_records_only_settings_of_tuning(tiny_model):
    run = {"model": tiny_model, "steps": 1, "augment": "none", **ON_CPU}
    reader = metaqa.multitask(toy.examples(), adapter_settings={"lr": 0.5}, **run)
    assert reader.models[0].settings.recipe == {"lr": 0.5}
    with pytest.raises(UserError, match="cannot record teacher"):
        metaqa.multitask(toy.examples(), adapter_settings={"teacher": "x"}, **run)


@pytest.mark.parametrize("name", ["reptile", "fomaml", "maml", "few-shot"])
def test_measuring_the_cosine_changes_no_weight(name):
    weights = toy.train(watched := toy.algorithm(name, cosine_every=2, adversary="cls"), 4)
    plain = toy.algorithm(name, cosine_every=0, adversary="cls")
    assert toy.same(weights, toy.train(plain, 4))
    assert 0 < watched.objective.report()["cosine"] < 1.0001
    assert "cosine" not in plain.objective.report()


def test_the_cosine_is_1_with_one_inner_step_and_falls_with_many():
    def cosine(**inner):
        toy.train(learner := toy.algorithm("reptile", cosine_every=1, optimiser="sgd", **inner), 1)
        return learner.objective.report()["cosine"]

    assert cosine(inner_steps=1, lr=0.5) == pytest.approx(1, abs=1e-3)
    assert cosine(inner_steps=8, lr=0.5) < 0.9 < cosine(inner_steps=8, lr=0.005)


@pytest.mark.parametrize("rate", [1e-2, 3.0])
def test_a_run_keeps_the_better_of_its_start_and_its_result(smoke, tiny_model, rate):
    flags = ["--train-splits", "fields_train", "--val-tasks", "fields_val", "--val", "auto"]
    flags += ["--episode-shots", 2, "--outer-lr", rate, "--lr", 1e-2, "--val-questions", 2]
    run = smoke("meta", *flags, "--compare-shots", 0, 2, "--start-competes")
    found = run["comparison"]
    means = {k: sum(r["f1"] for r in own["shots"].values()) for k, own in found["best"].items()}
    for name, own in found["episodes"].items():
        assert found["best"][name]["shots"]["2"]["f1"] == max(
            r["shots"]["2"]["f1"] for r in own.values()
        )
    kept, start = Reader.load("run"), Reader.load(tiny_model)
    assert toy.same(kept.network.weights(), start.network.weights()) == (
        means["start"] >= means["result"]
    )
    best = found["best"][found["better"]]["shots"]["2"]["adapter"]
    assert kept.models[0].settings.adapter == best and "better adapter" in run["stdout"]


@pytest.mark.parametrize("flags", [[], ["--abstain-above", -1e9]])
def test_the_comparison_fits_each_models_threshold_and_saves_the_kept_ones(smoke, flags):
    tasks = ["--train-splits", "fields_train", "--val-tasks", "fields_val", "--val", "auto"]
    run = smoke("meta", *tasks, "--episode-shots", 2, "--compare-shots", 0, *flags)
    found, kept = run["comparison"], Reader.load("run")
    name = "start" if run["kept"].get("by") else "result"
    assert kept.models[0].settings.abstain_above == found["abstain_above"][name]
    for name, own in found["best"].items():
        row = own["shots"]["0"]
        assert own["episodes"] == 3 and row["absent_f1"] > 0
        if flags:
            assert row["f1"] == row["absent_f1"]
        else:  # an untrained reader's spans are worth less than giving none
            assert row["f1"] >= row["absent_f1"] and found["abstain_above"][name] not in (None, 0)


@pytest.mark.parametrize("flags", [["--hide-questions", "--episode-shots", 2], []])
def test_no_threshold_is_fitted_to_hidden_questions_or_for_tuning_to_inherit(smoke, flags):
    tasks = ["--train-splits", "fields_train", "--val-tasks", "fields_val", "--val", "auto"]
    run = smoke("meta", *tasks, *flags, "--val-questions", 4, "--compare-shots", 2)
    assert set(run["comparison"]["abstain_above"].values()) <= {None, 0}


def test_always_saying_absent_shows_in_the_scores(tiny_model):
    task = without_questions(toy.examples()[::2])
    task = [Example(e.id, e.context, "what?", e.answers * (n % 4 > 0)) for n, e in enumerate(task)]
    silent = Reader.load(tiny_model, abstain_above=-1e9)
    row = metaqa.episodes({"t": task}, 0, model=silent)["shots"]["0"]
    assert (row["f1"], row["absent_f1"], row["answerable_f1"]) == (25, 25, 0)


def test_separate_spans_are_scored_as_a_set():
    text = "red wine, blue sky, red wine"
    spans = Answer("red wine", 0), Answer("wine", 4), Answer("blue sky", 10), Answer("red wine", 20)
    example = Example("", text, "what?", spans)
    given = [["wine", "blue sky"], ["red wine"], ["red wine", "wine"], ["blue", "wine", "x"], []]
    assert [score_set(example, own) for own in given] == pytest.approx([1, 2 / 3, 0.5, 2 / 3, 0])
    assert score_set(Example("", text, "what?"), [""]) == 1
