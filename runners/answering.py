"""What `predict` and `evaluate` share: the reader's flags, and answering a file's questions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import tyro
from pydantic.dataclasses import dataclass

from metaqa.examples import Example, Prediction
from metaqa.progress import _tracked
from metaqa.settings import STRICT, Decoder, Precision, Size, Weight
from runners.flags import plain_errors
from runners.help import _after_help

if TYPE_CHECKING:
    from metaqa.inference.reader import Reader

T = TypeVar("T")
Models = tyro.conf.UseAppendAction[list[str]]


@dataclass(frozen=True, config=STRICT)
class ReaderFlags:
    """How a model answers. None leaves a setting as the model saved it."""

    decoder: Decoder = "exact"
    """robustqa is for comparing with published figures."""
    device: str = "auto"
    """auto, cpu, cuda or cuda:N."""
    precision: Precision = "fp32"
    """auto: the fastest that the hardware has; a few close calls may then go the other way."""
    int8: bool = False
    """Run on the CPU with 8-bit weights: faster, and a little less accurate."""
    batch_size: Size | None = None
    """Windows at once. None: 4 on the CPU, 128 on a GPU."""
    max_answer_tokens: Size | None = None
    """The longest answer."""
    length_prior_weight: Weight | None = None
    """Weight of the answer length prior that was saved with the model."""
    abstain_above: float | None = None
    """Give no answer when its score beats the best span's by more than this."""


def parse(flags: type[T], command: str, argv: Sequence[str]) -> T:
    argv = _after_help(command, argv, flags.__doc__)
    with plain_errors():
        return tyro.cli(
            flags, prog=f"metaqa {command}", args=argv, config=(tyro.conf.OmitArgPrefixes,)
        )


def answer(
    models: Sequence[str], flags: ReaderFlags, examples: Sequence[Example], runners_up: int = 0
) -> list[Prediction]:
    return _answer_all(_reader(models, flags), examples, runners_up)


def _reader(models: Sequence[str], flags: ReaderFlags) -> "Reader":
    from metaqa.inference.reader import Reader  # only now, so that --help does not wait for torch

    given: dict[str, Any] = {k: v for k, v in vars(flags).items() if v is not None}
    return Reader.load(models, **given)


def _answer_all(
    reader: "Reader", examples: Sequence[Example], runners_up: int = 0
) -> list[Prediction]:
    from metaqa.modeling.memory import out_of_memory_names

    with out_of_memory_names("--batch-size"):
        return list(_tracked(reader.answer_all(examples, runners_up), len(examples), "question"))
