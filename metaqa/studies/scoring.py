"""Scoring a model on a split: one pass of the network, then each decoder."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from metaqa.data.overlap import warn_of_overlap
from metaqa.data.splits import by_domain
from metaqa.data.windows import Windows
from metaqa.errors import UserError
from metaqa.evaluation.metrics import score_question
from metaqa.examples import Example, Prediction
from metaqa.files import atomic
from metaqa.inference.backends.pytorch import TorchBackend
from metaqa.inference.loading import build_pipeline, load_model
from metaqa.modeling.hardware import Hardware
from metaqa.runs.per_domain import domain_folder
from metaqa.settings import Decoder
from metaqa.storage.model_files import load_settings, locate
from metaqa.storage.pretrained import Pretrained
from metaqa.studies.records import Answers, Scored
from metaqa.training.selection import blended


class Scorer:
    """Scores one model on a split under every decoder."""

    def __init__(
        self,
        model: str,
        overrides: dict[str, Any],
        hardware: Hardware,
        start: str | None = None,
        top_layers: int | None = None,
    ) -> None:
        """`start` is the model that this one was trained from, for a `blend` in `overrides`.

        With `top_layers`, the outputs of the layers below those are shared with other runs.
        """
        self.model, self.hardware = load_model(model, hardware), hardware
        network, overrides = self.model.network, dict(overrides)
        if (blend := overrides.pop("blend", 1)) < 1 and start:
            before = Pretrained.load(start).network.to(hardware.device).state_dict()
            network.load_state_dict(blended(before, network.state_dict(), blend))
        if top_layers:
            network.train_top(top_layers)
        self.model.settings = settings = replace(self.model.settings, **overrides)
        # None for a foreign model, even if `load_model` found that it knows how to abstain.
        saved = load_settings(locate(model)).abstain_above
        self._if_all_answerable = replace(
            settings, abstain_above=overrides.get("abstain_above", saved)
        )
        if overrides.get("length_prior_weight") and not settings.length_prior:
            raise UserError(f"{model} has no length prior; train it, or drop length_prior_weight")

    def score(
        self,
        examples: list[Example],
        questions: str,
        data: dict[str, str],
        saved_logits: Path,
        has_unanswerable: bool,
    ) -> Scored:
        """`saved_logits` lets arms that differ in decoding alone share the network's work.

        A model that metaqa did not save abstains only on a split that `has_unanswerable` questions.
        """
        model = self.model
        if not has_unanswerable:
            model = replace(model, settings=self._if_all_answerable)
        started = time.perf_counter()
        windows = self.model.windower()(examples)
        logits, decoders = self._logits(saved_logits, windows), {}
        for decoder in get_args(Decoder):
            pipeline = build_pipeline([model], self.hardware, decoder)
            decoders[decoder] = answer_records(
                examples, pipeline.answers_from(examples, windows, logits)
            )
        return Scored(
            questions=questions,
            data=data,
            device=self.hardware.device.type,
            precision=self.hardware.precision,
            seconds=round(time.perf_counter() - started, 1),
            decoders=decoders,
            overlap=warn_of_overlap(questions, examples, self.model.trained_on),
            has_unanswerable=has_unanswerable,
        )

    def _logits(self, path: Path, windows: Windows) -> list[np.ndarray]:
        """Those saved at `path`. If it is missing or damaged, they are computed and saved."""
        ends = np.cumsum(windows.rows["length"])
        with suppress(OSError, ValueError, EOFError):
            if (saved := np.load(path)).shape == (2, ends[-1]):
                return np.split(saved, ends[:-1], axis=1)
        logits = TorchBackend(self.model.network, self.hardware).logits(windows)
        with atomic(path) as staged:
            np.save(staged, np.concatenate(logits, axis=1))
        return logits


@dataclass(frozen=True)
class DomainScorer:
    """As `Scorer`, for a model a domain: each answers its own domain's questions."""

    folder: Path
    overrides: dict[str, Any]
    hardware: Hardware
    start: str | None
    top_layers: int | None

    def score(
        self,
        examples: list[Example],
        questions: str,
        data: dict[str, str],
        saved_logits: Path,
        has_unanswerable: bool,
    ) -> Scored:
        parts = {}
        for domain, group in by_domain(examples).items():
            if not (run := domain_folder(self.folder, domain)).is_dir():
                raise UserError(f"no model was tuned for {domain}; score only the tuned domains")
            scorer = Scorer(str(run), self.overrides, self.hardware, self.start, self.top_layers)
            logits = run / "logits" / saved_logits.name
            parts[domain] = scorer.score(group, questions, data, logits, has_unanswerable)

        def in_order(decoder: str, field: str) -> list[Any]:
            values = {d: iter(getattr(part.decoders[decoder], field)) for d, part in parts.items()}
            return [next(values[example.domain]) for example in examples]

        whole = {
            "seconds": round(sum(part.seconds for part in parts.values()), 1),
            "overlap": sum(part.overlap for part in parts.values()),
            "decoders": {
                decoder: Answers(**{key: in_order(decoder, key) for key in Answers.model_fields})
                for decoder in get_args(Decoder)
            },
        }
        return parts[examples[0].domain].model_copy(update=whole)


def answer_records(examples: list[Example], predictions: list[Prediction]) -> Answers:
    pairs = zip(examples, predictions, strict=True)
    scores = [score_question(example, {example.id: best.text}) for example, best in pairs]
    return Answers(
        em=[int(em) for em, _ in scores],
        f1=[round(f1, 5) for _, f1 in scores],
        words=[len(prediction.text.split()) for prediction in predictions],
        start=[prediction.start for prediction in predictions],
        end=[prediction.end for prediction in predictions],
    )
