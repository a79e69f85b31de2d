"""`metaqa predict`: answer the questions in a file."""

import sys
from collections.abc import Sequence
from pathlib import Path

from pydantic.dataclasses import dataclass

from metaqa.data.loading import load
from metaqa.data.predictions import check_output_path, write_predictions
from metaqa.errors import UserError
from metaqa.settings import STRICT, Count, ReadSettings
from runners.answering import Models, ReaderFlags, answer, parse
from runners.cli import guarded


@dataclass(frozen=True, config=STRICT)
class Flags:
    """Answer the questions in a file."""

    model: Models
    """A hub name, a model folder or a run folder. Repeat the flag for an ensemble."""
    input: Path
    """A file, or a folder of files. Answers are not needed."""
    out: Path
    """.json: id to text. .csv: Id,Predicted. .jsonl: with offsets, confidence and runners-up.
    .xlsx: a sheet for people to read."""
    runners_up: Count = 3
    """Other answers to list in a .jsonl file."""
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()


def main(argv: Sequence[str]) -> None:
    flags = parse(Flags, "predict", argv)
    if not flags.model:
        raise UserError("pass --model: a hub name, a model folder or a run folder")
    check_output_path(flags.out)
    if flags.out.resolve() == flags.input.resolve():
        raise UserError(f"{flags.out}: this is the input; pass another --out")
    examples = load(flags.input, flags.read, labelled=False)
    predictions = answer(flags.model, flags.reader, examples, flags.runners_up)
    write_predictions(flags.out, examples, predictions)
    print(f"Wrote {len(examples):,} answers to {flags.out}.")


if __name__ == "__main__":
    sys.exit(guarded(main))
