"""Loading and saving a model with its tokenizer and reader settings."""

import inspect
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer
from transformers.utils import logging as hf_logging

from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.files import atomic
from metaqa.modeling.model import SpanModel
from metaqa.progress import watched
from metaqa.settings import ReaderSettings
from metaqa.storage.cards import read_card, write_card
from metaqa.storage.checks import check_vocabulary, check_weights, explained_failures, first_line
from metaqa.storage.model_files import load_settings, load_trained_on, locate, save_settings

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@dataclass
class Pretrained:
    """A model with its tokenizer and decoding settings: all that a model folder holds."""

    model: SpanModel
    tokenizer: Any
    settings: ReaderSettings
    trained_on: frozenset[str] = field(default=frozenset(), repr=False)  # hashes of passages
    card: str = field(default="", repr=False, compare=False)  # the model card, in Markdown

    @classmethod
    def load(cls, name: str | Path, for_training: bool = False) -> "Pretrained":
        """From a hub name, a model folder or a run folder. Weights must be safetensors.

        A model that cannot answer properly is refused. `for_training`, one that lacks only a
        span head gets a new one.
        """
        source = locate(name)
        with explained_failures(source, "config.json"):
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            if config.num_labels != 2:  # a classifier's; a span head gives a start and an end
                config.num_labels, config.problem_type = 2, None
        tokenizer, settings = load_tokenizer(source), load_settings(source)
        with (
            explained_failures(source, "safetensors weights"),
            _without_conversion(),
            _quiet_bars(),
        ):
            qa, report = AutoModelForQuestionAnswering.from_pretrained(
                source,
                config=config,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        check_weights(source, qa, report, for_training)
        check_vocabulary(source, qa, tokenizer)
        return cls(SpanModel(qa), tokenizer, settings, load_trained_on(source), read_card(source))

    def windower(self) -> Windower:
        if (asked := self.settings.windows.window_tokens) > self.model.max_tokens:
            raise UserError(
                f"this model takes {self.model.max_tokens} tokens, not {asked}; "
                f"lower {option('window_tokens')}"
            )
        return Windower(self.tokenizer.backend_tokenizer, self.settings.windows)

    def save(self, folder: Path) -> None:
        """A plain Hugging Face folder, plus our settings and card. A failure changes nothing."""
        # Unless the saved tokenizer lists the model's inputs, transformers 4 passes it others.
        takes = inspect.signature(self.model.qa.forward).parameters
        inputs = [name for name in self.tokenizer.model_input_names if name in takes]
        self.tokenizer.model_input_names = self.tokenizer.init_kwargs["model_input_names"] = inputs
        try:
            with atomic(folder) as partial, _quiet_bars():
                self.model.qa.save_pretrained(partial)
                self.tokenizer.save_pretrained(partial)
                save_settings(partial, self.settings, self.trained_on)
                write_card(self.card, partial, folder)
        except Exception as error:  # tokenizers has no class for its errors
            if not isinstance(error, OSError | SafetensorError) and "os error" not in str(error):
                raise
            raise UserError(
                f"{folder}: cannot save the model ({first_line(error)}); "
                "make room on the disk, or choose a folder that you can write to"
            ) from error


def load_tokenizer(source: str) -> Any:
    with explained_failures(source, "tokenizer files"):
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
        lambda bar, args, keywords: bar(*args, **keywords | {"disable": not watched()})
    )
    try:
        yield
    finally:
        hf_logging.set_tqdm_hook(previous)
