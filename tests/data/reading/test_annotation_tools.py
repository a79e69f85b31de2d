"""The exports of Prodigy, doccano and Argilla."""

from pathlib import Path

import pytest

from metaqa.data.reading.loading import load
from metaqa.errors import UserError
from metaqa.examples import Answer
from tests.data.reading.test_formats import NOON, PASSAGE, loaded
from tests.data.writing.test_sheets import as_csv

EXPORTS = Path(__file__).parents[2] / "faults/exports"
TASK = {"text": PASSAGE, "question": "When?"}
SPAN, TEA = {"start": 21, "end": 25, "label": "ANSWER"}, {"start": 4, "end": 7, "label": "ANSWER"}
OFFSETS = {"id": 3, "label": 1, "start_offset": 21, "end_offset": 25}
PRODIGY = TASK | {"_task_hash": 1, "spans": [SPAN], "answer": "accept"}
NESTED = {"fields": TASK, "status": "completed", "suggestions": {"answer": {"value": [TEA]}}}
FLAT = TASK | {"span.responses": [[TEA], [SPAN]], "span.responses.status": ["draft", "submitted"]}
FIRST = TASK | {"external_id": None, "answer-suggestion": "tea"}
MARKED = {
    "prodigy": PRODIGY,
    "prodigy, meta": {"text": PASSAGE, "meta": TASK, "spans": [SPAN], "answer": "accept"},
    "prodigy, typed": PRODIGY | {"spans": [], "user_input": "noon"},
    "prodigy, evidence": PRODIGY | {"spans": [TEA | {"label": "EVIDENCE"}, SPAN]},
    "doccano": TASK | {"label": [[21, 25, "TIME"]]},
    "doccano, relations": TASK | {"entities": [OFFSETS], "relations": []},
    "doccano, imported answer": TASK | {"answer": "tea", "label": [[21, 25, "A"]], "Comments": []},
    "doccano 1.0": {"text": PASSAGE, "meta": {"question": "When?"}, "annotations": [OFFSETS]},
    "doccano 1.4": {"data": PASSAGE, "question": "When?", "label": [[21, 25, "A"]]},
    "argilla": FLAT | {"span.suggestion": [TEA], "rating.responses": [5]},
    "argilla, typed": TASK | {"answer.responses": ["noon"]},
    "argilla, nested": NESTED | {"responses": {"answer": [{"value": [SPAN], "user_id": "u"}]}},
    "argilla 1": FIRST | {"answer": [{"value": "noon", "status": "submitted"}]},
    "argilla 1, lists": FIRST | {"answer": {"value": ["noon"], "status": ["submitted"]}},
}
UNMARKED = {
    "prodigy, rejected": PRODIGY | {"answer": "reject"},
    "prodigy, skipped": PRODIGY | {"answer": "ignore"},
    "prodigy, unseen": TASK | {"_task_hash": 1, "spans": [SPAN]},
    "prodigy, nothing marked": PRODIGY | {"spans": []},
    "doccano": TASK | {"label": [], "Comments": []},
    "argilla, discarded": FLAT | {"span.responses.status": ["draft", "discarded"]},
    "argilla, unseen": TASK | {"answer.responses": None, "answer.suggestion": [SPAN]},
    "argilla, suggested": NESTED | {"responses": {}},
    "argilla, pending": NESTED | {"status": "pending", "responses": {"answer": [{"value": "tea"}]}},
    "named entities": TASK | {"entities": [[21, 25, "TIME"]]},
}


@pytest.mark.parametrize("tool", "pda")
def test_the_labels_are_exactly_what_people_marked(tool, caplog):
    expected = {"When does flour come?": ["Tuesdays"]}
    expected |= {"Who signs for it?": ["the porter"]} if tool == "p" else {}
    assert {e.question: e.golds for e in load(EXPORTS / f"export-{tool}.jsonl")} == expected
    assert ("1 had an annotation that was rejected" in caplog.text) == (tool == "p")


@pytest.mark.parametrize("shape", MARKED)
def test_each_shape_gives_its_span(tmp_path, shape):
    [example] = loaded(tmp_path, MARKED[shape], strict=True)
    assert (example.question, example.answers, example.other_answers) == ("When?", NOON, ())


@pytest.mark.parametrize("shape", ["prodigy", "doccano", "argilla"])
def test_an_export_that_was_saved_as_csv(tmp_path, shape):
    sheet = as_csv([[*MARKED[shape]], [*MARKED[shape].values()]])
    assert loaded(tmp_path, sheet, strict=True)[0].answers == NOON


@pytest.mark.parametrize("shape", UNMARKED)
def test_what_nobody_accepted_is_no_label(tmp_path, shape, caplog):
    assert [e.id for e in loaded(tmp_path, [PRODIGY, UNMARKED[shape]])] == ["flat-1"]
    assert "(left out): flat-2" in caplog.text


@pytest.mark.parametrize("start", [12, 9], ids=["its editor's", "imported"])
def test_doccano_offsets_after_emoji(tmp_path, start):
    row = {
        "text": "🎉🎉🎉 Come today at noon.",
        "question": "?",
        "label": [[start, start + 5, "A"]],
    }
    assert loaded(tmp_path, row, strict=True)[0].answers == (Answer("today", 9),)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"text": PASSAGE, "spans": [SPAN], "answer": "accept"}, "Prodigy export, no `question`"),
        (TASK | {"label": [[21, 90, "A"]]}, "doccano export, the span from 21 to 90"),
        (TASK | {"label": [[4, 7, "FOOD"], [21, 25, "TIME"]]}, "labels food, time"),
        (FLAT | {"why.responses": [[TEA]]}, "Argilla export, .* which of span, why"),
    ],
)
def test_what_is_unclear_is_refused_with_the_tools_name(tmp_path, row, words):
    with pytest.raises(UserError, match=words):
        loaded(tmp_path, row)


def test_the_argilla_question_can_be_named(tmp_path):
    row = FLAT | {"why.responses": [[TEA]]}
    assert loaded(tmp_path, row, columns=("answer=span",))[0].answers == NOON


def test_an_ordinary_answer_may_be_the_word_accept(tmp_path):
    row = {"context": "We accept it.", "question": "Do what?", "answer": "accept", "label": 1}
    assert loaded(tmp_path, row)[0].golds == ["accept"]


@pytest.mark.parametrize("values", [([SPAN], [TEA]), ("noon", "tea"), ([SPAN], [])])
def test_argilla_responses_that_disagree_need_their_status(tmp_path, values):
    row = NESTED | {"responses": {"answer": [{"value": value} for value in values]}}
    with pytest.raises(UserError, match=r"Argilla export, .*disagree.*flatten=True"):
        loaded(tmp_path, row)


def test_argilla_responses_count_if_they_agree_or_were_all_submitted(tmp_path):
    values = [{"value": [SPAN]}, {"value": [SPAN, TEA | {"label": "EVIDENCE"}]}]
    assert {*loaded(tmp_path, NESTED | {"responses": {"answer": values}})[0].answers} == {*NOON}
    row = FLAT | {"span.responses.status": ["submitted"] * 2}
    assert loaded(tmp_path, row)[0].golds == ["tea", "noon"]
