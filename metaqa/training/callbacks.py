"""Callbacks: code of your own that the training loop calls."""

from typing import Any, Protocol

from metaqa.modeling.model import SpanModel


class Loop(Protocol):
    """The training loop, as a callback sees it."""

    step: int  # steps or episodes done
    steps: int  # the number to do
    model: SpanModel

    def stop(self) -> None:
        """Make this step the last."""


class Callback:
    """Base of callbacks, for logging or stopping early. Override any of the methods.

    Each gets the loop, which has `step`, `steps`, `model` and `stop()`. With several processes,
    only the first calls them.
    """

    def on_train_begin(self, loop: Loop) -> None:
        """Before the first step. In a resumed run, `loop.step` is already above 0."""

    def on_step(self, loop: Loop) -> None:
        """After each step or episode."""

    def on_log(self, loop: Loop, line: dict[str, Any]) -> None:
        """With each line of metrics.jsonl: `step` and mean losses, or scores such as `val_f1`."""

    def on_checkpoint(self, loop: Loop, state: dict[str, Any]) -> None:
        """When a checkpoint is due, with everything that resuming needs."""

    def on_train_end(self, loop: Loop) -> None:
        """After the last step, when `loop.model` holds the weights that are kept."""
