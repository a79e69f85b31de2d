"""The Reader: what users hold. It checks their arguments, and hands the work on."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from metaqa.data.overlap import warn_of_overlap
from metaqa.data.reading.in_memory import Data, load_examples, stream_questions
from metaqa.data.windows import Window
from metaqa.errors import UserError, option
from metaqa.evaluation.calibration import confidence_summary
from metaqa.evaluation.metrics import score
from metaqa.examples import DocumentAnswer, Example, Prediction
from metaqa.heads.head import Heads
from metaqa.inference.adapter_choice import (
    adapter_name,
    changes_weights,
    choose_adapter,
    is_gradient_tuning,
    refuse_export,
)
from metaqa.inference.adapting import about_to_learn, as_adapted, copy_to_adapt, view_to_adapt
from metaqa.inference.loading import build_pipeline, load_models
from metaqa.inference.pipeline import Pipeline
from metaqa.settings import DEFAULT_READER, Decoder, Precision, ReaderSettings
from metaqa.settings.commands import COMMON_SETTINGS
from metaqa.settings.layers import with_changes
from metaqa.storage.exported import Exported
from metaqa.storage.saving import check_destination, save_export, save_model

if TYPE_CHECKING:  # an exported reader must not wait for torch
    from metaqa.documents.search import Documents
    from metaqa.modeling.batching import Batch
    from metaqa.modeling.hardware import Hardware
    from metaqa.modeling.model import SpanModel
    from metaqa.storage.pretrained import Pretrained


class Reader:
    """Finds the answer to a question in a passage of any length.

    Get one from `Reader.load`, or from `metaqa.finetune`, `meta_train` or `multitask`. One that
    was just trained has its run's scores and facts in `results`, and one that was just
    adapted names its `adapter` there.

    >>> reader = Reader.load()
    >>> reader.answer(question="Who keeps bees?", context="The miller keeps bees.").text
    'The miller'
    """

    def __init__(
        self,
        models: Sequence[Pretrained | Exported],
        hardware: Hardware | None,
        *,
        decoder: Decoder = "exact",
        batch_size: int | None = None,
    ) -> None:
        if decoder not in get_args(Decoder):
            raise UserError(f"unknown decoder {decoder!r}; pass exact or robustqa")
        self.models, self.hardware = list(models), hardware
        self.decoder, self.batch_size = decoder, batch_size
        self.pipeline = build_pipeline(models, hardware, decoder, batch_size)
        self.results: dict[str, Any] = {}
        self.sources: list[str] = []  # where the models were loaded from

    @property
    def calibrated(self) -> bool:
        """Whether `confidence` is the probability of a right answer. An ensemble's never is."""
        return bool(self.pipeline.calibration(of_heads=bool(self.models[0].heads.fitted)))

    @property
    def network(self) -> SpanModel:
        """The torch module, for an adapter to change."""
        return self.single_model("changed").network

    @property
    def learned(self) -> dict[str, Any]:
        """What the training algorithm learned beside the weights. It is saved with the model."""
        return self.single_model("adapted").learned

    @classmethod
    def load(
        cls,
        model: str | Path | Sequence[str | Path] = DEFAULT_READER,
        *,
        device: str = "auto",
        precision: Precision = "fp32",
        decoder: Decoder = "exact",
        batch_size: int | None = None,
        int8: bool = False,
        min_confidence: float | None = None,
        trust_code: bool = False,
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
                None: as the model was saved.
            trust_code: Import the code that the model needs to answer. It can do anything.
            **settings: `max_answer_tokens`, `length_prior_weight` or `abstain_above`, in place of
                those saved with the model. With `abstain_above=None`, it always answers.
        """
        names = (
            list(model) if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        )
        if not names or not all(isinstance(name, str | os.PathLike) for name in names):
            raise UserError(f"cannot load {model!r:.60}; pass a hub name or a folder, or a list")
        if min_confidence is not None:
            settings["min_confidence"] = min_confidence
        _check_counts(batch_size=batch_size)
        with_changes(ReaderSettings(), settings)  # a wrong one is refused before the slow part
        models, hardware = load_models(names, device, precision, int8, trust_code)
        for loaded in models:
            loaded.settings = with_changes(loaded.settings, settings)
            if "abstain_above" in settings:
                loaded.heads = replace(loaded.heads, abstain_above=loaded.settings.abstain_above)
        # int8 rounds by the range of the whole batch, so there each window goes alone.
        reader = cls(models, hardware, decoder=decoder, batch_size=1 if int8 else batch_size)
        reader.sources = [str(name) for name in names]
        return reader

    def answer(
        self, question: str = "", context: str | None = None, runners_up: int = 3
    ) -> Prediction:
        """The best answer to one question.

        Args:
            question: What to ask. A reader that has learned from rows without one needs none.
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
        return self.pipeline.stream(stream_questions(questions), runners_up)

    def ask(
        self,
        question: str,
        documents: Documents | str | os.PathLike[str],
        *,
        answers: int = 3,
        stretches: int | None = None,
        each: bool = False,
        keep: bool = True,
    ) -> list[DocumentAnswer]:
        """The best answers to one question in a set of documents, best first.

        Args:
            question: What to ask.
            documents: A file or a folder; or, to index them only once, `Documents.load(folder)`.
            answers: The most answers to give. Those that the reader leaves blank are not given.
            stretches: How many of the chunks that match the question best to read. None: 5,
                or with `each` 24 of each document, which is all of a short one.
            each: Give one answer for each document instead, in their order, blank or not.
            keep: Keep the text of PDF and Word files in the cache folder, for the next time.
        """
        from metaqa.documents.search import Documents
        from metaqa.inference.document_answers import ask_documents

        if not (isinstance(question, str) and question.strip()):
            raise UserError("pass one question as text, and then the documents")
        _check_counts(answers=answers, stretches=stretches)
        if not isinstance(documents, Documents):
            documents = Documents.load(documents, keep=keep)
        return ask_documents(self.pipeline.stream, question, documents, answers, stretches, each)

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
        overlap = self.count_overlap(about.get("gold", "gold"), examples)
        answers = self.pipeline.answers(examples)
        scores = score(examples, {e.id: a.text for e, a in zip(examples, answers, strict=True)})
        scores["confidence"] = confidence_summary(examples, answers, self.calibrated)
        return scores | about | {"model": self.sources, "decoder": self.decoder, "overlap": overlap}

    def adapt(
        self,
        support: Data,
        *,
        adapter: Any = "auto",
        seed: int | None = None,
        trust_code: bool = False,
        **settings: Any,
    ) -> Reader:
        """A new reader that has learned from a few labelled questions. This one stays as it is.

        Args:
            support: Labelled questions: a path, dicts, Examples, a DataFrame or a Dataset.
            adapter: gradient, head, or an `Adapter` of your own: as MODULE:CLASS, a class or an
                instance. auto: the one that the model was trained for; else the head if the
                questions repeat and no setting is gradient tuning's, and otherwise gradient.
            seed: Decides every random choice. None: 0, or inside an adapter the run's own.
            trust_code: Import the adapter that a saved model names. It can do anything.
            **settings: The adapter's arguments; for gradient tuning, `finetune`'s, such as `lr`.
                Any adapter takes `precision`, `micro_batch_size` and the settings of decoding.
        """
        examples, (start, *others) = _trainable(support), self.models
        if others:
            raise UserError("an ensemble cannot be adapted; load one model")
        # Inside an adapter, the call that is under way has set these.
        common = dict(start.adapter.settings) if is_gradient_tuning(start.adapter) else {}
        common |= {key: settings[key] for key in COMMON_SETTINGS & settings.keys()}
        common |= {} if seed is None else {"seed": seed}
        chosen = choose_adapter(start, adapter, settings, examples, trust_code, common)
        if examples or getattr(chosen, "unlabelled", None):
            adapted = self._adapted_by(chosen, examples, common)
        elif changes_weights(chosen):
            adapted = self._holding(self.single_model("adapted").copy())
        else:
            adapted = self.sharing(replace(start))
        adapted.results = {"adapter": adapter_name(chosen)}
        return adapted

    def _adapted_by(self, adapter: Any, support: list[Example], common: dict[str, Any]) -> Reader:
        start, copies = about_to_learn(self.models[0], support), changes_weights(adapter)
        if copies and isinstance(start, Exported):
            refuse_export()
        with self.hardware.seeded(common.get("seed", 0)) if self.hardware else nullcontext():
            if copies:
                model = about_to_learn(self.single_model("adapted"), support)
                given = self._holding(copy_to_adapt(model, adapter, support, common))
            else:
                given = self.sharing(view_to_adapt(start, adapter, support, common))
            adapted = adapter.adapt(given, support)
        if not isinstance(adapted, Reader):
            raise UserError(f"the adapter gave {adapted!r:.40}; its `adapt` must return a Reader")
        if not copies:
            return adapted.sharing(as_adapted(adapted.models[0], start, adapter, support))
        result = adapted.single_model("adapted")
        result.check_layers()
        return self._holding(as_adapted(result, model, adapter, support))

    def with_heads(self, heads: Heads) -> Reader:
        """A reader that shares this one's network, and has these heads in place of its own."""
        if len(self.models) > 1:
            raise UserError("an ensemble cannot be adapted; load one model")
        return self.sharing(replace(self.models[0], heads=heads))

    def batches(self, questions: Data, size: int = 8) -> list[Batch]:
        """The labelled windows of these questions, in order, as batches for `network`.

        Args:
            questions: Labelled questions: a path, dicts, Examples, a DataFrame or a Dataset.
            size: Windows in a batch.
        """
        from metaqa.modeling.batching import packs

        _check_counts(size=size)
        device = next(self.network.parameters()).device
        windows = self.pipeline.finders[0].windows(_trainable(questions))
        return list(packs([Window(windows, row) for row in range(len(windows))], device, size))

    def token_states(self, questions: Data, layers: Sequence[int] = (-1,)) -> list[np.ndarray]:
        """The encoder's states, [layers, tokens, width], for each window of these questions.

        Args:
            questions: A path, dicts, Examples, a DataFrame or a Dataset. No answers are needed.
            layers: 0 for the embeddings, 1 for the first layer, and so on; -1 for the last.
        """
        finder, *others = self.pipeline.finders
        if others:
            raise UserError("an ensemble has no token states; load one model")
        windows = finder.windows(list(stream_questions(questions)))
        found = finder.backend.read(windows, layers)
        return [np.stack(np.split(states, len(layers), 1)) for states, _ in found]

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `Reader.load`, the commands and transformers can open.

        An export is saved as an export, with any heads that it has gained.

        Args:
            folder: A new or empty folder.
            overwrite: Replace a reader that was saved there before. Other files are left alone.
        """
        model, *others = self.models
        if isinstance(model, Exported) and not others and not self.hardware:
            save_export(model, check_destination(folder, overwrite, export=True))
        else:
            save_model(self.single_model("saved"), check_destination(folder, overwrite, False))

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
        from metaqa.inference.export_check import export_model

        model = self.single_model("exported")
        assert self.hardware
        path = check_destination(folder, overwrite, export=True)
        return export_model(model, self.hardware, path, int8, check)

    def count_overlap(self, name: str, scored: Sequence[Example]) -> int:
        """How many of the questions are on passages that it was trained on. Any gets a warning."""
        trained_on = frozenset[str]().union(*(model.trained_on for model in self.models))
        return warn_of_overlap(name, scored, trained_on)

    def single_model(self, use: str) -> Pretrained:
        """The one torch model. Any other kind of reader is told that it cannot be `use`d."""
        model, *others = self.models
        if isinstance(model, Exported):
            raise UserError(f"an export or an int8 reader cannot be {use}; load its source model")
        from metaqa.inference.backends.int8 import Int8Linear

        if others or any(isinstance(layer, Int8Linear) for layer in model.network.modules()):
            kind = "an ensemble" if others else "an int8 reader"
            raise UserError(f"{kind} cannot be {use}; load one model, without int8")
        return model

    def sharing(self, model: Pretrained | Exported) -> Reader:
        """A reader for a model that has this one's network. It shares the back end too."""
        other, [finder] = copy(self), self.pipeline.finders
        windower = finder.windower.rewriting(model.changes.rewriter())
        finder = replace(finder, windower=windower, settings=model.settings, heads=model.heads)
        other.models, other.pipeline = [model], Pipeline.of([finder])
        other.results, other.sources = {}, []
        return other

    def _holding(self, model: Pretrained) -> Reader:
        assert self.hardware
        model.network.to(self.hardware.device)
        return Reader([model], self.hardware, decoder=self.decoder, batch_size=self.batch_size)


def _trainable(data: Data) -> list[Example]:
    """The questions that have a label to learn from. A list of Examples is aligned already."""
    ready = isinstance(data, list | tuple) and all(isinstance(row, Example) for row in data)
    examples: Any = data if ready else load_examples(data)
    trainable = [example for example in examples if example.trainable]
    if examples and not trainable:
        raise UserError("none of the questions has an answer in its passage; label some")
    return trainable


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, int) and count > 0):
            raise UserError(f"{option(name, count)}: pass a whole number above 0")
