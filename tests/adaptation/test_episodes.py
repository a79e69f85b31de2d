"""Drawing and scoring episodes: from Python, from the command and in a study."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

from metaqa import Reader, UserError, draw_episode, episodes, load_tasks
from metaqa.data.writing.rows import write_rows
from metaqa.evaluation.task_scores import mean_with_interval
from metaqa.modeling.model import SpanModel
from metaqa.studies.report import writing
from metaqa.studies.report.results import read_results
from tests import fields

TASKS = fields.tasks()


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, device="cpu")


@pytest.fixture
def folder(tmp_path):
    for name, task in TASKS.items():
        write_rows(tmp_path / "tasks" / f"{name}.jsonl", [replace(e, domain="toy") for e in task])
    return tmp_path / "tasks"


@pytest.mark.parametrize("queries", [None, 6])
def test_support_and_query_share_no_passage_and_draws_are_nested(queries):
    shouted = [replace(e, id=f"{e.id}!", context=e.context.upper()) for e in TASKS["colour"]]
    task, supports, asked = TASKS["colour"] + shouted, set(), set()
    for seed in range(12):
        support, query = draw_episode(task, 4, seed, queries=queries)
        assert len(support) == 4 and support[0].answers and query
        assert not {e.context.lower() for e in support} & {e.context.lower() for e in query}
        assert draw_episode(task, 2, seed, queries=queries).support == support[:2]
        supports.add(tuple(support))
        asked.add(tuple(query))
    assert (len(supports), len(asked)) == (12, 1 if queries else 12)


def test_a_task_is_a_file_or_a_question(folder, tmp_path):
    assert {name: len(task) for name, task in load_tasks(folder).items()} == dict.fromkeys(
        TASKS, 24
    )
    write_rows(tmp_path / "all.jsonl", [e for task in load_tasks(folder).values() for e in task])
    assert list(load_tasks(tmp_path / "all.jsonl")) == ["all"]
    by_question = load_tasks(tmp_path / "all.jsonl", tasks_by="question")
    assert list(by_question) == ["toy: which colour", "toy: which number", "toy: which place"]


@pytest.mark.parametrize(
    "how",
    [{"adapter": "head"}, {"steps": 2, "lr": 0.01}, {"steps": 2, "lr": 0.01, "top_layers": 1}],
)
def test_each_score_is_that_of_adapting_by_oneself(reader, how):
    found = episodes(TASKS, [0, 4], model=reader, episodes=2, seed=5, **how)["shots"]
    draws = {seed: draw_episode(TASKS["place"], 4, seed) for seed in (5, 6)}
    adapted = {seed: reader.adapt(draw.support, seed=seed, **how) for seed, draw in draws.items()}
    alone = [adapted[seed].evaluate(draw.query)["all"]["f1"] for seed, draw in draws.items()]
    assert found["4"]["tasks"]["place"] == pytest.approx(fmean(alone)) != 0
    assert found["4"]["f1"] == pytest.approx(fmean(found["4"]["tasks"].values()))
    assert found["0"]["tasks"]["place"] == reader.evaluate(TASKS["place"])["all"]["f1"]


def test_heads_share_what_the_reader_has_read(reader, monkeypatch):
    read, original = [], SpanModel.read

    def counted(network, batch, *wanted):
        read.append(len(batch))
        return original(network, batch, *wanted)

    monkeypatch.setattr(SpanModel, "read", counted)
    found = episodes(TASKS, [1, 12], model=reader, adapter="head", episodes=3)["shots"]
    assert sum(read) == 3 * 24 and found["12"]["f1"] > found["1"]["f1"] + 20


def test_small_tasks_are_named_and_left_out_of_every_mean(reader, caplog):
    tasks = TASKS | {"small": TASKS["colour"][:4]}
    found = episodes(tasks, [1, 4], model=reader, adapter="head", episodes=1)["shots"]
    assert list(found["1"]["tasks"]) == list(TASKS) and "and a query: small" in caplog.text
    with pytest.raises(UserError, match="every task has too few passages for 24 labels"):
        episodes(TASKS, 24, model=reader)


def test_the_interval_covers_the_true_mean_of_few_tasks():
    samples = np.random.default_rng(0).normal(50, 15, (400, 8))
    intervals = [mean_with_interval(scores)[1] for scores in samples]
    assert 0.92 < fmean(low < 50 < high for low, high in intervals) < 0.98
    assert mean_with_interval([1, 2, 3]) == (2, None)


def test_the_command_compares_with_an_earlier_result(metaqa, tiny_model, folder):
    common = ["episodes", "--model", tiny_model, "--tasks", folder, "--adapter", "head"]
    common += ["--shots", 8, "--episodes", 2, "--device", "cpu"]
    Path("stiff.json").write_text(
        metaqa(*common, "--adapter-settings", "penalty", 1e6, "--json").out
    )
    stiff = json.loads(Path("stiff.json").read_text())["shots"]["8"]["f1"]
    found = json.loads(metaqa(*common, "--against", "stiff.json", "--json").out)
    gain = found["shots"]["8"]["f1"] - stiff
    assert gain > 20 and found["difference"]["8"]["f1"] == pytest.approx(gain, abs=0.01)
    assert f"{gain:+.1f}" in metaqa(*common, "--against", "stiff.json").out
    assert "their seed" in metaqa(*common, "--against", "stiff.json", "--seed", 1, status=2).err


def test_a_study_scores_draws_without_saving_a_model(
    metaqa, tiny_model, folder, reader, monkeypatch
):
    monkeypatch.setattr(writing, "_draw", lambda *_: [])
    Path("study.toml").write_text(f"""
        model = {json.dumps(str(tiny_model))}
        baseline = "stiff"
        seeds = [0, 1]
        precision = "fp32"
        score = {{ splits = ["tasks"], adapter = "head", queries = 8 }}
        grid.score.shots = [0, 8]
        arms.stiff.score.adapter_settings = {{ penalty = 1e6 }}
        arms.head = {{}}
    """)
    metaqa("study", "run", "study.toml", "--device", "cpu")
    assert not list(Path("runs").rglob("*.safetensors"))
    [split] = (s for s in read_results(Path("results/study")).splits if s.decoder == "exact")
    ours = split.entries["head, shots=8"].f1_by_domain
    same = episodes(folder, 8, model=reader, adapter="head", episodes=2, queries=8)["shots"]["8"]
    assert {k: pytest.approx(v, abs=0.01) for k, v in same["draws"].items()} == {
        name: scores.tolist() for name, scores in ours.items()
    }
    metaqa("study", "report", "results/study")
