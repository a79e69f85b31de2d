"""Loading and saving a model with its tokenizer and reader settings."""

import hashlib
import inspect
import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer
from transformers.utils import cached_file
from transformers.utils import logging as hf_logging

from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.files import atomic, check_version, write_json
from metaqa.modeling._checks import _check_vocabulary, _check_weights, _loading, _reason
from metaqa.modeling.model import SpanModel
from metaqa.progress import _watched
from metaqa.settings import ReaderSettings

log = logging.getLogger(__name__)
FORMAT_VERSION = 1
SETTINGS_FILE = "metaqa.json"
_TRAINED_ON_FILE = "trained_on.json"
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@dataclass
class Pretrained:
    """A model with its tokenizer and decoding settings: all that a model folder holds."""

    model: SpanModel
    tokenizer: Any
    settings: ReaderSettings
    _trained_on: frozenset[str] = field(default=frozenset(), repr=False)  # hashes of passages

    @classmethod
    def load(cls, name: str | Path, for_training: bool = False) -> "Pretrained":
        """From a hub name, a model folder or a run folder. Weights must be safetensors.

        A model that cannot answer properly is refused. `for_training`, one that lacks only a
        span head gets a new one.
        """
        source = locate(name)
        with _loading(source, "config.json"):
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            if config.num_labels != 2:  # a classifier's; a span head gives a start and an end
                config.num_labels, config.problem_type = 2, None
        tokenizer, settings = load_tokenizer(source), load_settings(source)
        with _loading(source, "safetensors weights"), _without_conversion(), _quiet_bars():
            qa, report = AutoModelForQuestionAnswering.from_pretrained(
                source,
                config=config,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        _check_weights(source, qa, report, for_training)
        _check_vocabulary(source, qa, tokenizer)
        return cls(SpanModel(qa), tokenizer, settings, _load_trained_on(source))

    def windower(self) -> Windower:
        if (asked := self.settings.windows.window_tokens) > self.model.max_tokens:
            raise UserError(
                f"this model takes {self.model.max_tokens} tokens, not {asked}; "
                f"lower {option('window_tokens')}"
            )
        return Windower(self.tokenizer.backend_tokenizer, self.settings.windows)

    def save(self, folder: Path) -> None:
        """A plain Hugging Face folder, plus our settings. A failure leaves `folder` as it was."""
        # Unless the saved tokenizer lists the model's inputs, transformers 4 passes it others.
        takes = inspect.signature(self.model.qa.forward).parameters
        inputs = [name for name in self.tokenizer.model_input_names if name in takes]
        self.tokenizer.model_input_names = self.tokenizer.init_kwargs["model_input_names"] = inputs
        try:
            with atomic(folder) as partial, _quiet_bars():
                self.model.qa.save_pretrained(partial)
                self.tokenizer.save_pretrained(partial)
                saved = {"format_version": FORMAT_VERSION, **asdict(self.settings)}
                write_json(partial / SETTINGS_FILE, saved)
                write_json(partial / _TRAINED_ON_FILE, {"passages": sorted(self._trained_on)})
        except Exception as error:  # tokenizers has no class for its errors
            if not isinstance(error, OSError | SafetensorError) and "os error" not in str(error):
                raise
            raise UserError(
                f"{folder}: cannot save the model ({_reason(error)}); "
                "make room on the disk, or choose a folder that you can write to"
            ) from error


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


def _model_version(name: str) -> str:
    """A hash of a folder's model, whatever the folder's name; or a hub name and its revision."""
    if not (folder := Path(locate(name))).is_dir():
        with _loading(name, "config.json"):
            return f"{name}@{Path(cached_file(name, 'config.json')).parent.name}"
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            with path.open("rb") as handle:
                digest.update(hashlib.file_digest(handle, "sha256").digest())
    return digest.hexdigest()


def load_tokenizer(source: str) -> Any:
    with _loading(source, "tokenizer files"):
        tokenizer = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UserError(
            f"{source}: its tokenizer gives no offsets; use a model with tokenizer.json"
        )
    # With no files, transformers makes one of special tokens and a placeholder or two.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 2:
        raise UserError(
            f"{source}: has no tokenizer files; add the tokenizer.json that it was trained with"
        )
    return tokenizer


def load_settings(source: str) -> ReaderSettings:
    """The settings saved with a model folder or a hub model; the defaults if it has none."""
    if not (path := _own_file(source, SETTINGS_FILE)):
        return ReaderSettings()
    try:
        saved = json.loads(path.read_text("utf-8"))
        check_version(saved.pop("format_version"), FORMAT_VERSION, path)
        return ReaderSettings(**saved)
    except UserError:
        raise
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise UserError(
            f"{path}: is damaged ({_reason(error)}); restore it, or delete it to answer with the "
            "default settings"
        ) from error


def _load_trained_on(source: str) -> frozenset[str]:
    """Hashes of the passages that metaqa has trained this model on, over all rounds."""
    ours = Path(source).is_dir() or isinstance(try_to_load_from_cache(source, SETTINGS_FILE), str)
    if not (ours and (path := _own_file(source, _TRAINED_ON_FILE))):
        return frozenset()
    try:
        return frozenset(map(str, json.loads(path.read_text("utf-8"))["passages"]))
    except (OSError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise UserError(
            f"{path}: is damaged ({_reason(error)}); restore it, or delete it and do without "
            "the warning when trained passages are scored"
        ) from error


def _own_file(source: str, file: str) -> Path | None:
    """One of the files that metaqa adds to a model, if the model has it."""
    path = Path(source) / file if Path(source).is_dir() else _from_hub(source, file)
    return path if path and (path.exists() or path.is_symlink()) else None


def _from_hub(name: str, file: str) -> Path | None:
    try:
        return Path(hf_hub_download(name, file))
    except hub_errors.LocalEntryNotFoundError as error:
        # A mirror's plain 404 comes here too, and the cache may know that there is no such file.
        status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
        if status != 404 and try_to_load_from_cache(name, file) is None:
            log.warning(
                "%s: the hub is out of reach, so any %s that it has is not used", name, file
            )
    except (
        hub_errors.EntryNotFoundError,
        hub_errors.RepositoryNotFoundError,
        hub_errors.HFValidationError,
    ):
        pass
    except OSError as error:
        raise UserError(f"{name}: cannot fetch its {file} ({_reason(error)}); try again") from error
    return None


@contextmanager
def _without_conversion() -> Iterator[None]:
    """Else transformers asks the hub to open a pull request on a model without safetensors."""
    before = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(_NO_CONVERSION, None)
        else:
            os.environ[_NO_CONVERSION] = before


@contextmanager
def _quiet_bars() -> Iterator[None]:
    """Keeps transformers' progress bars out of a redirected log."""
    previous = hf_logging.set_tqdm_hook(
        lambda bar, args, keywords: bar(*args, **keywords | {"disable": not _watched()})
    )
    try:
        yield
    finally:
        hf_logging.set_tqdm_hook(previous)
