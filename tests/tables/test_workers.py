"""Filling a table in other processes, row by row, and again after a stop."""

import json
import os
import signal
import threading
from pathlib import Path

import pyarrow.parquet
import pytest
from distributed import LocalCluster

from metaqa import TableExtractor, UserError
from metaqa.documents import isolation
from metaqa.documents.parsing import parse
from metaqa.tables import filling
from metaqa.workers import local_workers
from tests.tables import pile


@pytest.fixture(scope="module")
def saved(tiny_model, tmp_path_factory):
    """An export with columns, so that workers start quickly, and a folder of new documents."""
    from metaqa import Reader

    home = tmp_path_factory.mktemp("workers")
    extractor = TableExtractor(pile.FIELDS, model=tiny_model, precision="fp32")
    extractor.fit(pile.texts(range(12)), pile.rows(range(12))).save(home / "model")
    Reader.load(home / "model").export(home / "export")
    folder = pile.write(home / "new", range(12, 99))
    (folder / "damaged.pdf").write_bytes(b"%PDF-1.4")
    rows = TableExtractor.load(home / "export", keep=False).predict(folder, pile.rows([20])).rows
    return home / "export", folder, rows


def test_several_processes_give_the_table_of_one(saved):
    model, folder, rows = saved
    assert (
        TableExtractor.load(model, jobs=2, keep=False).predict(folder, pile.rows([20])).rows == rows
    )
    assert rows[-1].not_read and rows[8].cells["colour"].status == "yours"


def test_a_dask_worker_that_is_killed_loses_no_document(saved):
    model, folder, rows = saved
    quiet = {"dashboard_address": None, "host": "127.0.0.1", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **quiet) as cluster:
        extractor = TableExtractor.load(model, scheduler=cluster.scheduler_address, keep=False)
        stream, victim = iter(extractor.stream(folder, pile.rows([20]))), cluster.workers[0].pid
        first = next(stream)
        os.kill(victim, signal.SIGKILL)
        assert [first, *stream] == rows


def squares(numbers):
    if 5 in numbers:
        os._exit(1)
    return [number**2 for number in numbers]


def test_only_the_item_that_kills_its_worker_is_given_up():
    with local_workers(2) as workers:
        found = [*workers.in_order(squares, [[1, 2], [4, 5], [6], [7]], lambda _: None)]
    assert found == [[1, 4], [16, None], [36], [49]]


def test_a_reader_in_memory_cannot_go_to_workers(reader):
    with pytest.raises(UserError, match="save it"):
        TableExtractor(pile.FIELDS, model=reader, jobs=2)


def misbehave(data, *arguments):
    if b"crash" in data:
        os.kill(os.getpid(), signal.SIGKILL)
    if b"hang" in data:
        threading.Event().wait()
    return parse(data, *arguments)


def test_a_file_that_crashes_or_hangs_its_parser_is_named(reader, tmp_path, monkeypatch):
    for name in ("a", "crash", "d", "hang", "z"):
        (tmp_path / f"{name}.html").write_text(f"<p>{name} red people")
    monkeypatch.setattr(isolation, "parse", misbehave)
    monkeypatch.setattr(isolation, "_SECONDS", 4)
    monkeypatch.setattr(isolation.parse_apart, "_child", None)  # one that can import this module
    rows = TableExtractor(pile.FIELDS, model=reader).predict(tmp_path).rows
    assert {row.document: row.not_read for row in rows} == {
        **dict.fromkeys(["a.html", "d.html", "z.html"], ""),
        "crash.html": "it crashed its parser",
        "hang.html": "its parser was stopped after 4 seconds",
    }


def test_a_second_run_fills_only_the_rows_that_the_first_did_not(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("METAQA_CACHE", str(tmp_path / "cache"))
    folder, asked, cells_of = pile.write(tmp_path / "new", range(12, 44)), [], filling.cells_of
    monkeypatch.setattr(filling, "cells_of", lambda own: asked.extend(own) or cells_of(own))
    stream = TableExtractor.load(saved[0]).stream(folder).rows
    next(stream), stream.close()
    assert {document.name for *_, document in asked} == {*pile.texts(range(12, 20))}
    asked.clear()
    (folder / "d12.txt").write_text(pile.document(98)[0])
    rows = TableExtractor.load(saved[0]).predict(folder).rows
    assert {document.name for *_, document in asked} == {"d12.txt", *pile.texts(range(20, 44))}
    assert rows == TableExtractor.load(saved[0], keep=False).predict(folder).rows


def test_parquet_has_the_rows_of_json_lines(metaqa, saved):
    for out in ("t.jsonl", "t.parquet"):
        metaqa("extract", "--model", saved[0], "--documents", saved[1], "--out", out)
    lines = [*map(json.loads, Path("t.jsonl").read_text().splitlines())]
    rows = pyarrow.parquet.read_table("t.parquet").to_pylist()
    assert [row["document"] for row in rows] == [line["document"] for line in lines]
    for row, line in zip(rows[:-1], lines, strict=False):
        assert row["owner"] == [value["value"] for value in line["fields"]["owner"]]
        assert str(row["due"]) == line["fields"]["due"][0]["value"]
    again = ["extract", "--model", saved[0], "--documents", saved[1], "--out", "u.csv"]
    assert "cannot be told from yours" in metaqa(*again, "--labels", "t.parquet", status=2).err


def test_a_table_too_large_for_a_workbook_is_refused_before_the_work(metaqa, saved, monkeypatch):
    monkeypatch.setattr("metaqa.tables.sheets.writing.MAX_ROWS", 100)
    monkeypatch.setattr(filling, "cells_of", None)
    run = ["extract", "--model", saved[0], "--documents", saved[1], "--out", "t.xlsx", "--no-keep"]
    assert "write .parquet or .jsonl" in metaqa(*run, status=2).err
