"""Scoring a model during a run: as it stands, or once it has adapted to each target domain."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from metaqa.adaptation.gradient import GradientTuning
from metaqa.data.splits import at_most, by_domain
from metaqa.data.windows import warn_of_cut_questions
from metaqa.errors import DivergedError, option
from metaqa.evaluation.abstention import UNFITTED_THRESHOLD, answer_texts, best_threshold
from metaqa.evaluation.metrics import score
from metaqa.examples import Example, Prediction
from metaqa.inference.adapter_choice import choose_adapter, is_gradient_tuning
from metaqa.inference.backends.pytorch import TorchBackend
from metaqa.inference.loading import build_pipeline
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.progress import Progress, quietly
from metaqa.settings import Decoder
from metaqa.settings.commands import COMMON_SETTINGS, Config, FinetuneConfig, ScoringSettings
from metaqa.settings.layers import resolve
from metaqa.storage.pretrained import Pretrained

_log = logging.getLogger(__name__)
_REMEMBERED = 3  # sets of weights


def reader_in_run(config: Config, model: Pretrained, hardware: Hardware) -> Reader:
    """A reader that answers in fp32, as `evaluate` would."""
    return Reader([model], replace(hardware, precision="fp32"), decoder=config.scoring.decoder)


def common_settings(config: Config, hardware: Hardware) -> dict[str, Any]:
    """The run's settings that every adapter follows, for `Reader.adapt`."""
    both = vars(config.scoring) | vars(hardware)
    return {name: both[name] for name in sorted(COMMON_SETTINGS)}


class Answerer:
    """Answers a fixed set of questions, and caches the logits of the last few sets of weights."""

    def __init__(self, examples: Sequence[Example], model: Pretrained, decoder: Decoder) -> None:
        self.examples, self.decoder = examples, decoder
        self._cut(model)

    def _cut(self, model: Pretrained) -> None:
        self._changes, self.windows = model.changes, model.windower()(self.examples)
        warn_of_cut_questions(self.examples, self.windows)
        self._logits: dict[object, list[np.ndarray]] = {}

    def __call__(self, model: Pretrained, hardware: Hardware) -> list[Prediction]:
        """The best spans, without abstaining."""
        if model.changes != self._changes:
            self._cut(model)
        sums = [w.detach().sum(dtype=torch.float64) for w in model.network.qa.parameters()]
        key = hardware, tuple(torch.stack(sums).tolist())
        if key not in self._logits:
            if len(self._logits) == _REMEMBERED:
                del self._logits[next(iter(self._logits))]
            self._logits[key] = self._computed(TorchBackend(model.network, hardware))
        pipeline = build_pipeline([model], hardware, self.decoder).always_answering()
        return pipeline.answers_from(self.examples, self.windows, self._logits[key])

    def _computed(self, backend: TorchBackend) -> list[np.ndarray]:
        logits: list[np.ndarray] = []
        rows, size = np.arange(len(self.windows)), 4 * backend.hardware.scoring_batch_size
        with Progress(len(rows), "window") as progress:
            for part in np.split(rows, range(size, len(rows), size)):
                logits += backend.logits(self.windows.select(part))
                progress.advance(len(part))
        return logits


class SplitResult(NamedTuple):
    """One split's result."""

    scores: dict[str, Any]
    answers: dict[str, str]  # by id
    abstain_above: float | None  # the threshold that they were given under


def scored(
    examples: Sequence[Example],
    spans: Sequence[Prediction],
    threshold: float | None,
    fit: bool,
    of_heads: float | None = UNFITTED_THRESHOLD,
) -> SplitResult:
    """Score the spans. With `fit`, the threshold is refitted if any question is unanswerable."""
    threshold = best_threshold(examples, spans, threshold) if fit else threshold
    answers = answer_texts(examples, spans, threshold, of_heads)
    return SplitResult(score(examples, answers), answers, threshold)


def scored_after_adapting(
    config: Config,
    model: Pretrained,
    hardware: Hardware,
    support: Sequence[Example],
    examples: Sequence[Example],
) -> SplitResult:
    """Each domain is answered by a throw-away copy, adapted to that domain's `support`."""
    reader, common = reader_in_run(config, model, hardware), common_settings(config, hardware)
    labels, groups = by_domain(support), by_domain(examples)
    spans: list[Prediction] = []
    for name, group in groups.items():
        windows = len(reader.pipeline.finders[0].windows(labels[name]))
        adapter = validation_adapter(config, model, hardware, windows)
        try:
            with quietly():
                adapted = reader.adapt(
                    labels[name], adapter=adapter, seed=config.run.seed, **common
                )
        except DivergedError:  # of the throw-away copy, and so no reason to end the run
            _log.warning("Adapting to %s diverged; lower %s.", name, option("adapt_lr"))
            spans += [Prediction()] * len(group)
            continue
        spans += adapted.pipeline.always_answering().answers(group)
    in_order = [example for group in groups.values() for example in group]
    fit = config.scoring.abstain_above == "auto"
    return scored(in_order, spans, model.settings.abstain_above, fit)


def validation_adapter(config: Config, model: Pretrained, hardware: Hardware, windows: int) -> Any:
    """The model's own adapter. Gradient tuning is cut short, unless the model has a recipe.

    That takes `adapt_steps` plain steps at `adapt_lr`, with the run's own objective and layers.
    A batch has at most `windows`, which is about how many the labels have.
    """
    if not is_gradient_tuning(adapter := choose_adapter(model)):
        return adapter
    steps, scoring = config.optimiser, config.scoring
    usual, cache = ScoringSettings(), model.network.lower_cache
    is_usual = (scoring.adapt_steps, scoring.adapt_lr) == (usual.adapt_steps, usual.adapt_lr)
    if is_usual and model.settings.recipe and not isinstance(config, FinetuneConfig):
        own = {"precision": hardware.precision, "micro_batch_size": steps.micro_batch_size}
        return GradientTuning(resolve("finetune", own), lower_cache=cache)
    settings = {
        **vars(config.objective),
        **{"steps": scoring.adapt_steps, "lr": scoring.adapt_lr, "precision": hardware.precision},
        **{"schedule": "constant", "warmup": 0, "blend": 1, "seed": config.run.seed},
        "batch_size": min(steps.batch_size, windows),
        "micro_batch_size": steps.micro_batch_size,
        "top_layers": steps.top_layers,
        "freeze_encoder": steps.freeze_encoder,
        "empty_windows": config.sampling.empty_windows,
    }
    return GradientTuning(resolve("finetune", settings), lower_cache=cache)


class Validator:
    """The training loop's evaluator. `current` gives the model that is being trained."""

    def __init__(
        self,
        config: Config,
        current: Callable[[], Pretrained],
        hardware: Hardware,
        whole: Answerer,
        support: Sequence[Example],
    ) -> None:
        self.config, self.current, self.hardware, self.support = config, current, hardware, support
        self.answerer = whole
        if most := config.scoring.val_questions:
            self.answerer = Answerer(at_most(whole.examples, most), current(), whole.decoder)

    def __call__(self, _network: SpanModel) -> dict[str, float]:
        model, examples = self.current(), self.answerer.examples
        if self.support:
            found = scored_after_adapting(self.config, model, self.hardware, self.support, examples)
        else:
            spans, fit = self.answerer(model, self.hardware), self.config.scoring.abstain_above
            found = scored(examples, spans, model.settings.abstain_above, fit == "auto")
        each = {f"f1/{name}": domain["f1"] for name, domain in found.scores["domains"].items()}
        return {"em": found.scores["all"]["em"], "f1": found.scores["all"]["f1"], **each}
