"""Gradient tuning as an adapter: a few epochs of ordinary training, blended with the start."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

from metaqa.adaptation.blend import blend_folds, fit_blend, fold_count
from metaqa.adaptation.depth import with_top_layers
from metaqa.adaptation.teacher import with_teacher_targets
from metaqa.data.tasks.training_set import TrainingSet, training_sets
from metaqa.errors import UserError, option
from metaqa.examples import Example
from metaqa.inference.loading import build_pipeline
from metaqa.inference.pipeline import Pipeline
from metaqa.inference.reader import Reader
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.lower_layers import LowerLayerCache
from metaqa.settings import ReadSettings
from metaqa.settings.commands import Config, FinetuneConfig, QuestionSettings, TargetSettings
from metaqa.settings.inheritance import inheritable_settings, with_inherited
from metaqa.settings.layers import resolve, with_settings
from metaqa.storage.pretrained import Pretrained
from metaqa.training.distributed import World
from metaqa.training.trainer import Trainer

# Settings about a run's files and questions, which mean nothing to an adapter.
_OF_A_RUN = {f.name for group in (TargetSettings, ReadSettings) for f in fields(group)}
_OF_A_RUN |= {f.name for f in fields(QuestionSettings)} - {"augment_tasks"}
_OF_A_RUN |= {"model", "data", "out", "resume", "overwrite", "device", "unlabelled", "adapt_shots"}


@dataclass
class GradientTuning:
    """An `Adapter` that follows the recipe in `config`. The other fields are a run's to set."""

    config: Config
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that it was built from
    replay: Sequence[TrainingSet] = ()  # of the source domains, mixed into every batch
    unlabelled: Sequence[Example] = ()  # for the teacher to answer
    world: World = field(default_factory=World)
    cache: bool = False  # keep windows and the teacher's answers on the disk
    lower_cache: LowerLayerCache | None = None  # outputs of this model's frozen layers so far
    run: Callable[[Trainer], Pretrained] = Trainer.run  # where a run logs, validates and saves
    recipe: dict[str, Any] | None = None  # the blend that a resumed run has fitted already

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "GradientTuning":
        """With `finetune`'s defaults, but for these settings and their `preset`."""
        own = dict(settings)
        if others := sorted(own.keys() & _OF_A_RUN):
            raise UserError(f"adapting takes no {option(others[0])}; `metaqa.finetune` does")
        preset = own.pop("preset", None)
        return cls(resolve("finetune", own, preset), settings)

    def adapt(self, reader: Reader, support: Sequence[Example]) -> Reader:
        assert reader.hardware
        start = reader.single_model("tuned")
        config = with_inherited(self.config, inheritable_settings(start.settings))
        config = with_top_layers(config, start, len(support))
        cache, top = self.lower_cache, config.optimiser.top_layers
        fits = cache and isinstance(top, int) and cache.frozen_layers == start.network.depth - top
        start.network.lower_cache = cache if fits else None
        hardware = replace(
            Hardware.choose(str(reader.hardware.device), config.run.precision),
            matmul=reader.hardware.matmul,
            micro_batch_size=config.optimiser.micro_batch_size,
        )
        own = training_sets("train", support, in_domain=False) if support else []
        sets, shared = [*own, *self.replay], (self.world, self.cache, self.recipe)
        trainer = prepare_training(config, start, sets, self.unlabelled, hardware, *shared)
        self.lower_cache = start.network.lower_cache
        return Reader([self.run(trainer)], reader.hardware, decoder=reader.decoder)


def prepare_training(
    config: Config,
    start: Pretrained,
    sets: Sequence[TrainingSet],
    unlabelled: Sequence[Example],
    hardware: Hardware,
    world: World,
    cache: bool,
    recipe: dict[str, Any] | None = None,
) -> Trainer:
    """A trainer for `start`, with the teacher's targets and the blend that the config asks for."""
    with_targets = sets
    if config.teaching.teacher:
        with_targets = with_teacher_targets(config, sets, unlabelled, hardware, cache)
    start = replace(start, settings=replace(start.settings, windows=config.windows))
    if config.run.compile:  # torch.compile brings kernels of its own
        hardware = replace(hardware, matmul="torch")
    trainer = Trainer(config, start, with_targets, hardware, world, cache)
    if config.loop.blend != "auto":
        return trainer
    if unlabelled or start.has_new_head:  # the start lacks too much of what is learned to blend in
        recipe = {"blend": 1.0, "start_f1": None}
    elif not recipe:
        labels = [example for part in sets if part.share is None for example in part.examples]
        recipe = fit_blend(
            build_pipeline([start], hardware, config.scoring.decoder),
            labels,
            blend_folds(labels, fold_count(config), config.run.seed),
            partial(_tuned_without, config, start, sets, hardware),
        )
    trainer.follow(recipe)
    return trainer


def _tuned_without(
    config: Config,
    start: Pretrained,
    sets: Sequence[TrainingSet],
    hardware: Hardware,
    held_out: Sequence[Example],
) -> Pipeline:
    """A copy of the start, tuned on the other labels for as many epochs, with no blend."""
    assert isinstance(config, FinetuneConfig)
    left_out, count = set(held_out), config.loop.blend_folds
    rest = [replace(s, examples=[e for e in s.examples if e not in left_out]) for s in sets]
    steps = config.length.steps and math.ceil(config.length.steps * (count - 1) / count)
    config = with_settings(config, blend=1, steps=steps, compile=False)
    model = start.copy()
    model.network.lower_cache = cache = start.network.lower_cache
    tuned = Trainer(config, model, rest, hardware).run()
    tuned.network.lower_cache = cache
    return build_pipeline([tuned], hardware, config.scoring.decoder)
