"""`metaqa.extract`: from documents, fields and some filled rows to a table."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from metaqa.documents.locating import Locator
from metaqa.documents.store import open_store
from metaqa.errors import UserError, option, some
from metaqa.files import refuse_inputs_as_outputs
from metaqa.heads.head import Column
from metaqa.inference.reader import Reader
from metaqa.progress import tracked
from metaqa.settings import DEFAULT_READER, Precision
from metaqa.settings.tables import MOST_CHUNKS, TUNE_FROM
from metaqa.storage.exported import Exported
from metaqa.storage.model_files import is_export
from metaqa.storage.saving import check_destination
from metaqa.tables.cells import Cell, Row, Value
from metaqa.tables.columns import fill, labelled_row, learn
from metaqa.tables.fields import Field, FieldsLike, load_fields
from metaqa.tables.labels import Label, match_documents, read_labels, warn_of_unusable
from metaqa.tables.pile import DocumentsLike, Pile, open_pile, read_some
from metaqa.tables.saved import save_columns, saved_columns, saved_fields, starting_column
from metaqa.tables.sheet import SheetRow, read_sheet
from metaqa.tables.source import Source
from metaqa.tables.table import Table
from metaqa.tables.tuning import with_tuning
from metaqa.tables.values.dates import EITHER

_log = logging.getLogger(__name__)
_Labels = Mapping[Field, Mapping[str, Label]]  # by field, then by document


def extract(
    documents: DocumentsLike,
    fields: FieldsLike | None = None,
    labels: Any = None,
    *,
    model: Reader | str | Path = DEFAULT_READER,
    save: str | Path | None = None,
    overwrite: bool = False,
    stretches: int = MOST_CHUNKS,
    tune_from: int | None = TUNE_FROM,
    keep: bool = True,
    device: str = "auto",
    precision: Precision = "auto",
    encoding: str = "utf-8",
    trust_code: bool = False,
) -> Table:
    """Fill a table with a row for each document, and learn its columns from any filled rows.

    Args:
        documents: A file or a folder, `Documents`, or a dict from names to texts.
        fields: A TOML file, a dict of its shape, or a list or file of questions. None: those that
            the model was saved with.
        labels: Filled rows: a sheet, a DataFrame, or dicts, with a `document` column.
        model: A Reader, a hub name, a model folder, a run folder or an export.
        save: A folder in which to keep the reader, the fields and their heads.
        overwrite: Replace a reader that was saved there before.
        stretches: The most chunks of a document to read for a field. Shorter ones are read whole.
        tune_from: Try gradient tuning too, once this many rows are filled. None: never.
        keep: Keep what has been read in the cache folder, so that the next run is quick.
        device: auto, cpu, cuda or cuda:N.
        precision: fp32, bf16, fp16, or auto for the fastest that the hardware has.
        encoding: That of text files and sheets which are not in UTF-8.
        trust_code: Import a field type that a saved model names. It can do anything.
    """
    if not (isinstance(stretches, int) and stretches > 0):
        raise UserError(f"{option('stretches', stretches)}: pass a whole number above 0")
    has_no_torch = _is_export(model)
    if save is not None:
        check_destination(save, overwrite, has_no_torch)
        inputs = [x for x in (documents, fields, labels) if isinstance(x, str | os.PathLike)]
        refuse_inputs_as_outputs([Path(save)], [Path(name) for name in inputs])
    with open_store(keep) as store:
        source = Source(model, store, {"device": device, "precision": precision}, stretches)
        pile, saved = open_pile(documents, encoding, store), saved_columns(source)
        asked = saved_fields(saved, trust_code) if fields is None else load_fields(fields, encoding)
        filled = (
            {}
            if labels is None
            else match_documents(read_sheet(labels, asked, encoding), pile.names)
        )
        known, starts = _labels(source, pile, asked, filled, saved)
        own = {field: [x for x in known[field].values() if x.document] for field in asked}
        if labels is not None and not any(own.values()):
            _log.warning("No row is filled in or marked for a document that was read.")
        columns = [learn(source, f, own[f], start) for f, start in zip(asked, starts, strict=True)]
        is_weak = any(column.held_out and column.held_out["trusted"] != "yes" for column in columns)
        may_tune = is_weak and not has_no_torch and not any(start.rows for start in starts)
        if may_tune and tune_from and max(map(len, own.values())) >= tune_from:
            source, columns = with_tuning(source, own, columns, str(pile.path.resolve()))
            columns = [
                replace(c, day_first=s.day_first) for c, s in zip(columns, starts, strict=True)
            ]
        rows = list(_rows(source, pile, known, columns, filled))
        if save is not None:
            save_columns(source.reader, columns, Path(save), overwrite)
    _ask_about_dates(rows, asked)
    return Table(asked, rows, {c.field["name"]: c.held_out for c in columns if c.held_out})


def _is_export(model: Reader | str | Path) -> bool:
    if isinstance(model, Reader):
        return isinstance(model.models[0], Exported)
    if not isinstance(model, str | os.PathLike):
        raise UserError(f"cannot load {model!r:.60}; pass one Reader, hub name or folder")
    return is_export(model)


def _labels(
    source: Source,
    pile: Pile,
    fields: Sequence[Field],
    filled: Mapping[str, SheetRow],
    saved: Sequence[Column],
) -> tuple[_Labels, list[Column]]:
    """Each field's labels, found in their documents, and the column that it starts from."""
    documents = read_some(pile, {name: row for name, row in filled.items() if row.labels})
    known, starts = {}, []
    for field in fields:
        known[field], day_first = read_labels(filled, field, documents, source.places)
        warn_of_unusable(field, known[field])
        start = starting_column(field, saved, sum(bool(x.document) for x in known[field].values()))
        starts.append(start if day_first is None else replace(start, day_first=day_first))
    return known, starts


