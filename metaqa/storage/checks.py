"""Refusing a model that would not answer properly, in one line that names what is wrong."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from metaqa.errors import UserError, some
from metaqa.modeling.memory import is_out_of_memory

_log = logging.getLogger(__name__)
_FILES = ["config.json", "*token*.json", "vocab.json", "*.index.json", "*.safetensors"]
_SPARE_ROWS = 512  # embeddings are often padded to a round number


@contextmanager
def explained_failures(source: str, part: str) -> Iterator[None]:
    """Turns a failure to load `part` of a model into a UserError."""
    try:
        yield
    except Exception as error:  # a bad file gives any kind, and tokenizers raises Exception itself
        if is_out_of_memory(error):
            raise UserError(f"{source}: does not fit in memory; use a smaller model") from error
        files = (file for pattern in _FILES for file in sorted(Path(source).glob(pattern)))
        if damaged := next(filter(_is_damaged, files), None):
            raise UserError(f"{damaged}: is damaged; copy or save the model again") from error
        raise UserError(
            f"{source}: cannot load this model's {part} ({first_line(error)}). "
            "Pass a hub name, a model folder with safetensors weights, or a run folder"
        ) from error


def _is_damaged(file: Path) -> bool:
    try:
        if file.suffix == ".json":
            return not isinstance(json.loads(file.read_text("utf-8")), dict)
        with safe_open(file, "pt"):
            return False
    except (ValueError, RecursionError, SafetensorError):
        return True
    except OSError:
        return False


def first_line(error: Exception) -> str:
    """One line of another library's message."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return " ".join(": ".join([*map(str, first["loc"]), first["msg"]]).split())
    if isinstance(error, KeyError):
        return f"no {error}"
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def check_weights(source: str, qa: Any, report: dict[str, Any], for_training: bool) -> bool:
    """Whether the span head is new. `report` lists the weights that transformers made up."""
    made_up = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
    made_up = {name for name in made_up if ".pooler." not in name}  # no span depends on it
    encoder = "" if qa.base_model is qa else f"{qa.base_model_prefix}."
    if lost := sorted(n for n in made_up if n.startswith(encoder) and not n.startswith("qa_")):
        raise UserError(
            f"{source}: its weights are missing, or do not fit its config.json: {some(lost, 2)}; "
            "copy or save the model again"
        )
    # Some classifiers give their head the name and shape of a span head.
    classifier = any("Classification" in name for name in qa.config.architectures or ())
    if (made_up or classifier) and not for_training:
        raise UserError(
            f"{source}: has no span head, so its answers would be random; train it first, or use "
            "a model that was trained to answer questions"
        )
    if broken := [name for name, p in qa.named_parameters() if not p.detach().sum().isfinite()]:
        raise UserError(
            f"{source}: has NaN or infinite weights ({some(broken, 2)}); use an earlier copy, or "
            "train it again at a lower learning rate"
        )
    return bool(made_up or classifier)


def check_vocabulary(source: str, qa: Any, tokenizer: Any) -> None:
    if (rows := getattr(qa.config, "vocab_size", None)) is None:
        return
    backend = tokenizer.backend_tokenizer
    size = backend.get_vocab_size(with_added_tokens=False)
    added = [i for i, token in backend.get_added_tokens_decoder().items() if not token.special]
    highest = max(size - 1, *added, *backend.encode("a", "a").ids)
    problem = f"{source}: its tokenizer has {len(tokenizer):,} tokens and its model {rows:,}"
    spare = rows - len(tokenizer)
    if highest >= rows or spare > max(rows / 2, _SPARE_ROWS):
        raise UserError(f"{problem}; add the tokenizer files that it was trained with")
    if spare > max(rows / 10, _SPARE_ROWS):
        _log.warning("%s; check that they belong together", problem)
