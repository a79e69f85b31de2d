"""A model in memory, and loading it from a folder or the hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer
from transformers.utils import logging as hf_logging

from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.heads.head import Heads
from metaqa.modeling.model import SpanModel
from metaqa.progress import watched
from metaqa.settings import ReaderSettings
from metaqa.storage.cards import read_card
from metaqa.storage.checks import check_vocabulary, check_weights, explained_failures
from metaqa.storage.heads import read_heads
from metaqa.storage.model_files import (
    load_trained_on,
    locate,
    saved_files,
)
from metaqa.storage.nested_state import read_state

_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"


@dataclass
class Pretrained:
    """A network with its tokenizer, decoding settings and adapter: all that a model is."""

    network: SpanModel
    tokenizer: Any
    settings: ReaderSettings
    trained_on: frozenset[str] = field(default=frozenset(), repr=False)  # hashes of passages
    card: str = field(default="", repr=False, compare=False)  # the model card, in Markdown
    # What the training algorithm learned beside the weights, for the adapter to use.
    learned: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)
    # The adapter that `settings` names, if this process has been given it or told to trust it.
    adapter: Any = field(default=None, repr=False, compare=False)
    is_foreign: bool = field(default=False, repr=False, compare=False)  # metaqa did not save it
    heads: Heads = field(default_factory=Heads, repr=False, compare=False)
    has_new_head: bool = field(default=False, repr=False, compare=False)  # an untrained span head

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
        tokenizer, saved = load_tokenizer(source), saved_files(source)
        with (
            explained_failures(source, "safetensors weights"),
            _without_conversion(),
            quiet_bars(),
        ):
            qa, report = AutoModelForQuestionAnswering.from_pretrained(
                source,
                config=config,
                use_safetensors=True,
                trust_remote_code=False,
                use_kernels=False,  # or, on a GPU, transformers downloads native code
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
            )
        has_new_head = check_weights(source, qa, report, for_training)
        check_vocabulary(source, qa, tokenizer)
        with explained_failures(source, "learned state"):
            learned = read_state(saved.learned) if saved.learned else {}
        about = load_trained_on(source), read_card(source), learned
        settings = saved.settings or ReaderSettings()
        model = cls(SpanModel(qa), tokenizer, settings, *about, is_foreign=not saved.settings)
        model.has_new_head = has_new_head
        if saved.heads:
            model.heads = read_heads(saved.heads, model.fingerprint())
        return model

    def fingerprint(self) -> str:
        return self.network.fingerprint()

    def copy(self) -> "Pretrained":
        """As if it had been saved and loaded: nothing is frozen, and nothing is shared."""
        network = SpanModel(deepcopy(self.network.qa)).requires_grad_(True).eval()
        return replace(self, network=network, learned=deepcopy(self.learned))

    def windower(self) -> Windower:
        if (asked := self.settings.windows.window_tokens) > self.network.max_tokens:
            raise UserError(
                f"this model takes {self.network.max_tokens} tokens, not {asked}; "
                f"lower {option('window_tokens')}"
            )
        return Windower(self.tokenizer.backend_tokenizer, self.settings.windows)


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
def quiet_bars() -> Iterator[None]:
    """Keeps transformers' progress bars out of a redirected log."""
    previous = hf_logging.set_tqdm_hook(
        lambda bar, args, keywords: bar(*args, **keywords | {"disable": not watched()})
    )
    try:
        yield
    finally:
        hf_logging.set_tqdm_hook(previous)
