"""Loading and saving a model with its tokenizer and reader settings."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.files import atomic, check_version, write_json
from metaqa.modeling.model import SpanModel
from metaqa.settings import ReaderSettings

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
SETTINGS_FILE = "metaqa.json"


@dataclass
class Pretrained:
    """A model with its tokenizer and decoding settings: all that a model folder holds."""

    model: SpanModel
    tokenizer: Any
    settings: ReaderSettings

    @classmethod
    def load(cls, name: str | Path, for_training: bool = False) -> "Pretrained":
        """From a hub name, a model folder or a run folder. Weights must be safetensors."""
        source = locate(name)
        tokenizer = load_tokenizer(source)
        try:
            qa, report = AutoModelForQuestionAnswering.from_pretrained(
                source, use_safetensors=True, dtype=torch.float32, output_loading_info=True
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise _unloadable(source, error) from error
        if report["missing_keys"] and not for_training:
            log.warning("%s was not trained to answer questions: its span head is random", name)
        return cls(SpanModel(qa), tokenizer, load_settings(source))

    def windower(self) -> Windower:
        if (asked := self.settings.windows.window_tokens) > self.model.max_tokens:
            raise UserError(
                f"this model takes {self.model.max_tokens} tokens, not {asked}; "
                f"lower {option('window_tokens')}"
            )
        return Windower(self.tokenizer.backend_tokenizer, self.settings.windows)

    def save(self, folder: Path) -> None:
        """A plain Hugging Face folder, plus our settings."""
        with atomic(folder) as partial:
            self.model.qa.save_pretrained(partial)
            self.tokenizer.save_pretrained(partial)
            saved = {"format_version": FORMAT_VERSION, **asdict(self.settings)}
            write_json(partial / SETTINGS_FILE, saved)


def locate(name: str | Path) -> str:
    """What to hand to transformers for a hub name, a model folder or a run folder."""
    path = Path(name).expanduser()
    for folder in (path, path / "model"):
        if (folder / "config.json").is_file():
            return str(folder)
    if runs := sorted(str(model.parent) for model in path.glob("*/model")):
        raise UserError(f"{name}: holds several runs; pass one of {', '.join(runs)}")
    if path.exists():
        raise UserError(f"{name}: holds no model. If it is an unfinished run, resume it first")
    if path.is_absolute() or len(path.parts) > 2 or (len(path.parts) == 2 and path.parent.is_dir()):
        raise UserError(f"{name}: no such folder; pass a hub name, a model folder or a run folder")
    return str(name)


def load_tokenizer(source: str) -> Any:
    try:
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise _unloadable(source, error) from error
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"{source}: its tokenizer gives no offsets; use a model with tokenizer.json"
        )
    return tokenizer


def load_settings(source: str) -> ReaderSettings:
    path = Path(source) / SETTINGS_FILE
    if not path.is_file():
        return ReaderSettings()
    saved = json.loads(path.read_text("utf-8"))
    check_version(saved.pop("format_version"), FORMAT_VERSION, path)
    return ReaderSettings(**saved)


def _unloadable(source: str, error: Exception) -> UserError:
    cause = str(error).strip().splitlines()[0]
    return UserError(
        f"{source}: cannot load this model ({cause}). "
        "Pass a hub name, a model folder with safetensors weights, or a run folder"
    )
