"""Answering questions with one model or an ensemble."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import numpy as np

from metaqa.data.windows import Window, Windows, warn_of_cut_questions
from metaqa.errors import UserError, option
from metaqa.examples import Example, Prediction
from metaqa.inference.decoding import Candidates, average, choose, decode
from metaqa.modeling.batching import packs
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.pretrained import Pretrained
from metaqa.modeling.quantising import quantise
from metaqa.settings import Decoder, Precision

_QUESTIONS_AT_ONCE = 128
_BATCH_SIZES = {"cpu": 4, "cuda": 128}


class Reader:
    """Finds the answer to a question in a passage of any length.

    >>> reader = Reader.load("distilbert/distilbert-base-uncased-distilled-squad")
    >>> reader.answer(question="Who keeps bees?", context="The miller keeps bees.").text
    'The miller'
    """

    def __init__(
        self,
        members: Sequence[Pretrained],
        hardware: Hardware,
        *,
        decoder: Decoder = "exact",
        batch_size: int | None = None,
    ) -> None:
        if decoder not in get_args(Decoder):
            raise UserError(f"unknown decoder {decoder!r}; pass exact or robustqa")
        self.members, self.hardware, self.decoder = list(members), hardware, decoder
        self.batch_size = batch_size or _BATCH_SIZES[hardware.device.type]
        self._windowers = [member.windower() for member in members]
        thresholds = [t for m in members if (t := m.settings.abstain_above) is not None]
        self.abstain_above = fmean(thresholds) if thresholds else None

    @classmethod
    def load(
        cls,
        model: str | Path | Sequence[str | Path],
        *,
        device: str = "auto",
        precision: Precision = "fp32",
        decoder: Decoder = "exact",
        batch_size: int | None = None,
        int8: bool = False,
        **settings: Any,
    ) -> "Reader":
        """Open a hub name, a model folder or a run folder; a list of them makes an ensemble.

        `settings` replace those saved with the model: `max_answer_tokens`,
        `length_prior_weight` and `abstain_above`.
        """
        hardware = Hardware.choose("cpu" if int8 and device == "auto" else device, precision)
        if int8 and (hardware.device.type, hardware.precision) != ("cpu", "fp32"):
            raise UserError(
                f"int8 runs on the CPU in place of a {option('precision')}; drop one of them"
            )
        members = [
            Pretrained.load(m) for m in ([model] if isinstance(model, str | Path) else model)
        ]
        for member in members:
            member.settings = replace(member.settings, **settings)
            member.model.to(hardware.device)
            if int8:
                quantise(member.model)
        # int8 picks its exact features from the whole batch, so there each window goes alone.
        return cls(members, hardware, decoder=decoder, batch_size=1 if int8 else batch_size)

    def answer(self, question: str, context: str, runners_up: int = 3) -> Prediction:
        return next(self.answer_all([Example("0", context, question)], runners_up))

    def answer_all(
        self, questions: Iterable[Example | Mapping[str, str]], runners_up: int = 3
    ) -> Iterator[Prediction]:
        """Answer a stream of Examples, or of dicts with `question` and `context`, in order."""
        stream = (
            q
            if isinstance(q, Example)
            else Example(str(q.get("id", i)), q["context"], q["question"])
            for i, q in enumerate(questions)
        )
        while examples := list(islice(stream, _QUESTIONS_AT_ONCE)):
            by_member = []
            for member, windower in zip(self.members, self._windowers, strict=True):
                windows = windower(examples)
                warn_of_cut_questions(examples, windows)
                by_member.append(self.decode(member, windows, self.logits(member, windows)))
            for example, *candidates in zip(examples, *by_member, strict=True):
                yield choose(average(candidates), example.context, runners_up, self.abstain_above)

    def logits(self, member: Pretrained, windows: Windows) -> list[np.ndarray]:
        """Start and end logits, [2, length], of each window."""
        logits = []
        everything = [Window(windows, row) for row in range(len(windows))]
        with member.model.evaluating(), self.hardware.autocast():
            for batch in packs(everything, self.hardware.device, self.batch_size):
                start, end, _ = member.model(batch)
                both = np.stack([start.cpu().numpy(), end.cpu().numpy()], axis=1)
                logits += [row[:, :n] for row, n in zip(both, batch.lengths, strict=True)]
        return logits

    def decode(
        self, member: Pretrained, windows: Windows, logits: list[np.ndarray]
    ) -> list[Candidates]:
        """The candidates of each example."""
        bounds = np.searchsorted(windows.rows["example"], np.arange(len(windows.answer_tokens) + 1))
        return [
            decode(windows.rows[a:b], logits[a:b], windows.offsets, member.settings, self.decoder)
            for a, b in pairwise(bounds)
        ]
