"""`metaqa extract`: fill a table from documents, and learn its columns from filled rows."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic.dataclasses import dataclass

from metaqa.data.writing.outputs import claim_outputs
from metaqa.errors import UserError, printable, some
from metaqa.modeling.memory import out_of_memory_names
from metaqa.settings import DEFAULT_READER, STRICT, Precision, Size
from metaqa.settings.tables import MOST_CHUNKS
from runners.answering import parse
from runners.cli import guarded
from runners.tables import print_table_scores

_OF_ONE_TABLE = ("documents", "labels", "out", "save", "overwrite")


@dataclass(frozen=True, config=STRICT, kw_only=True)
class ExtractorFlags:
    """Those of a `TableExtractor` that `review` has too."""

    model: str = DEFAULT_READER
    """A hub name, a model folder, a run folder or an export."""
    reranker: str = "auto"
    """auto, off, multitask for the baseline, or a run of `meta --algorithm reranker`."""
    stretches: Size = MOST_CHUNKS
    """The most chunks of a document to read for a field. Shorter documents are read whole."""
    reading: Literal["auto", "full"] = "auto"
    """auto: each column reads as little as its cross-validation allows. full: each field's own
    question is asked of all the text, with every layer."""
    keep: bool = True
    """Keep what has been read in the cache folder, so that the next run is quick."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    precision: Precision = "auto"
    """auto: the fastest that the hardware has."""
    encoding: str = "utf-8"
    """That of text files and sheets which are not in UTF-8."""
    trust_code: bool = False
    """Import the code that a saved model names. It can do anything."""


@dataclass(frozen=True, config=STRICT, kw_only=True)
class _Flags(ExtractorFlags):
    """Fill a table with a row for each document, and learn its columns from any filled rows."""

    documents: Path
    """A file, or a folder with its subfolders."""
    out: Path
    """.xlsx: a workbook to correct. .csv: its first sheet. .jsonl: with each value's place.
    .parquet: with numbers and dates as such."""
    fields: Path | None = None
    """A TOML file, or a file of questions. None: those that the model was saved with."""
    labels: Path | None = None
    """A sheet with a `document` column and some filled rows: ours, corrected, or your own."""
    save: Path | None = None
    """A folder in which to keep the reader, the fields and their heads, for the next pile."""
    overwrite: bool = False
    """Replace --out even if it was edited, and a reader that was saved in --save."""
    jobs: Size = 1
    """The number of processes that fill the rows."""
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers fill them instead."""


def main(argv: Sequence[str]) -> None:
    flags = parse(_Flags, "extract", argv)
    from metaqa.store import Store  # only now, so that --help is quick
    from metaqa.tables.cells import Tally
    from metaqa.tables.corpus import open_corpus
    from metaqa.tables.extractor import TableExtractor, check_save
    from metaqa.tables.sheets.writing import SUFFIXES, refuse_too_large, write_table

    inputs = [flags.documents, flags.fields, flags.labels, flags.model]
    if flags.save and flags.out.resolve().is_relative_to(flags.save.resolve()):
        raise UserError(
            f"{flags.out}: lies in --save, which is made to be shared; put it elsewhere"
        )
    with claim_outputs([flags.out], SUFFIXES, inputs, flags.overwrite) as outputs:
        if flags.save:
            check_save(flags.save, flags.overwrite, flags.model, inputs[:3])
        options = {key: value for key, value in vars(flags).items() if key not in _OF_ONE_TABLE}
        extractor, tally = TableExtractor(**options), Tally()
        documents = len(open_corpus(flags.documents, flags.encoding, Store()).names)
        refuse_too_large(flags.out, documents, len(fields := extractor.fields))
        with out_of_memory_names("--stretches"), outputs.writing(flags.out) as staged:
            rows = extractor.stream(flags.documents, flags.labels, fit=True)
            write_table(staged, fields, tally.count(rows), extractor.scores, rows.own_columns)
            if flags.save:
                extractor.save(flags.save, overwrite=flags.overwrite)
    if scores := extractor.scores:
        print_table_scores("Each row was scored by a head that had not learned from it:", scores)
        if others := [field.name for field in fields if field.name not in scores]:
            print(f"Not scored, as that takes two filled rows: {some(others, 20)}.")
    cells = ", ".join(f"{tally.statuses[s]:,} {s}" for s in ("found", "absent", "unsure", "yours"))
    print(printable(f"Wrote {tally.rows:,} rows to {flags.out}. Its cells: {cells}."))
    if tally.check_next:
        print(f"Check these next: {some(tally.check_next, 3)}.")
    if not scores:
        print("No column has been scored. Correct a few rows, and pass the table as --labels.")
    if flags.save:
        print(printable(f"Saved the reader, the fields and their heads in {flags.save}."))


if __name__ == "__main__":
    sys.exit(guarded(main))
