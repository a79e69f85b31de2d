"""Errors that end a command with a message instead of a traceback."""

from collections.abc import Sequence


class UserError(ValueError):
    """A mistake that the user can mend. The message names the place and the cure."""


class DivergedError(RuntimeError):
    """The training loss is no longer finite."""


class StoppedError(RuntimeError):
    """A signal stopped training, after a checkpoint was saved."""


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
