"""Errors that end a command with a message instead of a traceback."""

import re
from collections.abc import Sequence
from contextvars import ContextVar

AS_FLAGS = ContextVar("as_flags", default=False)  # true while a command runs
# Control characters, line separators, overrides of the text's direction, and half characters.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class UserError(ValueError):
    """A mistake that the user can mend. The message names the place and the cure."""

    def __str__(self) -> str:
        return printable(super().__str__())


class DivergedError(RuntimeError):
    """The training loss is no longer finite."""


class StoppedError(RuntimeError):
    """A signal stopped training, after a checkpoint was saved."""


def printable(text: str) -> str:
    r"""A user's text on one line, with whatever could steer a terminal written as an escape.

    >>> print(printable("caf\xe9\x1b[2J\n"))
    café\x1b[2J\n
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def some(names: Sequence[str], limit: int = 5) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return printable(", ".join(names[:limit])) + rest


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
