"""The questions that one domain is trained on, before they are cut into windows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from metaqa.data.splits import by_domain
from metaqa.data.targets import Target
from metaqa.errors import UserError
from metaqa.examples import Example

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSet:
    """The trainable questions of one domain."""

    split: str
    examples: list[Example]
    in_domain: bool
    share: float | None = None  # of all draws, for replay
    targets: Sequence[Target | None] = field(default=(), repr=False)  # a teacher's, by example

    @property
    def name(self) -> str:
        return self.examples[0].domain


def training_sets(split: str, examples: Sequence[Example], in_domain: bool) -> list[TrainingSet]:
    sets = []
    for name, group in by_domain(examples).items():
        if trainable := [example for example in group if example.trainable]:
            sets.append(TrainingSet(split, trainable, in_domain))
        else:
            log.warning("%s is left out: none of its answers is in its passage.", name)
    if not sets:
        raise UserError(f"{split}: no question can be trained on; run `metaqa data check` on it")
    return sets
