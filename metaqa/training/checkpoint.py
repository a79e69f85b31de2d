"""Nested training state as one safetensors file: no pickle."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from metaqa.errors import UserError, option
from metaqa.files import atomic, check_version

FORMAT_VERSION = 1


def save(state: dict[str, Any], path: Path) -> None:
    """Write dicts, lists, tuples, tensors and JSON scalars. A failure leaves the old file whole."""
    tensors: dict[str, Tensor] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, Tensor):
            tensors[name := str(len(tensors))] = value.detach().to("cpu", copy=True).contiguous()
            return {"tensor": name}
        if isinstance(value, dict):  # as pairs, because optimisers use integer keys
            return {"dict": [[key, encode(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [encode(v) for v in value]}
        return value

    metadata = {"format_version": str(FORMAT_VERSION), "state": json.dumps(encode(state))}
    try:
        with atomic(path) as partial:
            save_file(tensors, partial, metadata)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"{path}: could not be saved ({error}). Any earlier checkpoint is whole; "
            f"make room and pass {option('resume', True)}"
        ) from error
    finally:
        tensors.clear()  # `encode` refers to itself, so the copies would wait for a rare full GC


def load(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            check_version(int(metadata["format_version"]), FORMAT_VERSION, path)

            def decode(value: Any) -> Any:
                match value:
                    case {"tensor": name}:
                        return file.get_tensor(name).clone()
                    case {"dict": pairs}:
                        return {key: decode(item) for key, item in pairs}
                    case {"list": items}:
                        return [decode(item) for item in items]
                    case {"tuple": items}:
                        return tuple(decode(item) for item in items)
                return value

            state: dict[str, Any] = decode(json.loads(metadata["state"]))
            return state
    except (SafetensorError, KeyError) as error:
        raise UserError(
            f"{path}: not a whole checkpoint ({error}); delete it to start afresh"
        ) from error
