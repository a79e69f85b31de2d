import json
from collections import Counter
from pathlib import Path

import pytest

import metaqa
import tasks
from metaqa.data.reading.loading import load
from metaqa.settings import ReadSettings

SAMPLE = Path(tasks.__file__).parent / "sample"
SIZES = {
    "indomain_train": {"encyclopaedia": 90, "news": 60, "search": 40},
    "indomain_val": {"encyclopaedia": 15, "news": 14, "search": 12},
    "oodomain_train": {"stories": 16, "relations": 12},
    "oodomain_val": {"stories": 12, "relations": 12},
}


@pytest.fixture(scope="module")
def documents():
    """As they are on disk, since the loader would mend a wrong offset."""
    return [json.loads(path.read_text("utf-8")) for path in sorted(SAMPLE.glob("*/*.json"))]


@pytest.fixture(scope="module")
def passages(documents):
    return [p for document in documents for entry in document["data"] for p in entry["paragraphs"]]


@pytest.mark.parametrize("split", SIZES)
def test_each_split_loads_without_repairs(split):
    examples = load(SAMPLE / split, ReadSettings(strict=True))
    assert Counter(example.domain for example in examples) == SIZES[split]


def test_answers_are_short_and_at_their_offsets(passages):
    for passage in passages:
        for question in passage["qas"]:
            (answer,) = question["answers"]
            assert passage["context"].startswith(answer["text"], answer["answer_start"])
            assert 1 <= len(answer["text"].split()) <= 8


def test_passages_are_short_with_several_questions(passages):
    assert all(30 <= len(passage["context"].split()) <= 90 for passage in passages)
    assert min(len(passage["qas"]) for passage in passages) >= 3


def test_no_passage_or_id_appears_twice(passages):
    ids = [question["id"] for passage in passages for question in passage["qas"]]
    assert len({passage["context"] for passage in passages}) == len(passages)
    assert len(set(ids)) == len(ids)


def test_every_file_says_who_wrote_it(documents):
    assert len(documents) == 10
    assert all("model-written and model-labelled" in document["version"] for document in documents)


@pytest.mark.parametrize(
    ("split", "sizes"), [("fields_train", [14] * 16), ("fields_val", [28] * 3)]
)
def test_each_field_has_values_and_absent_cases(split, sizes):
    found = metaqa.load_tasks(SAMPLE / split, tasks_by="question", strict=True).values()
    assert [len(task) for task in found] == sizes
    assert 0.1 < sum(e.unanswerable for task in found for e in task) / sum(sizes) < 0.3