def _rows(
    source: Source,
    pile: Pile,
    labels: _Labels,
    columns: Sequence[Column],
    filled: Mapping[str, SheetRow],
) -> Iterator[Row]:
    """Those of the documents that were read come first. Nothing that a person typed is lost."""
    pairs, unread = list(zip(labels, columns, strict=True)), dict(filled)

    def row(name: str, cells: dict[str, Cell], why: str = "") -> Row:
        own = unread.pop(name, None) or SheetRow("", name)
        theirs = {
            f.name: _typed(source, f, c, labels[f][name]) for f, c in pairs if name in labels[f]
        }
        return Row(
            name,
            {f.name: (cells | theirs)[f.name] for f in labels if f.name in cells | theirs},
            why,
            own.checked,
            own.own_columns,
        )

    for name in tracked(pile.names, len(pile.names), "document"):
        if document := pile.read(name):
            left = [(field, column) for field, column in pairs if name not in labels[field]]
            yield row(name, {f.name: fill(source, f, column, document) for f, column in left})
    yield from (row(name, {}, why) for name, why in pile.finish().items())
    if gone := [
        name for name, own in unread.items() if own.labels or any(own.own_columns.values())
    ]:
        _log.warning(
            "%d filled rows name no document, and teach nothing: %s", len(gone), some(gone)
        )
    yield from (row(name, {}, "there is no such document") for name in gone)


def _typed(source: Source, field: Field, column: Column, label: Label) -> Cell:
    """A person's cell. Each value is shown at the occurrence that the head likes best."""
    values, document = [Value(value) for value in (*label.values, *label.rejected)], label.document
    if document and label.all_places:
        found = labelled_row(source, field, column, Locator(column.locator), label)
        scores = found.candidates.scores(column) if found else None
        for number, places in enumerate(label.places):
            if found and scores is not None and (own := np.flatnonzero(found.value == number)).size:
                places = (tuple(found.candidates.places[own[scores[own].argmax()]].tolist()),)
            if places:
                values[number] = Value.at(document, places[0], label.values[number], 1.0)
    return Cell("yours", tuple(values), typed=label.row.cells[field.name])


def _ask_about_dates(rows: Sequence[Row], fields: Sequence[Field]) -> None:
    for name in (field.name for field in fields if field.type == "date"):
        if open_ones := [
            r.document for r in rows if name in r.cells and EITHER in r.cells[name].shown
        ]:
            _log.warning(
                "%s: does the day or the month come first? %d cells give both readings. Correct "
                "one, or give the field `day_first = true` or `day_first = false`: %s",
                *(name, len(open_ones), some(open_ones)),
            )
