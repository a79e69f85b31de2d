"""Answering questions with one model or an ensemble."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, get_args

import numpy as np

from metaqa.data.frames import Data, _questions, load_examples
from metaqa.data.overlap import _warn_of_overlap
from metaqa.data.windows import Windows, warn_of_cut_questions
from metaqa.errors import UserError, option
from metaqa.evaluation.metrics import score
from metaqa.examples import Example, Prediction
from metaqa.inference.backends import _BATCH_SIZES, _Backend, _TorchBackend
from metaqa.inference.decoding import Candidates, average, choose, decode
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.pretrained import SETTINGS_FILE, Pretrained
from metaqa.modeling.quantising import Int8Linear, quantise
from metaqa.progress import _tracked
from metaqa.settings import Decoder, Precision, ReaderSettings
from metaqa.settings.layers import _changed

_QUESTIONS_AT_ONCE = 128


class Reader:
    """Finds the answer to a question in a passage of any length.

    Get one from `Reader.load`, or from `metaqa.finetune`, `meta_train` or `multitask`. One that
    was just trained has its run's scores and facts in `results`.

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
        self.results: dict[str, Any] = {}
        self._names: list[str] = []  # where the members were loaded from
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
        """Open a saved model.

        Args:
            model: A hub name, a model folder or a run folder. A list of them makes an ensemble.
            device: auto, cpu, cuda or cuda:N.
            precision: fp32, bf16, fp16, or auto for the fastest that the hardware has.
            decoder: exact, or robustqa for comparing with published figures.
            batch_size: Windows at once. None: 4 on the CPU, 128 on a GPU.
            int8: Run on the CPU with 8-bit weights: faster, and a little less accurate.
            **settings: `max_answer_tokens`, `length_prior_weight` or `abstain_above`, in place of
                those saved with the model.
        """
        names = (
            list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        )
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise UserError(f"cannot load {model!r:.60}; pass a hub name or a folder, or a list")
        _changed(ReaderSettings(), settings)  # a wrong one is refused before the slow part
        hardware = Hardware.choose("cpu" if int8 and device == "auto" else device, precision)
        if int8 and (hardware.device.type, hardware.precision) != ("cpu", "fp32"):
            raise UserError(
                f"int8 runs on the CPU in place of a {option('precision')}; drop one of them"
            )
        members = [Pretrained.load(name) for name in names]
        for member in members:
            member.settings = _changed(member.settings, settings)
            member.model.to(hardware.device)
            if int8:
                quantise(member.model)
        # int8 picks its exact features from the whole batch, so there each window goes alone.
        reader = cls(members, hardware, decoder=decoder, batch_size=1 if int8 else batch_size)
        reader._names = [str(name) for name in names]
        return reader

    def answer(self, question: str, context: str, runners_up: int = 3) -> Prediction:
        """The best answer to one question.

        Args:
            question: What to ask.
            context: The passage to find the answer in.
            runners_up: How many other answers to list in the prediction.
        """
        if not (isinstance(question, str) and isinstance(context, str)):
            raise UserError("pass one question and one passage as text; `answer_all` takes many")
        return next(self.answer_all([Example("0", context, question)], runners_up))

    def answer_all(self, questions: Data, runners_up: int = 3) -> Iterator[Prediction]:
        """The best answer to each question, in order and as they come.

        Args:
            questions: A path, dicts, Examples, a DataFrame or a Dataset. No answers are needed.
            runners_up: How many other answers to list in each prediction.
        """
        return self._stream(_questions(questions), runners_up)

    def evaluate(self, gold: Data, **reading: Any) -> dict[str, Any]:
        """EM and F1 in percent, under `all` and for each of `domains`.

        `overlap` counts the questions whose passages metaqa trained this reader on.

        Args:
            gold: Labelled questions: a path, dicts, Examples, a DataFrame or a Dataset.
            **reading: As for `metaqa.load_examples`.
        """
        examples = load_examples(gold, **reading)
        about = {"gold": str(gold)} if isinstance(gold, str | os.PathLike) else {}
        overlap = self._overlap(about.get("gold", "gold"), examples)
        answers = _tracked(self._stream(iter(examples), 0), len(examples), "question")
        scores = score(examples, {e.id: a.text for e, a in zip(examples, answers, strict=True)})
        return scores | about | {"model": self._names, "decoder": self.decoder, "overlap": overlap}

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `Reader.load`, the commands and transformers can open.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a reader that was saved there before. Other files are left alone.
        """
        if not isinstance(folder, str | os.PathLike):
            raise UserError(f"cannot save to {folder!r:.60}; pass the path of a folder")
        member, path = self._single_model("saved"), Path(folder).expanduser().absolute()
        if (path / SETTINGS_FILE).is_file():
            if not overwrite:
                raise UserError(f"{folder}: holds a reader; pass overwrite=True or another folder")
        elif path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise UserError(f"{folder}: holds something other than a reader; pass another folder")
        settings = replace(member.settings, abstain_above=self.abstain_above)
        replace(member, settings=settings).save(path)

    def logits(self, member: Pretrained, windows: Windows) -> list[np.ndarray]:
        """Start and end logits, [2, length], of each window."""
        return _TorchBackend(member.model, self.hardware, self.batch_size)(windows)

    def decode(
        self, member: Pretrained, windows: Windows, logits: list[np.ndarray]
    ) -> list[Candidates]:
        """The candidates of each example."""
        bounds = np.searchsorted(windows.rows["example"], np.arange(len(windows.answer_tokens) + 1))
        return [
            decode(windows.rows[a:b], logits[a:b], windows.offsets, member.settings, self.decoder)
            for a, b in pairwise(bounds)
        ]

    def _overlap(self, name: str, scored: Sequence[Example]) -> int:
        trained_on = frozenset[str]().union(*(member._trained_on for member in self.members))
        return _warn_of_overlap(name, scored, trained_on)

    def _stream(self, questions: Iterator[Example], runners_up: int) -> Iterator[Prediction]:
        while examples := list(islice(questions, _QUESTIONS_AT_ONCE)):
            yield from self._answers(examples, self._windows(examples), runners_up)

    def _windows(self, examples: Sequence[Example]) -> list[Windows]:
        """For each member."""
        cut = [windower(examples) for windower in self._windowers]
        for windows in cut:
            warn_of_cut_questions(examples, windows)
        return cut

    def _answers(
        self,
        examples: Sequence[Example],
        windows: Sequence[Windows],
        runners_up: int = 0,
        backend: _Backend | None = None,
    ) -> list[Prediction]:
        """The one way from windows to answers: for prediction, validation and studies alike.

        `backend` gives a lone member's logits in place of its model.
        """
        by_member = [
            self.decode(member, cut, backend(cut) if backend else self.logits(member, cut))
            for member, cut in zip(self.members, windows, strict=True)
        ]
        return [
            choose(average(candidates), example.context, runners_up, self.abstain_above)
            for example, *candidates in zip(examples, *by_member, strict=True)
        ]

    def _single_model(self, use: str) -> Pretrained:
        member, *others = self.members
        if others or any(isinstance(layer, Int8Linear) for layer in member.model.modules()):
            kind = "an ensemble" if others else "an int8 reader"
            raise UserError(f"{kind} cannot be {use}; load one model, without int8")
        return member
