"""Four more domains to try finetune's defaults on, each as OUT/NAME-{train,val}.jsonl.

covid: COVID-QA, with each article cut to the stretch around the answer.
sentence: XQuAD's English questions, with each answer widened by rule to its whole sentence.
newsqa, nat_questions: in-domain sets of RobustQA that the SQuAD-trained model has not seen.
"""

import argparse
import random
import re
from dataclasses import replace
from pathlib import Path

from metaqa.data.reading.loading import load
from metaqa.data.splits import split_by_passage
from metaqa.data.writing.rows import write_rows
from metaqa.examples import Answer, Example
from metaqa.runs.inputs import at_most

MARGIN = 2000  # characters kept around a COVID-QA answer


def cropped(example: Example) -> Example:
    answer = example.answers[0]
    first = max(0, answer.start - random.Random(example.id).randrange(MARGIN))
    context = example.context[first : first + MARGIN + len(answer.text)]
    return replace(example, context=context, answers=(Answer(answer.text, answer.start - first),))


def widened(example: Example) -> Example:
    answer, context = example.answers[0], example.context
    starts = [0, *(m.end() for m in re.finditer(r"(?<=[.?!])\s+(?=[A-Z])", context)), len(context)]
    first = max(start for start in starts if start <= answer.start)
    last = min(start for start in starts if start >= answer.start + len(answer.text))
    return replace(example, answers=(Answer(context[first:last].rstrip(), first),))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("robustqa", "covid_qa", "xquad", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    domains = {
        name: [[edit(e) for e in part] for part in split_by_passage(load(path), 0.4, 0)]
        for name, path, edit in (
            ("covid", args.covid_qa, cropped),
            ("sentence", args.xquad, widened),
        )
    }
    for name in ("newsqa", "nat_questions"):
        domains[name] = [
            load(args.robustqa / f"indomain_{part}" / name) for part in ("train", "val")
        ]
    for name, (train, val) in domains.items():
        for part, examples in (("train", train), ("val", val)):
            named = [replace(e, domain=name) for e in examples if e.trainable]
            drawn = at_most(named, 600 if part == "train" else 200)
            write_rows(args.out / f"{name}-{part}.jsonl", drawn)


if __name__ == "__main__":
    main()
