"""Answering questions with one model or an ensemble."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from metaqa.data.overlap import warn_of_overlap
from metaqa.data.reading.in_memory import Data, load_examples, stream_questions
from metaqa.data.windows import Windows, warn_of_cut_questions
from metaqa.errors import UserError, option
from metaqa.evaluation.calibration import confidence_summary, with_calibration
from metaqa.evaluation.metrics import score
from metaqa.examples import DocumentAnswer, Example, Prediction
from metaqa.inference.backends.pytorch import BATCH_SIZES, Backend, TorchBackend
from metaqa.inference.decoding import Candidates, average, choose, decode
from metaqa.progress import tracked
from metaqa.settings import Decoder, Precision, ReaderSettings
from metaqa.settings.layers import with_changes
from metaqa.storage.exported import CPU, Exported
from metaqa.storage.model_files import check_destination, is_export

if TYPE_CHECKING:  # an exported reader must not wait for torch
    from metaqa.documents.search import Documents
    from metaqa.modeling.hardware import Hardware
    from metaqa.storage.pretrained import Pretrained

QUESTIONS_AT_ONCE = 128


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
        self.batch_size = batch_size or BATCH_SIZES[hardware.device.type]
        self.results: dict[str, Any] = {}
        self._names: list[str] = []  # where the members were loaded from
        self._windowers = [member.windower() for member in members]
        thresholds = [t for m in members if (t := m.settings.abstain_above) is not None]
        self.abstain_above = fmean(thresholds) if thresholds else None
        self.min_confidence = 0.0

    @property
    def calibrated(self) -> bool:
        """Whether `confidence` is the chance of a right answer. An ensemble's never is."""
        return len(self.members) == 1 and bool(self.members[0].settings.calibration)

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
        min_confidence: float = 0.0,
        **settings: Any,
    ) -> Reader:
        """Open a saved model.

        Args:
            model: A hub name, a model folder, a run folder or an export. A list makes an ensemble.
            device: auto, cpu, cuda or cuda:N.
            precision: fp32, bf16, fp16, or auto for the fastest that the hardware has.
            decoder: exact, or robustqa for comparing with published figures.
            batch_size: Windows at once. None: 4 on the CPU, 128 on a GPU.
            int8: Run on the CPU with 8-bit weights: faster, and a little less accurate.
            min_confidence: Leave blank the answers whose confidence is lower, from 0 to 1.
            **settings: `max_answer_tokens`, `length_prior_weight` or `abstain_above`, in place of
                those saved with the model.
        """
        names = (
            list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        )
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise UserError(f"cannot load {model!r:.60}; pass a hub name or a folder, or a list")
        with_changes(ReaderSettings(), settings)  # a wrong one is refused before the slow part
        if not (isinstance(min_confidence, int | float) and 0 <= min_confidence <= 1):
            raise UserError(f"{option('min_confidence', min_confidence)}: pass 0 to 1")
        members, hardware = _members(names, device, precision, int8)
        for member in members:
            member.settings = with_changes(member.settings, settings)
        # int8 rounds by the range of the whole batch, so there each window goes alone.
        reader = cls(members, hardware, decoder=decoder, batch_size=1 if int8 else batch_size)
        reader._names, reader.min_confidence = [str(name) for name in names], min_confidence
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
        return self._stream(stream_questions(questions), runners_up)

    def ask(
        self,
        question: str,
        documents: Documents | str | os.PathLike[str],
        *,
        answers: int = 3,
        stretches: int | None = None,
        each: bool = False,
    ) -> list[DocumentAnswer]:
        """The best answers to one question in a set of documents, best first.

        Args:
            question: What to ask.
            documents: A file or a folder; or, to index them only once, `Documents.load(folder)`.
            answers: The most answers to give. Those that the reader leaves blank are not given.
            stretches: How many of the stretches that match the question best to read. None: 5,
                or with `each` 3 of each document.
            each: Give one answer for each document instead, in their order, blank or not.
        """
        from metaqa.documents.search import Documents
        from metaqa.inference.document_answers import ask_documents

        if not (isinstance(question, str) and question.strip()):
            raise UserError("pass one question as text, and then the documents")
        for name, count in (("answers", answers), ("stretches", stretches)):
            if count is not None and not (isinstance(count, int) and count > 0):
                raise UserError(f"{option(name, count)}: pass a whole number above 0")
        index = documents if isinstance(documents, Documents) else Documents.load(documents)
        return ask_documents(self._stream, question, index, answers, stretches, each)

    def evaluate(self, gold: Data, **reading: Any) -> dict[str, Any]:
        """EM and F1 in percent, under `all` and for each of `domains`.

        `overlap` counts the questions whose passages metaqa trained this reader on. `confidence`
        tells how many can be answered at 80, 90 and 95% precision, and from which confidence on.

        Args:
            gold: Labelled questions: a path, dicts, Examples, a DataFrame or a Dataset.
            **reading: As for `metaqa.load_examples`.
        """
        examples = load_examples(gold, **reading)
        about = {"gold": str(gold)} if isinstance(gold, str | os.PathLike) else {}
        overlap = self._overlap(about.get("gold", "gold"), examples)
        answers = list(tracked(self._stream(iter(examples), 0), len(examples), "question"))
        scores = score(examples, {e.id: a.text for e, a in zip(examples, answers, strict=True)})
        scores["confidence"] = confidence_summary(examples, answers, self.calibrated)
        return scores | about | {"model": self._names, "decoder": self.decoder, "overlap": overlap}

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `Reader.load`, the commands and transformers can open.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a reader that was saved there before. Other files are left alone.
        """
        member = self._to_save("saved")
        member.save(check_destination(folder, overwrite, export=False))

    def export(
        self,
        folder: str | Path,
        *,
        int8: bool = False,
        check: Data | None = None,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Write an ONNX reader, which `Reader.load` and the commands run without torch.

        Args:
            folder: A new or empty folder.
            int8: With 8-bit weights: smaller and faster, and a little less accurate.
            check: Questions on which to compare it with this reader. None: the built-in sample's.
            overwrite: Replace an export that was written there before.

        Returns:
            How many questions were compared, and how many got the same answer.
        """
        from metaqa.inference.export_check import export_reader

        member = self._to_save("exported")
        path = check_destination(folder, overwrite, export=True)
        return export_reader(member, self.hardware, path, int8, check)

    def logits(self, member: Pretrained, windows: Windows) -> list[np.ndarray]:
        """Start and end logits, [2, length], of each window."""
        if isinstance(member, Exported):
            return member.logits(windows)
        return TorchBackend(member.model, self.hardware, self.batch_size)(windows)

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
        trained_on = frozenset[str]().union(*(member.trained_on for member in self.members))
        return warn_of_overlap(name, scored, trained_on)

    def _stream(self, questions: Iterator[Example], runners_up: int) -> Iterator[Prediction]:
        while examples := list(islice(questions, QUESTIONS_AT_ONCE)):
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
        backend: Backend | None = None,
    ) -> list[Prediction]:
        """The one way from windows to answers: for prediction, validation and studies alike.

        `backend` gives a lone member's logits in place of its model.
        """
        by_member = [
            self.decode(member, cut, backend(cut) if backend else self.logits(member, cut))
            for member, cut in zip(self.members, windows, strict=True)
        ]
        return [
            self._judged(choose(average(found), example.context, runners_up, self.abstain_above))
            for example, *found in zip(examples, *by_member, strict=True)
        ]

    def _judged(self, best: Prediction) -> Prediction:
        """With its confidence calibrated. If that is too low, it becomes a blank's runner-up."""
        if self.calibrated:
            best = with_calibration(best, self.members[0].settings.calibration)
        if not best.text or best.confidence >= self.min_confidence:
            return best
        withheld = (replace(best, runners_up=()), *best.runners_up)[: len(best.runners_up)]
        return replace(best, text="", start=0, end=0, runners_up=withheld)

    def _to_save(self, use: str) -> Pretrained:
        member = self._single_model(use)
        return replace(member, settings=replace(member.settings, abstain_above=self.abstain_above))

    def _single_model(self, use: str) -> Pretrained:
        member, *others = self.members
        if isinstance(member, Exported):
            raise UserError(f"an export or an int8 reader cannot be {use}; load its source model")
        from metaqa.inference.backends.int8 import Int8Linear

        if others or any(isinstance(layer, Int8Linear) for layer in member.model.modules()):
            kind = "an ensemble" if others else "an int8 reader"
            raise UserError(f"{kind} cannot be {use}; load one model, without int8")
        return member


