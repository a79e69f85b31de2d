"""`ask` over a data set's passages as documents: its F1, its speed, and the time to index."""

import argparse
import json
import random
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from metaqa import Documents, Reader, load_examples
from metaqa.evaluation.metrics import score
from runners.cli import guarded


def _indexed(passages: Sequence[str], count: int) -> tuple[Documents, float]:
    """That many files, read and indexed, and the seconds that it took.

    Past the last passage they come again, each round with words of its own, so that the
    vocabulary grows too.
    """
    with TemporaryDirectory() as folder:
        for number in range(count):
            turn, index = divmod(number, len(passages))
            text = passages[index].replace("e", "e" + "q" * turn, 10)
            Path(folder, f"p{number}.txt").write_text(text, "utf-8", newline="")
        began = time.perf_counter()
        return Documents.load(folder), time.perf_counter() - began


def _main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.documents", description=__doc__)
    add = parser.add_argument
    add("gold", help="labelled questions, such as MRQA's dev/SQuAD.jsonl.gz")
    add("--model", default="distilbert/distilbert-base-uncased-distilled-squad")
    add("--questions", type=int, default=500, help="how many to ask, drawn with seed 0")
    add("--sizes", type=int, nargs="*", default=[5000, 10_000, 20_000], help="documents to index")
    args = parser.parse_args(argv)
    examples, reader = load_examples(args.gold), Reader.load(args.model)
    passages = list(dict.fromkeys(example.context for example in examples))
    asked = random.Random(0).sample(examples, min(args.questions, len(examples)))

    documents, _ = _indexed(passages, len(passages))
    began = time.perf_counter()
    found = {e.id: reader.ask(e.question, documents, answers=1) for e in asked}
    seconds = (time.perf_counter() - began) / len(asked)
    searched = score(asked, {key: best[0].text if best else "" for key, best in found.items()})
    handed = reader.evaluate(asked)
    result: dict[str, Any] = {
        "documents": len(passages),
        "questions": len(asked),
        "f1": searched["all"]["f1"],
        "f1_with_the_right_passage": handed["all"]["f1"],
        "seconds_a_question": seconds,
        "seconds_to_index": {size: _indexed(passages, size)[1] for size in args.sizes},
    }
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    sys.exit(guarded(_main))
