"""`metaqa predict`: answer the questions in a file."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import field
from itertools import islice, tee
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from metaqa.data.reading.loading import Loaded, load_to_disk
from metaqa.data.writing.outputs import claim_outputs
from metaqa.data.writing.partial_answers import PartialAnswers, questions_hash
from metaqa.data.writing.predictions import (
    WRITERS,
    check_questions_fit,
    write_predictions,
)
from metaqa.errors import StoppedError, printable
from metaqa.examples import Example
from metaqa.files import refuse_inputs_as_outputs
from metaqa.modeling.memory import out_of_memory_names
from metaqa.progress import tracked
from metaqa.settings import DEFAULT_READER, STRICT, Count, ReadSettings
from metaqa.storage.model_files import model_version
from runners.answering import (
    Models,
    ReaderFlags,
    load_reader,
    noting_blanks,
    parse,
    say_if_uncalibrated,
)
from runners.cli import guarded

_log = logging.getLogger("runners.predict")
_FREE_TO_CHANGE = ("device", "batch_size")  # when going on: they leave the answers as they are


@dataclass(frozen=True, config=STRICT)
class Flags:
    """Answer the questions in a file."""

    model: Models = field(default_factory=list, kw_only=True)
    """A hub name, a model folder, a run folder or an export. Repeat the flag for an ensemble.
    Without it, the default reader answers."""
    input: Path
    """A file, or a folder of files. Answers are not needed."""
    out: Path
    """.json: id to text. .csv: Id,Predicted. .jsonl: with offsets, confidence and runners-up.
    .xlsx: a sheet to read, correct and train on, with your other columns."""
    runners_up: Count = 3
    """Other answers to list in a .jsonl file."""
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()
    resume: bool = True
    """Go on from the answers that a stopped command left in OUT.partial, or start again."""
    overwrite: bool = False
    """Replace --out even if it was edited, or metaqa did not write it."""
    submission: bool = False
    """Write the .csv as a RobustQA submission, with no apostrophe before a cell such as =2+2."""


def main(argv: Sequence[str]) -> None:
    flags = parse(Flags, "predict", argv)
    suffixes = [".csv"] if flags.submission else [*WRITERS]
    inputs: list[Path | str] = [flags.input, *flags.model]
    with ExitStack() as stack:
        outputs = stack.enter_context(claim_outputs([flags.out], suffixes, inputs, flags.overwrite))
        partial = PartialAnswers(flags.out)
        refuse_inputs_as_outputs([partial.path], inputs)
        files = stack.enter_context(load_to_disk(flags.input, flags.read))
        check_questions_fit(flags.out, _examples(files))
        try:
            _answer(flags, files, partial)
            with outputs.writing(flags.out) as staged:
                write_predictions(staged, _examples(files), partial.predictions(), flags.submission)
        except KeyboardInterrupt:
            if not partial.count:
                raise
            raise StoppedError(
                f"stopped; {partial.path} keeps {partial.count:,} answers, "
                "and the same command goes on from there"
            ) from None
        partial.path.unlink()
    print(printable(f"Wrote {partial.count:,} answers to {flags.out}."))


def _examples(files: Sequence[Loaded]) -> Iterator[Example]:
    return (example for file in files for example in file.examples)


def _answer(flags: Flags, files: Sequence[Loaded], partial: PartialAnswers) -> None:
    """Add to `partial` the answers that it lacks."""
    total = sum(len(file.examples) for file in files)
    with out_of_memory_names("--batch-size"):
        reader = load_reader(flags.model, flags.reader)
        if flags.reader.min_confidence or flags.out.suffix.lower() in (".jsonl", ".xlsx"):
            say_if_uncalibrated(reader)
        partial.start(_job(flags, files), (e.id for e in _examples(files)), flags.resume)
        if done := partial.count:
            _log.info("%s", f"Going on from {partial.path}: {done:,} of {total:,} are answered.")
        examples, asked = tee(islice(_examples(files), done, None))
        answers = noting_blanks(reader.answer_all(asked, flags.runners_up))
        partial.extend(zip(examples, tracked(answers, total, "question", done), strict=True))


def _job(flags: Flags, files: Sequence[Loaded]) -> dict[str, Any]:
    """All that the answers depend on, by flag."""
    settings = vars(flags.reader) | {"runners_up": flags.runners_up}
    least = settings.pop("min_confidence")  # as None, it matches files from before the flag
    return {
        "min_confidence": least,
        "input": questions_hash(_examples(files)),
        "model": [*map(model_version, flags.model or [DEFAULT_READER])],
        **{name: str(value) for name, value in settings.items() if name not in _FREE_TO_CHANGE},
    }


if __name__ == "__main__":
    sys.exit(guarded(main))
