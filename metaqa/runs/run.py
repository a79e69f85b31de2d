"""What every run does around its training, and the run that trains a reader on many tasks."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import torch

from metaqa.adaptation.depth import with_top_layers
from metaqa.adaptation.episodes import EpisodeProtocol
from metaqa.adaptation.gradient import prepare_training
from metaqa.data.overlap import warn_of_overlap
from metaqa.errors import DivergedError, option
from metaqa.inference.adapter_choice import choose_adapter, refuse_gradient_settings
from metaqa.inference.adapting import about_to_learn
from metaqa.inference.loading import ready_to_answer
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.plugins import ObjectSetting
from metaqa.runs import forecast
from metaqa.runs.comparison import RESULT, START, as_compared, compare, comparison_protocol
from metaqa.runs.facts import describe_plan, run_facts
from metaqa.runs.inputs import RunData
from metaqa.runs.run_files import FORMAT_VERSION, run_record
from metaqa.runs.run_folder import RunFolder
from metaqa.runs.task_validation import TaskValidator, validation_protocol
from metaqa.runs.validation import Answerer, SplitResult, Validator, scored, scored_after_adapting
from metaqa.settings.commands import Config, MetaConfig
from metaqa.settings.layers import with_settings
from metaqa.settings.method import GRADIENT, HEAD_ALGORITHMS
from metaqa.storage.cards import model_card
from metaqa.storage.pretrained import Pretrained
from metaqa.training.callbacks import Callback
from metaqa.training.distributed import World
from metaqa.training.selection import Evaluator
from metaqa.training.trainer import Trainer

_log = logging.getLogger(__name__)


@dataclass
class TrainingResult:
    """The model that a run keeps, and how it came about. By default, nothing was trained."""

    model: Pretrained
    record: dict[str, Any]  # what was known before training
    kept: dict[str, Any] = field(default_factory=lambda: {"step": 0, "val_f1": None})
    steps: int = 0
    trained_on: dict[str, int] = field(default_factory=lambda: {"windows": 0, "tokens": 0})
    on_tasks: TaskValidator | None = None  # if tasks chose the weights
    comparison: dict[str, Any] | None = None  # with the start, if that was asked for


@dataclass
class Run(ABC):
    """The constructor loads the starting model. Call `train`, and pass its result to `finish`.

    Only the first rank scores and writes.
    """

    config: Config
    data: RunData
    hashes: dict[str, str]  # of the data
    hardware: Hardware
    world: World
    folder: RunFolder | None
    callbacks: Sequence[Callback]
    given: Collection[str]  # the settings that the user passed as flags or keywords

    def __post_init__(self) -> None:
        config, run = self.config, self.config.run
        self._began = time.monotonic()
        self.earlier = run_record(self.folder.path) if self.folder and run.resume else {}
        self.checkpoint = self.folder.saved_state() if self.folder else None
        self.exact = replace(self.hardware, precision="fp32")  # as `evaluate` will run it
        torch.manual_seed(run.seed)  # the same new head and discriminator on every rank
        if isinstance(run.model, ObjectSetting):
            self.start: Pretrained = run.model.value.copy()
        else:
            self.start = Pretrained.load(run.model, for_training=True, trust_code=run.trust_code)
        self.start = about_to_learn(self.start, chain(self.data.labels, *self.data.scored.values()))
        self.start.settings = replace(self.start.settings, windows=config.windows)
        if config.optimiser.top_layers == "auto" and "top_layers" in self.earlier:
            # A resumed run keeps the layers that it began with, even if `compile` has changed.
            config = with_settings(config, top_layers=self.earlier["top_layers"])
        self.config = with_top_layers(config, self.start, len(self.data.labels))
        tasks = self.data.val_tasks
        self._val_tasks = tasks and validation_protocol(config).usable(tasks)
        splits, decoder = self.data.scored if self.world.is_first else {}, config.scoring.decoder
        self.answerers = {name: Answerer(e, self.start, decoder) for name, e in splits.items()}

    @property
    def all_callbacks(self) -> Sequence[Callback]:
        """The user's, after the folder that logs and saves checkpoints."""
        return [self.folder, *self.callbacks] if self.folder else self.callbacks

    @abstractmethod
    def train(self) -> TrainingResult: ...

    def finish(self, trained: TrainingResult) -> Reader:
        """Score the kept model and write the folder, if there is one. The reader has `results`."""
        model, val = trained.model, self.data.val
        found = self.scores(model, list(self.answerers))
        if val in found:
            model.settings = replace(model.settings, abstain_above=found[val].abstain_above)
        results = {"format_version": FORMAT_VERSION} | trained.record
        results |= {"steps": trained.steps, "trained_on": trained.trained_on, "kept": trained.kept}
        results["scores"] = {split: each.scores for split, each in found.items()}
        if self.world.is_first:
            results |= self.further_results(trained)
        if model.settings.step_sizes:
            results["step_sizes"] = list(model.settings.step_sizes)
        model.card = model_card(results)
        folder = self.folder if self.world.is_first else None
        results["seconds"] = round(folder.seconds if folder else time.monotonic() - self._began, 1)
        if folder:
            predictions = {split: each.answers for split, each in found.items()}
            folder.save_outputs(model, self.data, predictions, results)
        reader = Reader([model], self.exact, decoder=self.config.scoring.decoder)
        reader.results = results
        return reader

    def further_results(self, trained: TrainingResult) -> dict[str, Any]:
        """The kept model's scores once it has adapted: to the validation domains, or tasks."""
        results, val, support = {}, self.data.val, self.data.support
        if val and support:
            examples, shots = self.data.scored[val], self.config.scoring.adapt_shots
            after = scored_after_adapting(self.config, trained.model, self.exact, support, examples)
            results["adapted"] = {"split": val, "shots": shots, "scores": after.scores}
        if trained.comparison:
            results["comparison"] = trained.comparison
        elif trained.on_tasks:
            results["episodes"] = trained.on_tasks.result_of(trained.model, trained.kept["val_f1"])
        return results

    def announce_time(self) -> None:
        if self.world.is_first:
            ranks = self.world.size
            forecast.announce_time(self.config, self.data, self.start, self.hardware, ranks)

    def facts(self, trainer: Trainer) -> dict[str, Any]:
        facts = run_facts(self.config, self.data, trainer.sampler, self.hardware, self.world)
        facts |= {"adapter": trainer.current().settings.adapter}
        return facts | trainer.notes | {"top_layers": self.config.optimiser.top_layers}

    def begin(
        self, facts: dict[str, Any], start: Pretrained, trained_on: frozenset[str], steps: int
    ) -> dict[str, Any]:
        """Record all that is known before training. `trained_on` has its passages' hashes."""
        splits = {name: answerer.examples for name, answerer in self.answerers.items()}
        overlap = {name: warn_of_overlap(name, part, trained_on) for name, part in splits.items()}
        record = facts | {"data": self.hashes, "overlap": overlap}
        if not self.world.is_first:
            return record
        for line in describe_plan(record, steps, self.folder.path if self.folder else None):
            _log.info("%s", line)
        if self.checkpoint is None:
            record |= self.measure_start(start)
        return self.folder.begin(record, self.checkpoint) if self.folder else record

    def measure_start(self, start: Pretrained) -> dict[str, Any]:
        """The starting model's scores. An `auto` abstention threshold is fitted to each split."""
        asked, before = self.config.scoring.abstain_above, {}
        for split in self.data.compared:
            _log.info("Scoring the starting model on %s.", split)
            answerer, threshold = self.answerers[split], None if asked == "auto" else asked
            spans = answerer(start, self.exact)
            before[split] = scored(answerer.examples, spans, threshold, asked == "auto").scores
        return {"before": before}

    def supervise(self, trainer: Trainer, record: dict[str, Any]) -> TrainingResult:
        """Run a trainer with this run's log, validation and checkpoints."""
        if recipe := record.get("recipe"):  # a resumed run keeps the blend that it began with
            trainer.follow(self.world.from_first(recipe))
        validator: Evaluator | None = None
        current, support = trainer.current, self.data.support
        if self._val_tasks:
            validator = TaskValidator(self.config, current, self.hardware, self._val_tasks)
        elif val := self.answerers.get(self.data.val or ""):
            validator = Validator(self.config, current, self.hardware, val, support)
            if record["adapter"] != GRADIENT and not support:
                _log.warning(
                    "Validation scores the model without adapting it; to use %s there, pass %s.",
                    *(record["adapter"], option("adapt_shots")),
                )
        try:
            model = trainer.run(self.all_callbacks, validator, self.checkpoint)
        except DivergedError:
            if self.folder and self.world.is_first:
                card = model_card(record | {"diverged": True})
                self.folder.save_model(replace(trainer.kept(), card=card))
            raise
        loop = trainer.loop
        assert loop and loop.selector.best
        kept = {"step": loop.selector.best.step, "val_f1": loop.selector.best_f1}
        on_tasks = validator if isinstance(validator, TaskValidator) else None
        return TrainingResult(model, record, kept, loop.steps, loop.trained_on(), on_tasks)

    def scores(self, model: Pretrained, splits: Sequence[str]) -> dict[str, SplitResult]:
        """The validation split may fit the abstention threshold, and the others then use it."""
        if splits:
            _log.info("Scoring %s.", ", ".join(splits))
        found, threshold = {}, model.settings.abstain_above
        for split in sorted(splits, key=lambda split: split != self.data.val):
            answerer = self.answerers[split]
            fit = split == self.data.val and self.config.scoring.abstain_above == "auto"
            spans = answerer(model, self.exact)
            found[split] = scored(
                answerer.examples, spans, threshold, fit, model.heads.abstain_above
            )
            threshold = found[split].abstain_above
        return {split: found[split] for split in splits}