def _members(
    names: Sequence[str | Path], device: str, precision: Precision, int8: bool
) -> tuple[list[Any], Any]:
    """The models, ready to answer, and the hardware that they are on."""
    if exports := [name for name in names if is_export(name)]:
        if len(exports) < len(names):
            raise UserError(f"{exports[0]}: an ONNX export joins an ensemble of exports only")
        if device not in ("auto", "cpu") or precision not in ("auto", "fp32") or int8:
            raise UserError(
                f"{exports[0]}: an ONNX export runs on the CPU, as it was exported; drop "
                f"{option('device')}, {option('precision')} and {option('int8')}"
            )
        return [Exported.load(Path(name).expanduser()) for name in names], CPU

    from metaqa.inference.backends.int8 import as_int8
    from metaqa.modeling.hardware import Hardware
    from metaqa.storage.pretrained import Pretrained

    hardware = Hardware.choose("cpu" if int8 and device == "auto" else device, precision)
    if int8 and (hardware.device.type, hardware.precision) != ("cpu", "fp32"):
        raise UserError(
            f"int8 runs on the CPU in place of a {option('precision')}; drop one of them"
        )
    members = [Pretrained.load(name) for name in names]
    for member in members:
        member.model.to(hardware.device)
    return [as_int8(member) if int8 else member for member in members], hardware
