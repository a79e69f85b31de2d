"""Extractive question answering that holds up in a new domain."""

from typing import TYPE_CHECKING, Any

from metaqa import _compat  # noqa: F401
from metaqa.errors import UserError
from metaqa.examples import Answer, Example, Prediction

if TYPE_CHECKING:
    from metaqa.inference.reader import Reader

__all__ = ["Answer", "Example", "Prediction", "Reader", "UserError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    # Reader needs torch, which `--help` and the data commands must not wait for.
    if name == "Reader":
        from metaqa.inference.reader import Reader

        return Reader
    raise AttributeError(f"module 'metaqa' has no attribute {name!r}")
