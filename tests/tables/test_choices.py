"""Fields whose value is a choice, a yes or no, or a match of a pattern."""

import random

import numpy as np
import pytest

from metaqa import TableExtractor, UserError, extract, score_table
from metaqa.tables.fields import load_fields
from metaqa.tables.learning.classes import _hashes

FIELDS = {
    "kind": {"question": "What is it?", "type": "choice", "choices": ["Invoice", "Order", "Note"]},
    "pets": {"question": "Are pets allowed?", "type": "boolean"},
}
_SAYS = {
    "Invoice": "Please remit the balance",
    "Order": "Kindly deliver these goods",
    "Note": "Just so you know",
}


def made(numbers):
    """No document names its kind, and both answers on pets have the question's words."""
    texts, rows = {}, {}
    for number in numbers:
        kind, pets = [*_SAYS][number % 3], random.Random(number).random() < 0.5
        rule = f"Pets are {'' if pets else 'not '}allowed here."
        texts[f"{number}.txt"] = f"Dear secret{number}x. {_SAYS[kind]}. {rule} Regards."
        rows[f"{number}.txt"] = {"kind": kind.lower(), "pets": pets}
    return texts, rows


@pytest.fixture(scope="module")
def fitted(reader):
    return TableExtractor(FIELDS, model=reader).fit(*made(range(18)))


def test_choices_are_learned_with_the_sentence_behind_them(fitted):
    texts, gold = made(range(18, 40))
    table = fitted.predict(texts)
    assert (
        score_table(gold, table)["all"]["f1"] == 100 and fitted.scores["kind"]["trusted"] == "yes"
    )
    for row in table.rows:
        [kind], [pets] = row.cells["kind"].values, row.cells["pets"].values
        assert kind.sentence == f"{_SAYS[kind.value]}." and pets.sentence.startswith("Pets are")
    assert table.to_pandas(typed=True)["pets"].tolist() == [row["pets"] for row in gold.values()]


def test_they_are_unsure_with_nothing_to_go_on(fitted, reader):
    [row] = fitted.predict({"a": "Lorem ipsum dolor."}).rows
    assert [cell.status for cell in row.cells.values()] == ["unsure"] * 2
    assert not row.cells["kind"].values
    [row] = extract({"a": "Order 7. We order two. Pets are allowed."}, FIELDS, model=reader).rows
    assert [(c.status, c.shown) for c in row.cells.values()] == [
        ("unsure", "Order"),
        ("unsure", "yes"),
    ]
    only_no = {name: {"pets": "-"} for name in made(range(9))[0]}
    table = extract(made(range(12))[0], {"pets": FIELDS["pets"]}, only_no, model=reader)
    assert {row.cells["pets"].status for row in table.rows[9:]} == {"unsure"}


def test_a_saved_classifier_answers_alike_and_holds_no_rare_word(fitted, tmp_path):
    fitted.save(tmp_path)
    loaded, texts = TableExtractor.load(tmp_path), made(range(18, 24))[0]
    assert loaded.predict(texts).rows == fitted.predict(texts).rows
    for column in loaded.filler().columns:
        assert (
            np.isin(_hashes(["remit"]), column.classifier.terms).all()
            or column.field["name"] == "pets"
        )
        assert not np.isin(_hashes(f"secret{n}x" for n in range(18)), column.classifier.terms).any()
    more = loaded.fit(*made([50])).predict(texts)
    assert score_table(made(range(18, 24))[1], more)["all"]["f1"] == 100


def test_a_label_that_is_no_choice_is_named(reader, caplog):
    table = extract({"a": "Text."}, FIELDS, {"a": {"kind": "Ivnoice", "pets": "Y"}}, model=reader)
    assert "none of Invoice, Order, Note" in caplog.text and "'Ivnoice'" in caplog.text
    assert table.rows[0].cells["kind"].shown == "Ivnoice"


@pytest.mark.parametrize(
    ("pattern", "found"), [(r"PO-\d{5}", "PO-12345"), (r"(?<=ref )\d+", "77"), (r"QQ\d", None)]
)
def test_a_pattern_gives_the_values(reader, pattern, found):
    texts = {name: "See PO-999999 and PO-12345, ref 77." + name for name in "abc"}
    fields = {"order": {"question": "Which order?", "pattern": pattern}}
    table = extract(texts, fields, {name: {"order": found or "-"} for name in "ab"}, model=reader)
    assert table.to_pandas()["order"].tolist() == [found] * 3


def test_a_slow_pattern_is_stopped_and_named(reader):
    fields = {"slow": {"question": "What?", "pattern": "(a|aa)+(?=b)c"}}
    with pytest.raises(UserError, match=r"the pattern \(a\|aa\)\+\(\?=b\)c was stopped"):
        extract({"a": "a" * 80 + " c"}, fields, model=reader)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"pattern": "(a"}, "no regular expression"),
        ({"pattern": "a*"}, "empty text"),
        ({"pattern": "((a{900}){900}){900}"}, "over the limit"),
        ({"pattern": "a", "type": "date"}, "drop its type"),
        ({"type": "choice"}, "choices ="),
        ({"choices": ["a", "b"]}, "choices ="),
        ({"type": "choice", "choices": ["a", "a"]}, "must differ"),
        ({"type": "boolean", "several": True}, "one value"),
    ],
)
def test_a_mistake_in_a_field_is_named(keys, said):
    with pytest.raises(UserError, match=f"field 'x': .*{said}"):
        load_fields({"x": {"question": "What?", **keys}})
