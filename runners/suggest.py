"""`metaqa suggest`: the questions to label next, with a reader's answers to correct."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Literal

from pydantic.dataclasses import dataclass

from metaqa.data.picking import label_studio_task, least_sure, spread_over_passages
from metaqa.data.reading.loading import load_to_disk
from metaqa.data.writing.outputs import claim_outputs
from metaqa.data.writing.sheets import review_row, write_sheet
from metaqa.errors import UserError, printable
from metaqa.examples import Example, Prediction
from metaqa.files import write_json
from metaqa.settings import STRICT, Count, ReadSettings, Size
from runners.answering import Models, ReaderFlags, answer_all, load_reader, parse
from runners.cli import guarded

_log = logging.getLogger("runners.suggest")


@dataclass(frozen=True, config=STRICT)
class _Flags:
    """Pick the questions to label next, and fill in a reader's answers to correct."""

    model: Models = field(default_factory=list, kw_only=True)
    """A hub name, a model folder, a run folder or an export. Repeat the flag for an ensemble.
    Without it, the default reader answers."""
    input: Path
    """Questions with their passages, such as a sheet from `ask`. Labelled ones are not picked."""
    out: Path
    """.xlsx or .csv: a sheet. .json: Label Studio tasks, with the answers as predictions."""
    n: Size = 50
    """How many to pick."""
    pick: Literal["spread", "unsure"] = "spread"
    """spread: at random, over as many passages as there are. unsure: the least confident."""
    seed: Count = 0
    """Decides the random picks."""
    overwrite: bool = False
    """Replace --out even if it was edited, or metaqa did not write it."""
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()


def main(argv: Sequence[str]) -> None:
    flags = parse(_Flags, "suggest", argv)
    suffixes = (".xlsx", ".csv", ".json")
    inputs: list[Path | str] = [flags.input, *flags.model]
    with claim_outputs([flags.out], suffixes, inputs, flags.overwrite) as outputs:
        pairs = _picked(flags)
        with outputs.writing(flags.out) as staged:
            if flags.out.suffix.lower() == ".json":
                write_json(staged, [label_studio_task(*pair) for pair in pairs])
                how = "Import it into a Label Studio project with the question-answering template"
            else:
                write_sheet(staged, (review_row(*pair) for pair in pairs))
                how = "Put an x beside each right answer, and type over each wrong one"
    print(printable(f"Wrote {len(pairs):,} questions to {flags.out}. {how}."))


def _picked(flags: _Flags) -> list[tuple[Example, Prediction]]:
    with load_to_disk(flags.input, flags.read) as files:
        everything = [example for file in files for example in file.examples]
    pool = [example for example in everything if not example.labelled and example.context.strip()]
    if not pool:
        raise UserError(f"{flags.input}: each question has a label or no passage; pass others")
    if len(pool) < len(everything):
        _log.info("%s", f"{len(everything) - len(pool):,} have a label or no passage: not picked.")
    if len(pool) < flags.n:
        _log.warning("There are only %d questions to pick, not %d.", len(pool), flags.n)

    reader = load_reader(flags.model, flags.reader)
    if flags.pick == "spread":
        picked = [pool[index] for index in spread_over_passages(pool, flags.n, flags.seed)]
        return list(zip(picked, answer_all(reader, picked), strict=True))
    answers = answer_all(reader, pool)
    return [(pool[index], answers[index]) for index in least_sure(answers, flags.n)]


if __name__ == "__main__":
    sys.exit(guarded(main))
