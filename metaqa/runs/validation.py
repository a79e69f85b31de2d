"""Scoring a model in training: as it stands, or after a few steps on each target domain."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.data.windows import Windows, warn_of_cut_questions
from metaqa.evaluation.abstention import fit_abstention
from metaqa.evaluation.calibration import fit_calibration
from metaqa.evaluation.metrics import score
from metaqa.examples import Example, Prediction
from metaqa.inference.backends.pytorch import TorchBackend
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.runs.inputs import Corpus, at_most, by_domain
from metaqa.settings import Decoder, OptimiserSettings, SamplingSettings
from metaqa.settings.commands import Config
from metaqa.storage.pretrained import Pretrained
from metaqa.training.algorithms import MultiTask
from metaqa.training.algorithms.cloning import clone
from metaqa.training.objective import Objective

log = logging.getLogger(__name__)
_REMEMBERED = 3


class Answerer:
    """Answers fixed questions again and again, without rerunning weights that it just ran."""

    def __init__(self, examples: Sequence[Example], member: Pretrained, decoder: Decoder) -> None:
        self.examples, self.decoder = examples, decoder
        self.windows = member.windower()(examples)
        warn_of_cut_questions(examples, self.windows)
        self._logits: dict[object, list[np.ndarray]] = {}

    def __call__(self, member: Pretrained, hardware: Hardware) -> list[Prediction]:
        """The best spans, without abstaining."""
        never_abstains = replace(member, settings=replace(member.settings, abstain_above=None))
        reader = Reader([never_abstains], hardware, decoder=self.decoder)
        backend = partial(self._remembered, TorchBackend(member.model, hardware))
        return reader._answers(self.examples, [self.windows], backend=backend)

    def _remembered(self, backend: TorchBackend, windows: Windows) -> list[np.ndarray]:
        sums = [w.detach().sum(dtype=torch.float64) for w in backend.model.parameters()]
        key = backend.hardware, tuple(torch.stack(sums).tolist())
        if key not in self._logits:
            if len(self._logits) == _REMEMBERED:
                del self._logits[next(iter(self._logits))]
            self._logits[key] = backend(windows)
        return self._logits[key]


def texts(
    examples: Sequence[Example], answers: Sequence[Prediction], abstain_above: float | None
) -> dict[str, str]:
    limit = float("inf") if abstain_above is None else abstain_above
    pairs = zip(examples, answers, strict=True)
    return {e.id: "" if answer.no_answer_margin > limit else answer.text for e, answer in pairs}


def abstention(
    examples: Sequence[Example], answers: Sequence[Prediction], otherwise: float | None
) -> float | None:
    """A threshold fitted on these questions, if some of them have no answer."""
    fits = any(example.unanswerable for example in examples)
    return fit_abstention(examples, answers) if fits else otherwise


def score_splits(
    member: Pretrained, answerers: dict[str, Answerer], fit_on: str | None, hardware: Hardware
) -> tuple[dict[str, Any], dict[str, dict[str, str]]]:
    """Scores and answers by split. First fits the member's abstention threshold on `fit_on`."""
    if answerers:
        log.info("Scoring %s.", ", ".join(answerers))
    spans = {split: answerer(member, hardware) for split, answerer in answerers.items()}
    threshold = member.settings.abstain_above
    if fit_on:
        threshold = abstention(answerers[fit_on].examples, spans[fit_on], threshold)
        member.settings = replace(member.settings, abstain_above=threshold)
    answers = {s: texts(a.examples, spans[s], threshold) for s, a in answerers.items()}
    return {s: score(a.examples, answers[s]) for s, a in answerers.items()}, answers


def calibrate(
    member: Pretrained, val: Answerer | None, folds: dict[str, Any], hardware: Hardware
) -> dict[str, Any] | None:
    """Calibrate on the validation questions or the folds, whichever are more. Says on which."""
    options: list[tuple[str, int, Any]] = []
    if val:
        options.append(
            ("val", len(val.examples), fit_calibration(val.examples, val(member, hardware)))
        )
    if folds:
        options.append(("folds", folds["scores"]["all"]["n"], folds.get("calibration")))
    if not (fitted := [option for option in options if option[2]]):
        return None
    source, questions, curve = max(fitted, key=lambda option: option[1])
    member.settings = replace(member.settings, calibration=curve)
    return {"on": source, "questions": questions}


class Validator:
    """Scores the model on the validation set during training."""

    def __init__(
        self, config: Config, corpus: Corpus, member: Pretrained, hardware: Hardware, full: Answerer
    ) -> None:
        self.config, self.member, self.hardware = config, member, hardware
        scoring = config.scoring
        self.parts: list[tuple[Answerer, Domain | None]] = [(full, None)]
        examples = at_most(full.examples, scoring.val_questions)
        if corpus.support:
            windower, support = member.windower(), by_domain(corpus.support)
            self.parts = [
                (
                    Answerer(group, member, scoring.decoder),
                    Domain.build(
                        support[name], windower(support[name]), False, config.sampling.empty_windows
                    ),
                )
                for name, group in by_domain(examples).items()
            ]
        elif scoring.val_questions:
            self.parts = [(Answerer(examples, member, scoring.decoder), None)]

    def __call__(self, model: SpanModel) -> dict[str, float]:
        examples: list[Example] = []
        answers: list[Prediction] = []
        for answerer, support in self.parts:
            member = replace(self.member, model=self._adapted(model, support) if support else model)
            examples += answerer.examples
            answers += answerer(member, self.hardware)
        threshold = self.member.settings.abstain_above
        if self.config.scoring.abstain_above == "auto":
            threshold = abstention(examples, answers, threshold)
        scores = score(examples, texts(examples, answers, threshold))
        each = {f"f1/{name}": domain["f1"] for name, domain in scores["domains"].items()}
        return {"em": scores["all"]["em"], "f1": scores["all"]["f1"], **each}

    def _adapted(self, model: SpanModel, support: Domain) -> SpanModel:
        """A throw-away copy, tuned on the same batches every time."""
        config, scoring = self.config, self.config.scoring
        torch.manual_seed(config.run.seed)
        size = min(config.optimiser.batch_size, len(support.windows))
        tuning = MultiTask(
            clone(model),
            Objective(config.objective, self.hardware, None, config.optimiser.micro_batch_size),
            Sampler(
                [support], SamplingSettings(), config.run.seed, config.objective.length_threshold
            ),
            OptimiserSettings(batch_size=size, lr=scoring.adapt_lr),
        )
        for step in range(scoring.adapt_steps):
            tuning.update(step, scoring.adapt_steps)
        return tuning.model
