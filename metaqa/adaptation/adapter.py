"""The contract that every way to adapt meets."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from metaqa.examples import Example
from metaqa.inference.reader import Reader


@runtime_checkable
class Adapter(Protocol):
    """A way to fit a reader to a few labels. Its constructor's arguments are its settings.

    `Reader.adapt` calls it, and validation, `finetune`, folds and studies all go through that.
    """

    def adapt(self, reader: Reader, support: Sequence[Example]) -> Reader:
        """A reader that has learned from `support`, which holds one labelled question or more.

        `reader` is a copy, which may be changed and returned. Its `learned` holds what the
        training algorithm learned beside the weights.
        """