class TrainingRun(Run):
    """`meta` and `multitask`: an algorithm trains the starting model on many tasks."""

    def train(self) -> TrainingResult:
        config, data, start = self.config, self.data, self.start
        shots = config.scoring.compare_shots
        rival = (start.copy(), comparison_protocol(config, data.val_tasks)) if shots else None
        if isinstance(config, MetaConfig) and config.meta.algorithm in HEAD_ALGORITHMS:
            ready_to_answer(start, self.exact)  # questions without a head keep their answers
        else:
            self.announce_time()
        start.network.to(self.hardware.device)
        how = self.hardware, self.world, bool(self.folder)
        trainer = prepare_training(config, start, data.training, data.unlabelled, *how)
        model, of_validation = trainer.current(), {"adapt_lr", "adapt_steps"}
        refuse_gradient_settings(choose_adapter(model), of_validation.intersection(self.given))
        record = self.begin(self.facts(trainer), trainer.start, model.trained_on, trainer.steps)
        trained = self.supervise(trainer, record)
        return self._compared(trained, *rival) if rival else trained

    def _compared(
        self, trained: TrainingResult, start: Pretrained, protocol: EpisodeProtocol
    ) -> TrainingResult:
        """The better of the two, with its better adapter."""
        start.network.to(self.hardware.device)
        models, found = {START: start, RESULT: trained.model}, None
        if self.world.is_first:
            found = compare(self.config, models, self.hardware, self.data.val_tasks, protocol)
        comparison: Any = self.world.from_first(found)
        name, kept = RESULT, trained.kept
        if comparison["better"] == START and self.config.loop.start_competes:
            name, kept = START, {"step": 0, "val_f1": None, "by": "comparison"}
            start.settings = replace(start.settings, recipe=trained.model.settings.recipe)
        model = as_compared(models[name], name, comparison)
        record = trained.record | {"adapter": model.settings.adapter}
        return replace(trained, model=model, record=record, kept=kept, comparison=comparison)
