"""Seeded parts of a data set. A domain's draw does not depend on the other domains."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from metaqa.errors import UserError
from metaqa.examples import Example

log = logging.getLogger(__name__)


def split_by_passage(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """The rest, and about `share` of each domain's questions held out. No passage is in both."""
    if not 0 <= share < 1:
        raise UserError(f"cannot hold out a share of {share}; give one from 0 to below 1")
    if share == 0:
        return list(examples), []
    held: dict[str, bool] = {}  # by passage, so that one shared by two domains stays on one side
    for domain, indices in _by_domain(examples).items():
        sizes = Counter(passage_key(examples[index].context) for index in indices)
        free = [passage for passage in sorted(sizes) if passage not in held]
        random.Random(f"{seed} {domain}").shuffle(free)
        count = sum(size for passage, size in sizes.items() if held.get(passage))
        for passage in free:
            size = sizes[passage]
            nearer = count == 0 or count + size / 2 <= share * len(indices)
            held[passage] = nearer and count + size < len(indices)
            count += size * held[passage]
        if count == 0:
            log.warning("%s: too few passages to hold one out", domain)
    sides: tuple[list[Example], list[Example]] = ([], [])
    for example in examples:
        sides[held[passage_key(example.context)]].append(example)
    return sides


def draw_shots(examples: Sequence[Example], n: int, seed: int) -> list[Example]:
    """`n` questions of each domain, in the input's order. A smaller `n` draws a subset."""
    if n < 0:
        raise UserError(f"cannot draw {n} questions; ask for 0 or more")
    drawn = []
    for domain, indices in _by_domain(examples).items():
        if len(indices) < n:
            log.warning("%s: has only %d questions, not %d; using all", domain, len(indices), n)
        random.Random(f"{seed} {domain}").shuffle(indices)
        drawn += indices[:n]
    return [examples[index] for index in sorted(drawn)]


def passage_key(context: str) -> str:
    """Passages that differ only in case or white space are one passage."""
    return " ".join(context.casefold().split())


def _by_domain(examples: Sequence[Example]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for index, example in enumerate(examples):
        indices[example.domain].append(index)
    return dict(sorted(indices.items()))
