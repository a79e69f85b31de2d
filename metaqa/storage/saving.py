"""Writing a model folder or an export. Nothing else writes either.

Both are made to be shared, so of the training data they hold only what the model has learned.
The exception is a model whose adapter puts labels into its questions: it holds those labels.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError

from metaqa.errors import UserError, option
from metaqa.files import atomic, sole_writer, write_json
from metaqa.settings import ReaderSettings
from metaqa.settings.method import GRADIENT, HEAD
from metaqa.storage.cards import write_card
from metaqa.storage.checks import first_line
from metaqa.storage.exported import Exported
from metaqa.storage.heads import write_heads
from metaqa.storage.model_files import (
    CHANGED_WEIGHTS_FILE,
    HEADS_FILE,
    LEARNED_FILE,
    ONNX_FILE,
    SETTINGS_FILE,
    TOKENIZER_FILE,
    TRAINED_ON_FILE,
    WEIGHTS_FILE,
    is_export,
)

if TYPE_CHECKING:  # checking a destination must not wait for torch
    from metaqa.storage.pretrained import Pretrained

_IN_SOME_MODELS = (WEIGHTS_FILE, CHANGED_WEIGHTS_FILE, LEARNED_FILE, HEADS_FILE, TRAINED_ON_FILE)
# All that a model folder of ours may hold, beside its card.
MODEL_FILES = (
    *("config.json", TOKENIZER_FILE, "tokenizer_config.json", SETTINGS_FILE),
    *_IN_SOME_MODELS,
)
# The format version that added each key. A model is saved as the oldest that can hold it.
_ADDED_IN = {
    "calibration": 2,
    "step_sizes": 3,
    "changes": 6,
    "heads": 6,
    "recipe": 6,
    "needs_no_question": 6,
}
_ADDED_IN |= dict.fromkeys(["adapter", "adapter_settings", "learned", "min_confidence"], 4)


@dataclass
class StagedExport:
    """An export that is written but not yet in its place. Its card may still be added to."""

    folder: Path
    card: str


def check_destination(folder: str | Path, overwrite: bool, export: bool) -> Path:
    """Where to save a reader or an export, if nothing would be lost that should not be."""
    if not isinstance(folder, str | os.PathLike):
        raise UserError(f"cannot save to {folder!r:.60}; pass the path of a folder")
    path, kind = Path(folder).expanduser().absolute(), "an export" if export else "a reader"
    if (path / SETTINGS_FILE).is_file() and is_export(path) == export:
        if not overwrite:
            cure = option("overwrite", True)
            raise UserError(f"{folder}: holds {kind}; pass {cure} or another folder")
    elif path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise UserError(f"{folder}: holds something other than {kind}; pass another folder")
    return path


def save_model(model: "Pretrained", folder: Path) -> None:
    """A plain Hugging Face folder, plus our settings, learned state and card."""
    from safetensors.torch import save_model as save_weights

    from metaqa.storage.nested_state import write_state
    from metaqa.storage.pretrained import quiet_bars

    model.check_layers()
    # Unless the saved tokenizer lists the model's inputs, transformers 4 passes it others.
    takes, tokenizer = inspect.signature(model.network.qa.forward).parameters, model.tokenizer
    inputs = [name for name in tokenizer.model_input_names if name in takes]
    tokenizer.model_input_names = tokenizer.init_kwargs["model_input_names"] = inputs
    with _staged(folder) as partial, quiet_bars():
        if model.changes:
            model.network.qa.config.save_pretrained(partial)
            save_weights(model.network.qa, str(partial / CHANGED_WEIGHTS_FILE))
        else:
            model.network.qa.save_pretrained(partial)
        tokenizer.save_pretrained(partial)
        if model.learned:
            write_state(model.learned, partial / LEARNED_FILE)
        changes = model.changes and model.changes.saved()._asdict()
        _write_settings(
            partial, model, model.settings, learned=bool(model.learned), changes=changes
        )
        write_card(model.card, partial, folder)


def save_export(model: Exported, folder: Path) -> None:
    """An export that was loaded, with the heads and settings that it has now."""
    with _staged(folder) as partial:
        graph = Path(model.graph).read_bytes() if isinstance(model.graph, str) else model.graph
        (partial / ONNX_FILE).write_bytes(graph)
        (partial / TOKENIZER_FILE).write_text(model.tokenizer.to_str(), "utf-8")
        _write_settings(partial, model, model.settings)
        write_card(model.card, partial, folder)


@contextmanager
def saving_export(
    model: "Pretrained", make_graph: Callable[[], bytes], folder: Path
) -> Iterator[StagedExport]:
    """Write an export to a staging folder, and move it to `folder` if the block succeeds."""
    model.changes.refuse("be exported")
    with _staged(folder) as partial:
        (partial / ONNX_FILE).write_bytes(make_graph())
        (partial / TOKENIZER_FILE).write_text(model.tokenizer.backend_tokenizer.to_str(), "utf-8")
        settings = model.settings
        if settings.adapter != HEAD:  # any other needs torch
            settings = replace(settings, adapter="", adapter_settings={})
        _write_settings(partial, model, settings)
        yield (staged := StagedExport(partial, model.card))
        write_card(staged.card, partial, folder)


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """A folder to fill, whose files then replace ours in `folder`. A failure changes nothing."""
    try:
        with sole_writer(folder), atomic(folder) as partial:
            partial.mkdir()
            yield partial
            stale = [name for name in _IN_SOME_MODELS if not (partial / name).exists()]
    except Exception as error:  # tokenizers has no class for its errors
        if not isinstance(error, OSError | SafetensorError) and "os error" not in str(error):
            raise
        raise UserError(
            f"{folder}: cannot save the model ({first_line(error)}); "
            "make room on the disk, or choose a folder that you can write to"
        ) from error
    for name in stale:  # of the model before
        (folder / name).unlink(missing_ok=True)


def _write_settings(
    folder: Path, model: "Pretrained | Exported", settings: ReaderSettings, **parts: object
) -> None:
    """Write metaqa.json, and the model's heads if it has any."""
    if model.heads:
        write_heads(model.heads, model.fingerprint(), folder / HEADS_FILE)
    everything = asdict(settings) | parts | {"heads": bool(model.heads)}
    saved = {key: value for key, value in everything.items() if value or key not in _ADDED_IN}
    version = max(_ADDED_IN.get(key, 1) for key in saved)
    if settings.adapter == GRADIENT:  # format 5 would take it for the name of a plug-in
        version = max(version, 6)
    write_json(folder / SETTINGS_FILE, {"format_version": version, **saved})
