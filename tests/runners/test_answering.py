"""`predict` and `evaluate`."""

import json
from pathlib import Path

import pytest

from metaqa.data.layout import SAMPLE
from metaqa.data.reading.loading import load
from metaqa.data.writing.rows import write_rows
from tests import tiny

GOLD = SAMPLE / "oodomain_val"


def scores(metaqa, *flags, gold=GOLD):
    return json.loads(metaqa("evaluate", "--gold", gold, *flags, "--json").out)


@pytest.mark.parametrize("out", ["a.json", "a.csv", "a.jsonl", "a.xlsx"])
def test_a_predictions_file_scores_as_its_model(metaqa, tiny_model, out):
    model = ["--model", tiny_model, "--decoder", "robustqa"]
    metaqa("predict", *model, "--input", GOLD, "--out", out)
    assert scores(metaqa, "--predictions", out)["domains"] == scores(metaqa, *model)["domains"]


def test_questions_need_no_answers_and_a_passage_may_be_empty(metaqa, tiny_model):
    Path("asked.csv").write_text("id,question,context\n007,Who?,\n008,Who?,red\n")
    models = ["--model", tiny_model] * 2
    metaqa("predict", *models, "--input", "asked.csv", "--out", "a.json")
    assert json.loads(Path("a.json").read_text()) == {"007": "", "008": "red"}


def test_a_missing_prediction_is_counted_aloud(metaqa):
    examples = load(GOLD)
    Path("a.json").write_text(json.dumps({e.id: e.golds[0] for e in examples[6:]}))
    printed = metaqa("evaluate", "--gold", GOLD, "--predictions", "a.json")
    assert "6 questions have no prediction" in printed.err
    assert scores(metaqa, "--predictions", "a.json")["all"]["f1"] == 75


def test_two_files_are_compared_with_an_interval(metaqa):
    for name, right in (("good", 24), ("close", 23), ("bad", 0)):
        answers = {e.id: e.golds[0] if i < right else "zzz" for i, e in enumerate(load(GOLD))}
        Path(f"{name}.json").write_text(json.dumps(answers))
    compare = ["evaluate", "--gold", GOLD, "--predictions", "good.json", "--against"]
    assert "no detectable difference" in metaqa(*compare, "close.json").out
    gap = json.loads(metaqa(*compare, "bad.json", "--json").out)["difference"]["f1"]
    assert (gap["difference"], gap["detectable"]) == (pytest.approx(100), True)


@pytest.mark.parametrize(
    ("argv", "said"),
    [
        ("evaluate --gold gold.jsonl", "either --predictions or --model"),
        ("predict --model m --input gold.jsonl --out gold.jsonl", "is also an input"),
        ("predict --model m --input gold.jsonl --out a.txt", "a.txt"),
        ("predict --model . --input gold.jsonl --out ../a.json", "holds no model"),
        ("predict --model m --input gold.jsonl --out a.json --batch-size 0", "--batch-size 0"),
    ],
)
def test_mistakes_are_explained(metaqa, argv, said):
    write_rows(Path("gold.jsonl"), load(GOLD))
    assert said in metaqa(*argv.split(), status=2).err


def test_the_robustqa_reference_scores_as_under_the_official_scorer(metaqa, real_data):
    predictions = real_data / "reference/baseline_val_submission.csv"
    whole = scores(metaqa, "--predictions", predictions, gold=real_data / "robustqa/oodomain_val")
    assert [whole["all"][key] for key in ("em", "f1")] == pytest.approx(
        [34.5550, 49.8812], abs=5e-5
    )


def test_against_takes_a_model_as_it_does_its_predictions(metaqa, tiny_model):
    other = tiny.save_model(Path("other"), seed=1)
    metaqa("predict", "--model", other, "--input", GOLD, "--out", "other.json")
    compare = ["evaluate", "--json", "--gold", GOLD, "--model", tiny_model, "--against"]
    by_model, by_file = (json.loads(metaqa(*compare, x).out) for x in (other, "other.json"))
    assert by_model == by_file
    assert by_model["against"]["all"] != by_model["all"]
