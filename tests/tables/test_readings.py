"""Reading no more than the labels show to be needed."""

import random
from dataclasses import replace

import numpy as np
import pytest

from metaqa import Example, Reader, TableExtractor, score_table
from metaqa.data.windows import Windows
from metaqa.documents.locating import ChunkIndex, Locator
from metaqa.inference.backends.pytorch import TorchBackend
from metaqa.tables.learning.readings import _as_good
from tests.tables import pile

FIELDS = {name: pile.FIELDS[name] for name in ("colour", "due")}


def long(number, place=None):
    """One paragraph of thirty has the values, beside a word that tells of them."""
    draw = random.Random(number)
    parts = [
        " ".join(draw.choices(["she", "said", "we", "would", "not"], k=120)) for _ in range(30)
    ]
    parts[draw.randrange(30) if place is None else place] += f" payment {pile.document(number)[0]}"
    return "\n\n".join(parts)


@pytest.fixture
def tokens_read(monkeypatch):
    counts, read = [], TorchBackend.read

    def counting(self, windows, layers, logits=True):
        counts.append(windows.rows["length"].sum() * (self.depth if logits else max(layers)))
        return read(self, windows, layers, logits)

    monkeypatch.setattr(TorchBackend, "read", counting)
    return counts


def test_the_default_reads_far_less_and_is_as_right(reader, tokens_read, tmp_path):
    texts, work = {f"d{n:02}.txt": long(n) for n in range(24)}, {}
    labelled, new = dict([*texts.items()][:16]), dict([*texts.items()][16:])
    gold = [{key: row[key] for key in ("document", *FIELDS)} for row in pile.rows(range(24))]
    f1 = {}
    for reading in ("full", "auto"):
        extractor = TableExtractor(FIELDS, model=reader, reading=reading, keep=False)
        extractor.fit(labelled, gold[:16])
        tokens_read.clear()
        table = extractor.predict(new)
        work[reading] = sum(tokens_read)
        f1[reading] = score_table(gold[16:], table)["all"]["f1"]
    assert work["auto"] < work["full"] / 10 and f1["auto"] >= max(f1["full"], 75)
    assert "read once, with no question, up to layer 1" in extractor.readings["due"]
    extractor.save(tmp_path)
    loaded = TableExtractor.load(tmp_path, precision="fp32")
    assert loaded.predict(new).rows == table.rows
    assert loaded.fit(new, gold[16:18]).readings == extractor.readings


def test_a_cell_in_doubt_gets_a_second_look(reader):
    rows = [{"document": f"{n}", "due": pile.document(n)[1]["due"]} for n in range(12)]
    extractor = TableExtractor({"due": FIELDS["due"]}, model=reader)
    extractor.fit({f"{n}": long(n, 0) for n in range(12)}, rows)
    lures = ("she said " * 50 + "3 June 1999 ") * 20
    table = extractor.predict({"a": long(20, 0), "b": lures})
    first, later = (row.cells["due"] for row in table.rows)
    assert first.status == "found" != later.status
    assert 2 * sum(b - a for a, b in first.read) < sum(b - a for a, b in later.read)


def test_a_rare_typed_field_reads_only_the_chunks_that_its_type_allows(reader):
    empty = "\n\n".join(["she said we would not " * 25] * 30)
    rows = [{"document": f"{n}", "due": "-" if n > 1 else f"5/{13 + n}/14"} for n in range(10)]
    texts = {f"{n}": f"{n} {empty}" if n > 1 else long(n) for n in range(10)}
    extractor = TableExtractor({"due": FIELDS["due"]}, model=reader).fit(texts, rows)
    [row] = extractor.predict({"new": (text := f"{empty} 2 May 2014 {empty}")}).rows
    read = [text[a:b] for a, b in row.cells["due"].read]
    assert len(read) == 1 and "2 May 2014" in read[0] and len(read[0]) < 1300


@pytest.mark.parametrize("most", [1, 6, 24])
@pytest.mark.parametrize("places", [None, [], [(0, 3)]])
def test_a_document_of_one_chunk_is_read_whole(most, places):
    assert Locator().chunks(ChunkIndex.of("One line."), "who?", most, places) == [(0, 9)]


def test_a_column_that_loses_by_sharing_keeps_its_own_question(reader):
    [column] = TableExtractor({"a": "a?"}, model=reader).filler().columns

    def scoring(*right):
        scores = ({"right": n, "cells": 16, "confidence": n / 16} for n in right)
        return {number: replace(column, held_out=own) for number, own in enumerate(scores)}

    assert {*_as_good(scoring(12, 11, 13), scoring(12, 12, 12))} == {0, 1, 2}
    assert {*_as_good(scoring(12, 9, 11), scoring(12, 12, 12))} == {0, 2}
    assert {*_as_good(scoring(16, 6, 16), scoring(12, 12, 12))} == {0, 2}


@pytest.mark.parametrize("way", ["fp32", "bf16", "export"])
def test_stopping_early_and_sharing_batches_change_no_state(reader, tiny_model, tmp_path, way):
    if way == "export":
        reader.export(tmp_path)
    other = Reader.load(tmp_path) if way == "export" else Reader.load(tiny_model, precision=way)
    [ours], [plain] = other.pipeline.finders, reader.pipeline.finders
    backend = ours.backend if way == "export" else ours.backend.frozen()
    each = [plain.windows([Example("", pile.document(n)[0], "who?" * n)]) for n in range(3)]
    for windows, (states, logits) in zip(
        each, backend.read(Windows.join(each), [1], False), strict=True
    ):
        [(expected, _)] = plain.backend.read(windows, [1])
        np.testing.assert_allclose(states, expected, atol=0.1 if way == "bf16" else 1e-4)
        assert not logits.any()
