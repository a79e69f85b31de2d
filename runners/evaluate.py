"""`metaqa evaluate`: score a model or a predictions file, alone or against another."""

import json
import logging
import sys
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from metaqa.data.loading import load
from metaqa.data.predictions import WRITERS, read_predictions
from metaqa.errors import UserError, some
from metaqa.evaluation.metrics import score
from metaqa.examples import Example
from metaqa.settings import STRICT, ReadSettings
from runners.answering import Models, ReaderFlags, _answer_all, _reader, parse
from runners.cli import guarded
from runners.tables import _with_interval, print_scores

log = logging.getLogger("runners.evaluate")


@dataclass(frozen=True, config=STRICT)
class Flags:
    """Score a model or a predictions file."""

    gold: Path
    """Labelled questions: a file, or a folder of files."""
    predictions: Path | None = None
    """A file that `predict` wrote, or one like it."""
    model: Models = field(default_factory=list)
    """A hub name, a model folder or a run folder. Repeat the flag for an ensemble."""
    against: Path | None = None
    """Another model or predictions file. Gives the difference, with a paired 95% interval."""
    json: bool = False
    """Print JSON."""
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()


def main(argv: Sequence[str]) -> None:
    flags = parse(Flags, "evaluate", argv)
    if bool(flags.predictions) == bool(flags.model):
        raise UserError("pass either --predictions or --model")
    examples = load(flags.gold, flags.read)
    rival = None
    if flags.against and (flags.against.is_file() or flags.against.suffix.lower() in WRITERS):
        rival = _read(flags.against, examples)
    elif flags.against:
        rival, _ = _answered([flags.against.as_posix()], flags, examples)
    about: dict[str, Any] = {"gold": str(flags.gold)}
    if flags.predictions:
        predictions = _read(flags.predictions, examples)
        about["predictions"] = title = str(flags.predictions)
    else:
        predictions, about["overlap"] = _answered(flags.model, flags, examples)
        about |= {"model": flags.model, "decoder": flags.reader.decoder}
        title = f"{' + '.join(flags.model)}, {flags.reader.decoder} decoder"
    scores = score(examples, predictions) | about
    if rival is not None:
        from metaqa.evaluation.comparison import _differences  # only now: it waits for NumPy

        scores["against"] = score(examples, rival)
        scores["difference"] = _differences(examples, predictions, rival)
    if flags.json:
        print(json.dumps(scores, indent=2))
        return
    print_scores(f"{flags.gold}: {title}", scores, scores.get("against"))
    for name, gap in scores.get("difference", {}).items():
        print(f"{name.upper()} against {flags.against}: {_with_interval(gap)}")


def _answered(
    models: Sequence[str], flags: Flags, examples: Sequence[Example]
) -> tuple[dict[str, str], int]:
    """The answers by id, and how many are on passages that these models were trained on."""
    reader = _reader(models, flags.reader)
    overlap = reader._overlap(f"{flags.gold}, {' + '.join(models)}", examples)
    pairs = zip(examples, _answer_all(reader, examples), strict=True)
    return {example.id: answer.text for example, answer in pairs}, overlap


def _read(path: Path, examples: Sequence[Example]) -> dict[str, str]:
    predictions = read_predictions(path)
    if missing := [e.id for e in examples if e.id not in predictions]:
        log.warning(
            "%s: %d questions have no prediction and score 0: %s", path, len(missing), some(missing)
        )
    if extra := sorted(predictions.keys() - {e.id for e in examples}):
        log.warning("%s: %d predictions match no question: %s", path, len(extra), some(extra))
    return predictions


if __name__ == "__main__":
    sys.exit(guarded(main))
