import gc
import json
from pathlib import Path
from typing import Any

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from metaqa.data.reading.loading import files_in, load, load_to_disk
from metaqa.data.writing.rows import write_rows
from metaqa.errors import UserError
from metaqa.examples import Answer, Example
from metaqa.settings import ReadSettings
from tests.data.reading.test_formats import ASKED, FLAT, INPUTS, NOON, loaded

Log = pytest.LogCaptureFixture
ANSWERED = ASKED | {"answer": "noon"}


def test_a_folder_gives_its_data_files(tmp_path: Path, caplog: Log) -> None:
    for name in ("race", "a-v1.1.JSONL.gz", "README.md", ".hidden", "~$a.xlsx", "plot.png"):
        (tmp_path / name).write_text(FLAT, "utf-8")
    assert [path.name for path in files_in(tmp_path)] == ["a-v1.1.JSONL.gz", "race"]
    assert "skipped, as not data files: plot.png" in caplog.text
    examples = load(tmp_path)
    assert [e.domain for e in examples] == ["a-v1.1", "a-v1.1", "race", "race"]
    assert [e.id for e in examples] == ["007", "008", "007~2", "008~2"]
    assert "had the id of another question (renamed ID~2, ID~3, ...): 007, 008" in caplog.text


def test_a_path_without_data_is_refused(tmp_path: Path) -> None:
    (tmp_path / "train").mkdir()
    with pytest.raises(UserError, match="holds no data files, only train"):
        load(tmp_path)
    with pytest.raises(UserError, match="no such file"):
        load(tmp_path / "absent")


def test_ids_and_domains(tmp_path: Path) -> None:
    changes = [{}, {"question": "Why?"}, {"id": "a~2"}, {"id": None, "domain": "tea"}]
    examples = loaded(tmp_path, [ANSWERED | change for change in changes])
    assert [e.id for e in examples] == ["a", "a~3", "a~2", "flat-4"]
    assert [e.domain for e in examples] == ["flat", "flat", "flat", "tea"]
    assert len({id(e.context) for e in examples}) == 1
    assert gc.isenabled()


def test_repeated_records_are_one_question(tmp_path: Path, caplog: Log) -> None:
    [example] = loaded(tmp_path, [ANSWERED, ANSWERED, ASKED | {"answer": "tea"}])
    assert example.answers == (*NOON, Answer("tea", 4))
    assert "2 repeated an earlier id" in caplog.text


def test_an_absent_answer_is_scored_but_not_trained_on(tmp_path: Path, caplog: Log) -> None:
    [example] = loaded(tmp_path, ASKED | {"answer": "midday"})
    assert (example.golds, example.trainable, example.unanswerable) == (["midday"], False, False)
    assert caplog.messages[0].endswith("not trained on): a")


@pytest.mark.parametrize("sheet", ["context,question\nx,Who?", "context,question,answer\nx,Who?,"])
def test_a_file_without_answers_is_for_prediction_alone(tmp_path: Path, sheet: str) -> None:
    assert [e.labelled for e in loaded(tmp_path, sheet, labelled=False)] == [False]
    with pytest.raises(UserError, match="holds no answers"):
        loaded(tmp_path, sheet)


def test_blank_and_missing_answers_among_others_are_said(tmp_path: Path, caplog: Log) -> None:
    examples = loaded(tmp_path, [ANSWERED, ASKED | {"id": "b", "answer": " "}, ASKED | {"id": "c"}])
    assert [(e.id, e.unanswerable) for e in examples] == [("a", False)]
    assert "(left out): b" in caplog.text
    assert "(left out): c" in caplog.text


@pytest.mark.parametrize(
    "change",
    [
        {"answer": "noon "},
        {"answer": "NOON"},
        {"answer": "midday"},
        {"answer": ""},
        {"answer": None},
        {"question": " "},
        {"answer_start": 3},
        {"answer": [{"text": "noon"}]},
        {"answer": [], "is_impossible": False},
        {"context": "noon to noon"},
        {"context": "", "answer": []},
    ],
)
def test_strict_refuses_any_repair(tmp_path: Path, change: dict[str, Any]) -> None:
    with pytest.raises(UserError, match=r"flat: 1 had .*: b\. Mend them, or leave out `strict`"):
        loaded(tmp_path, [ANSWERED, ANSWERED | {"id": "b"} | change], strict=True)


@given(st.text(), st.text(min_size=1).map(str.strip).filter(bool), st.text(), st.booleans())
def test_flat_rows_read_back_unchanged(
    tmp_path_factory: pytest.TempPathFactory, before: str, text: str, after: str, labelled: bool
) -> None:
    context = before + text + after
    examples = [
        Example("1", context, text, (Answer(text, len(before)),), (text + "?",), "d"),
        Example("2", context, "Why?", (), ("elsewhere",), "d"),
        Example("3", context, "Why?", domain="e", labelled=labelled),
    ]
    path = tmp_path_factory.getbasetemp() / "rows.jsonl"
    write_rows(path, examples)
    assert len(path.read_text("utf-8").splitlines()) == 3
    assert load(path, labelled=False) == examples


ROW = st.fixed_dictionaries(
    {
        "id": st.sampled_from(["a", "a~2", "b", None]),
        "context": st.sampled_from(["Tea at noon.", "noon, noon", ""]),
        "question": st.sampled_from(["When?", "What?"]),
        "answer": st.sampled_from(["noon", "tea", "N/A", "", None]),
    }
)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(ROW, min_size=1, max_size=8), st.lists(ROW, min_size=1, max_size=3))
def test_loading_to_disk_gives_the_same_examples_and_messages(
    tmp_path: Path, caplog: Log, first: list[Any], second: list[Any]
) -> None:
    for name, rows in (("x", first), ("y", second)):
        (tmp_path / name).write_text(json.dumps(rows))
    caplog.clear()
    examples, said = load(tmp_path, labelled=False), caplog.messages
    with load_to_disk(tmp_path, ReadSettings()) as files:
        assert [example for file in files for example in file.examples] == examples
    assert caplog.messages == said * 2


def test_flat_rows_have_the_documented_keys(tmp_path: Path) -> None:
    write_rows(tmp_path / "out.jsonl", load(INPUTS / "flat.jsonl"))
    written = (tmp_path / "out.jsonl").read_text("utf-8")
    assert written == FLAT.replace('"context"', '"domain": "flat", "context"')
