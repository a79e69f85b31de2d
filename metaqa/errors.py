"""Errors that end a command with a message instead of a traceback."""

from collections.abc import Sequence
from contextvars import ContextVar

AS_FLAGS = ContextVar("as_flags", default=False)  # true while a command runs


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


def option(name: str, value: object = ...) -> str:
    """A setting, for a message: as a flag under a command, and as a keyword in Python.

    >>> option("micro_batch_size", 4)  # or --micro-batch-size 4
    'micro_batch_size=4'
    """
    if not AS_FLAGS.get():
        return f"`{name}`" if value is ... else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    if value is ... or value is True:
        return flag
    return " ".join([flag, *map(str, value if isinstance(value, list | tuple) else [value])])
