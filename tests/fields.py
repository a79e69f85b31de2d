"""Toy fields, which even a tiny random model can learn from its tokens' identities."""

import random

from metaqa import Answer, Example

VALUES = {
    "which colour?": ["red", "green", "blue"],
    "which place?": ["mill", "river", "bridge"],
    "which number?": ["one", "two", "three"],
}
_FILLERS = ["people", "said", "would", "about", "their", "after", "which", "could", "many"]


def field(question="which colour?", count=24, domain="toy"):
    """Every fourth passage lacks the field. All have the other fields' values, as lures."""
    rows = []
    for number in range(count):
        draw = random.Random(f"{question} {number}")
        value = draw.choice(VALUES[question]) if number % 4 != 3 else ""
        lures = [draw.choice(values) for asked, values in VALUES.items() if asked != question]
        words = [*draw.sample(_FILLERS, 4), *lures, *filter(None, [value])]
        text = " ".join(draw.sample(words, len(words)))
        answers = (Answer(value, f" {text} ".index(f" {value} ")),) if value else ()
        rows.append(Example(f"{question}{number}", text, question, answers, domain=domain))
    return rows


def tasks(count=24):
    return {question[6:-1]: field(question, count, question[6:-1]) for question in VALUES}
