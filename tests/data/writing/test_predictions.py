import json
from collections.abc import Iterator
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from metaqa.data.writing.predictions import WRITERS, write_predictions
from metaqa.errors import UserError
from metaqa.examples import Example, Prediction
from tests.data.reading.test_formats import predicted

TEXTS = {"b": "=1+1", "007": 'a, "b"\r\nc\x0b é', "a": "", "c": "None", "d": "#N/A"}
EXAMPLES = [Example(key, text, "=Who?") for key, text in TEXTS.items()]
PREDICTIONS = [Prediction(text, 0, len(text), 0.5) for text in TEXTS.values()]


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_back(tmp_path: Path, suffix: str) -> None:
    path = tmp_path / "new" / f"out{suffix}"
    write_predictions(path, EXAMPLES, iter(PREDICTIONS))
    assert predicted(path) == TEXTS


AWKWARD = st.lists(
    st.sampled_from([*"\0\t\n\r\x0b\x85\ufeff\uffff ,;|\"{='-é🎉_", "_x0041", "x005F_"]), max_size=6
).map("".join)


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=20)
@given(texts=st.dictionaries(AWKWARD.map("q{}1".format), AWKWARD, min_size=1, max_size=8))
@example(texts={"q": "_x0041\x0b_x005F_x0041_", "r": " ", "s": 'a\nb,c"\0'})
def test_any_text_reads_back(
    tmp_path_factory: pytest.TempPathFactory, suffix: str, texts: dict[str, str]
) -> None:
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    examples = [Example(key, text, text) for key, text in texts.items()]
    write_predictions(path, examples, map(Prediction, texts.values()))
    assert predicted(path) == texts


def test_json_keeps_the_order_of_the_questions(tmp_path: Path) -> None:
    write_predictions(tmp_path / "out.json", EXAMPLES, PREDICTIONS)
    expected = json.dumps(TEXTS, indent=2, ensure_ascii=False) + "\n"
    assert (tmp_path / "out.json").read_text("utf-8") == expected


def test_the_submission_is_exact_and_sorted(tmp_path: Path) -> None:
    write_predictions(tmp_path / "out.csv", EXAMPLES[::2], PREDICTIONS[::2], submission=True)
    assert (tmp_path / "out.csv").read_bytes() == b"Id,Predicted\r\na,\r\nb,=1+1\r\nd,#N/A\r\n"


def test_json_lines_hold_offsets_and_runners_up(tmp_path: Path) -> None:
    best = Prediction("1+1", 1, 4, 0.5, runners_up=(Prediction("1", 1, 2, 0.25),))
    write_predictions(tmp_path / "out.jsonl", EXAMPLES[:1], [best])
    assert json.loads((tmp_path / "out.jsonl").read_text("utf-8")) == {
        "id": "b",
        "text": "1+1",
        "start": 1,
        "end": 4,
        "confidence": 0.5,
        "runners_up": [{"text": "1", "start": 1, "end": 2, "confidence": 0.25}],
        "question": "=Who?",
        "context": "=1+1",
    }


def test_a_workbook_holds_no_formula(tmp_path: Path) -> None:
    write_predictions(tmp_path / "out.xlsx", EXAMPLES, PREDICTIONS)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets[0]
    assert [cell.value for cell in sheet[1][:4]] == ["id", "question", "answer", "confidence"]
    assert [cell.value for cell in sheet[2][:4]] == ["b", "=Who?", "=1+1", 0.5]
    assert [cell.data_type for cell in sheet[2] if cell.value] == [*"sssnss"]


def test_a_failure_leaves_the_old_file(tmp_path: Path) -> None:
    def failing() -> Iterator[Prediction]:
        yield PREDICTIONS[0]
        raise KeyboardInterrupt

    (path := tmp_path / "out.jsonl").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_predictions(path, EXAMPLES, failing())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffID;predicted\n\n07;1.50\n",
        '[{"id": "07", "prediction_text": "1.50", "no_answer_probability": 0}]',
        '{"07": 1.50}',
    ],
)
def test_other_tools_predictions(tmp_path: Path, content: str) -> None:
    (tmp_path / "p").write_text(content, "utf-8")
    assert predicted(tmp_path / "p") == {"07": "1.50"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Id,Predicted\na,x\na,y", "line 3: id a has two different predictions"),
        ("Id,Predicted\na,x, y", "line 2: 3 cells"),
        ("a,x\nb,y", "needs the columns Id and Predicted"),
        ('{"a": ["x", "y"]}', "for a` is a list"),
        ("{}", "holds no predictions"),
    ],
)
def test_unclear_predictions_are_refused(tmp_path: Path, content: str, words: str) -> None:
    (tmp_path / "p").write_text(content, "utf-8")
    with pytest.raises(UserError, match=words):
        predicted(tmp_path / "p")
