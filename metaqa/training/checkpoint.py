"""Checkpoints: all that resuming needs, in one file."""

from pathlib import Path
from typing import Any

from safetensors import SafetensorError

from metaqa.errors import UserError, option
from metaqa.files import atomic
from metaqa.storage.nested_state import read_state, write_state


def save(state: dict[str, Any], path: Path) -> None:
    """A failure leaves the old file whole."""
    try:
        with atomic(path) as partial:
            write_state(state, partial)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"{path}: could not be saved ({error}). Any earlier checkpoint is whole; "
            f"make room and pass {option('resume', True)}"
        ) from error


def load(path: Path) -> dict[str, Any]:
    try:
        return read_state(path)
    except (SafetensorError, KeyError) as error:
        raise UserError(
            f"{path}: not a whole checkpoint ({error}); delete it to start afresh"
        ) from error
