"""Dicts, lists, tuples, tensors and JSON scalars as one safetensors file, with no pickle."""

import json
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from metaqa.files import check_version

_FORMAT_VERSION = 1


def write_state(state: dict[str, Any], path: Path) -> None:
    tensors: dict[str, Tensor] = {}
    structure = json.dumps(_encoded(state, tensors))
    save_file(tensors, path, {"format_version": str(_FORMAT_VERSION), "state": structure})


def read_state(path: Path) -> dict[str, Any]:
    """A damaged file raises SafetensorError or KeyError."""
    with safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
        check_version(int(metadata["format_version"]), _FORMAT_VERSION, path)
        state: dict[str, Any] = _decoded(json.loads(metadata["state"]), file)
        return state


def _encoded(value: Any, tensors: dict[str, Tensor]) -> Any:
    """The value as JSON. Its tensors are added to `tensors`, and their names stand for them."""
    if isinstance(value, Tensor):
        tensors[name := str(len(tensors))] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):  # as pairs, because optimisers use integer keys
        return {"dict": [[key, _encoded(item, tensors)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        kind = "tuple" if isinstance(value, tuple) else "list"
        return {kind: [_encoded(item, tensors) for item in value]}
    return value


def _decoded(value: Any, file: Any) -> Any:
    match value:
        case {"tensor": name}:
            return file.get_tensor(name).clone()
        case {"dict": pairs}:
            return {key: _decoded(item, file) for key, item in pairs}
        case {"list": items}:
            return [_decoded(item, file) for item in items]
        case {"tuple": items}:
            return tuple(_decoded(item, file) for item in items)
    return value
