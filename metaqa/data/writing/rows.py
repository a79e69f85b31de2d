"""Examples to files: flat rows in JSON Lines, or SQuAD JSON."""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from metaqa.examples import Example
from metaqa.files import atomic


def write_rows(path: Path, examples: Iterable[Example]) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as handle:
        handle.writelines(json_line(flat_row(example)) for example in examples)


def write_squad(path: Path, examples: Iterable[Example]) -> None:
    """Each passage once, as in RobustQA's files. Answers with no span go in `other_answers`."""
    passages = defaultdict(list)
    for example in examples:
        answers = [{"text": one.text, "answer_start": one.start} for one in example.answers]
        question = {"id": example.id, "question": example.question, "answers": answers}
        others = {"other_answers": list(example.other_answers)} if example.other_answers else {}
        passages[example.context].append(question | others)
    articles = [
        {"title": "", "paragraphs": [{"context": context, "qas": questions}]}
        for context, questions in passages.items()
    ]
    with atomic(path) as partial:
        partial.write_text(json.dumps({"version": "1.1", "data": articles}), "utf-8")


def flat_row(example: Example) -> dict[str, Any]:
    row = {name: getattr(example, name) for name in ("id", "domain", "context", "question")}
    if example.labelled:
        row["answers"] = {
            "text": [answer.text for answer in example.answers],
            "answer_start": [answer.start for answer in example.answers],
        }
    if example.other_answers:
        row["other_answers"] = list(example.other_answers)
    return row


def json_line(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False)
    for breaker in "\x85\u2028\u2029":  # str.splitlines and some editors end a line at these
        line = line.replace(breaker, f"\\u{ord(breaker):04x}")
    return line + "\n"
