"""Which questions to label next, and Label Studio tasks in which to label them."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

from metaqa.data.reading.columns import is_read_back
from metaqa.data.splits import passage_key
from metaqa.examples import Example, Prediction


def spread_over_passages(examples: Sequence[Example], count: int, seed: int) -> list[int]:
    """Random questions, but no passage's second before each has given one."""
    order = list(range(len(examples)))
    random.Random(seed).shuffle(order)
    used, turns = Counter[str](), {}
    for index in order:
        passage = passage_key(examples[index].context)
        turns[index], used[passage] = used[passage], used[passage] + 1
    return sorted(order, key=turns.__getitem__)[:count]


def least_sure(answers: Sequence[Prediction], count: int) -> list[int]:
    return sorted(range(len(answers)), key=lambda index: answers[index].confidence)[:count]


def label_studio_task(example: Example, best: Prediction) -> dict[str, Any]:
    """For Label Studio's question-answering template. The answer is a prediction, not a label."""
    ours = {"id": example.id, "domain": example.domain}
    ours |= {"question": example.question, "text": example.context}
    # Its export is read by these names, so a user's column must not take their place.
    theirs = {
        f"{name} (yours)" if is_read_back(name) else name: v for name, v in example.other_columns
    }
    span = {"start": best.start, "end": best.end, "text": best.text, "labels": ["Answer"]}
    marked = {"from_name": "answer", "to_name": "text", "type": "labels", "value": span}
    result = [marked] if best.text else []
    prediction = {"model_version": "metaqa", "score": best.confidence, "result": result}
    return {"data": ours | theirs, "predictions": [prediction]}
