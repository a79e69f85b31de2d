"""`TableExtractor`, which learns once and fills many tables."""

import pytest

import metaqa
from metaqa import TableExtractor
from metaqa.heads import features, prior
from metaqa.storage.heads import read_heads
from tests import fields
from tests.tables import pile
from tests.tables.pile import FIELDS

TEXTS, LABELS = pile.texts(range(16)), pile.rows(range(16))
NEW, GOLD = pile.texts(range(20, 32)), pile.rows(range(20, 32))


@pytest.fixture(scope="module")
def fitted(reader):
    return TableExtractor(FIELDS, model=reader).fit(TEXTS, LABELS)


def test_it_fills_other_documents_as_extract_does_and_again_once_it_is_saved(
    fitted, reader, tmp_path
):
    table = fitted.predict(NEW)
    whole = metaqa.extract(TEXTS | NEW, FIELDS, LABELS, model=reader)
    assert table.rows == whole.rows[16:] and table.scores == fitted.scores == whole.scores
    assert metaqa.score_table(GOLD, table)["all"]["f1"] > 85
    fitted.save(tmp_path)
    assert TableExtractor.load(tmp_path, precision="fp32").predict(NEW).rows == table.rows


def test_predicting_keeps_the_cells_that_it_is_given_and_learns_nothing(fitted):
    first, *others = fitted.predict(NEW, {"d20.txt": {"colour": "people"}}).rows
    assert (first.cells["colour"].status, first.cells["colour"].shown) == ("yours", "people")
    assert others == fitted.predict(NEW).rows[1:]


def test_a_second_fit_starts_afresh_and_no_fit_is_zero_shot(fitted, reader):
    extractor = TableExtractor(FIELDS, model=reader)
    assert extractor.predict(NEW).rows == metaqa.extract(NEW, FIELDS, model=reader).rows
    extractor.fit(TEXTS, {"d00.txt": {"colour": "-"}}).fit(TEXTS, LABELS)
    assert extractor.predict(NEW).rows == fitted.predict(NEW).rows


def test_fitting_names_a_row_that_has_no_document(reader, caplog):
    TableExtractor(FIELDS, model=reader).fit(TEXTS, [*LABELS[:2], GOLD[0]])
    assert "The row of d20.txt teaches nothing" in caplog.text


def test_a_new_feature_needs_no_new_format(fitted, reader, tmp_path, monkeypatch):
    fitted.save(old := tmp_path / "old")
    before = fitted.predict(NEW).rows
    monkeypatch.setitem(features.FEATURES, "is_early", lambda spans: spans.first < 9)
    monkeypatch.setitem(prior.FOR_DOCUMENTS, "is_early", (0.0, 1.0))
    assert TableExtractor.load(old, precision="fp32").predict(NEW).rows == before
    TableExtractor(FIELDS, model=reader, reading="full").fit(TEXTS, LABELS).save(
        new := tmp_path / "new"
    )
    head = read_heads(new / "heads.safetensors", None).columns[0].head
    assert (head.features[-1], head.layers) == ("is_early", (1, 2)) and head.weights[-1]
    monkeypatch.delitem(features.FEATURES, "is_early")
    with pytest.raises(metaqa.UserError, match="has the newer feature 'is_early'"):
        TableExtractor.load(new)


def test_a_meta_learned_prior_reaches_a_table(tiny_model, reader):
    settings = {"algorithm": "head", "episodes": 120, "outer_lr": 0.05, "restyle": ()}
    trained = metaqa.meta_train(fields.tasks(32), model=tiny_model, precision="fp32", **settings)
    asked = fields.field(count=72)[32:]
    texts = {example.id: example.context for example in asked}
    gold = [{"document": e.id, "colour": e.golds[0] if e.answers else "-"} for e in asked]

    def f1(model, row):
        table = metaqa.extract(texts, {"colour": "which colour?"}, [row], model=model)
        return metaqa.score_table(gold, table)["all"]["f1"]

    learned, plain = (sum(f1(model, row) for row in gold[:3]) / 3 for model in (trained, reader))
    assert learned > plain + 3
