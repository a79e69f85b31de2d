"""`metaqa evaluate`: score a model or a predictions file, alone or against another."""

import json
import logging
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, field
from pathlib import Path
from typing import Any

from pydantic.dataclasses import dataclass

from metaqa.data.loading import load
from metaqa.data.predictions import read_predictions
from metaqa.errors import UserError, some
from metaqa.evaluation.metrics import score, score_question
from metaqa.examples import Example
from metaqa.settings import STRICT, ReadSettings
from runners.answering import Models, ReaderFlags, _answer_all, _reader, parse
from runners.cli import guarded
from runners.tables import print_scores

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
    """Another predictions file. Gives the difference from it, with a paired 95% interval."""
    json: bool = False
    """Print JSON."""
    reader: ReaderFlags = ReaderFlags()
    read: ReadSettings = ReadSettings()


def main(argv: Sequence[str]) -> None:
    flags = parse(Flags, "evaluate", argv)
    if bool(flags.predictions) == bool(flags.model):
        raise UserError("pass either --predictions or --model")
    examples = load(flags.gold, flags.read)
    rival = _read(flags.against, examples) if flags.against else None
    about: dict[str, Any] = {"gold": str(flags.gold)}
    if flags.predictions:
        predictions = _read(flags.predictions, examples)
        about["predictions"] = title = str(flags.predictions)
    else:
        reader = _reader(flags.model, flags.reader)
        about["overlap"] = reader._overlap(str(flags.gold), examples)
        answers = _answer_all(reader, examples)
        predictions = {e.id: a.text for e, a in zip(examples, answers, strict=True)}
        about |= {"model": flags.model, "decoder": flags.reader.decoder}
        title = f"{' + '.join(flags.model)}, {flags.reader.decoder} decoder"
    scores = score(examples, predictions) | about
    if rival is not None:
        scores["against"] = score(examples, rival)
        scores["difference"] = _differences(examples, predictions, rival)
    if flags.json:
        print(json.dumps(scores, indent=2))
        return
    print_scores(f"{flags.gold}: {title}", scores, scores.get("against"))
    for name, gap in scores.get("difference", {}).items():
        verdict = ", too few passages to tell"
        if gap["low"] is not None:
            verdict = f" (95% interval {gap['low']:+.2f} to {gap['high']:+.2f})"
            verdict += ", no detectable difference" * (not gap["detectable"])
        print(f"{name.upper()} against {flags.against}: {gap['difference']:+.2f}{verdict}")


def _read(path: Path, examples: Sequence[Example]) -> dict[str, str]:
    predictions = read_predictions(path)
    if missing := [e.id for e in examples if e.id not in predictions]:
        log.warning(
            "%s: %d questions have no prediction and score 0: %s", path, len(missing), some(missing)
        )
    if extra := sorted(predictions.keys() - {e.id for e in examples}):
        log.warning("%s: %d predictions match no question: %s", path, len(extra), some(extra))
    return predictions


def _differences(
    examples: Sequence[Example], predictions: Mapping[str, str], rival: Mapping[str, str]
) -> dict[str, Any]:
    import numpy as np

    from metaqa.evaluation.statistics import paired_difference

    ours, theirs = (
        100 * np.array([score_question(e, answers) for e in examples]).T
        for answers in (predictions, rival)
    )
    numbers: dict[str, int] = {}
    passages = np.array([numbers.setdefault(e.context, len(numbers)) for e in examples])
    pairs = zip(ours, theirs, strict=True)
    gaps = (paired_difference(a, b, passages, full_score=100) for a, b in pairs)
    return {  # JSON has no infinity
        name: asdict(gap) | ({} if np.isfinite(gap.low) else {"low": None, "high": None})
        for name, gap in zip(("em", "f1"), gaps, strict=True)
    }


if __name__ == "__main__":
    sys.exit(guarded(main))
