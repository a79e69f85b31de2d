"""From a config and its questions to tasks, reader settings and an algorithm."""

import inspect
import logging
import math
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import zip_longest
from typing import Any

from metaqa.data.cache import training_windows
from metaqa.data.targets import every_occurrence
from metaqa.data.tasks.building import name_tasks, with_copies
from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.data.tasks.task import tasks_from, with_two_passages
from metaqa.data.tasks.training_set import TrainingSet
from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.examples import without_questions
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.plugins import import_object, own_settings
from metaqa.settings import (
    AugmentSettings,
    MetaSettings,
    OptimiserSettings,
    TaskSettings,
)
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig, MultitaskConfig
from metaqa.storage.changes import Changes
from metaqa.storage.pretrained import Pretrained
from metaqa.store import lasting_store
from metaqa.training.adversary import Adversary
from metaqa.training.algorithms import META_ALGORITHMS, Algorithm, MetaAlgorithm, MultiTask
from metaqa.training.algorithms.few_shot import FewShot
from metaqa.training.distributed import World
from metaqa.training.objective import Objective

log = logging.getLogger(__name__)


def build_sampler(
    config: Config,
    sets: Sequence[TrainingSet],
    windower: Windower,
    cache: bool = True,
    changes: Changes = Changes(),  # noqa: B008
) -> Sampler:
    """The run's tasks. Without `cache`, windows are neither read from the disk nor saved to it."""
    chosen, seed = set(config.questions.augment_tasks), config.run.seed
    names = [training.name for training in sets]
    if unknown := sorted(chosen - {"all", "indomain", "oodomain", *names}):
        raise UserError(f"{option('augment_tasks', unknown)}: the tasks are {', '.join(names)}")
    building = task_settings(config)
    task_names = name_tasks([part.examples for part in sets], building, seed)
    domains, store = [], lasting_store(cache and config.run.keep_text)
    windower = windower.rewriting(None)  # `changes` rewrite the questions here
    for number, training in enumerate(sets):
        examples = with_copies(training.examples, building)
        examples = without_questions(examples) if config.read.hide_questions else examples
        augmentation = _augmentation(config, training)
        tasks = task_names[number] if task_names else [training.name] * len(examples)
        read = changes.for_training(examples, tasks, seed)
        windows = training_windows(read, windower, augmentation, seed, store)
        targets = training.targets
        if config.objective.every_occurrence:
            pairs = zip_longest(targets, examples)
            targets = [target or every_occurrence(example) for target, example in pairs]
        windows = replace(windows, targets=targets)
        empty = config.sampling.empty_windows
        domain = Domain.build(examples, windows, training.in_domain, empty, seed)
        domains.append(replace(domain, share=training.share))
    built = tasks_from(domains, task_names) if task_names else []
    if isinstance(config, MetaConfig) and config.meta.needs_queries:
        built = with_two_passages(built)
    threshold = config.objective.length_threshold
    return Sampler(domains, config.sampling, seed, threshold, built=built, store=store)


def copies_of(config: Config, training: TrainingSet) -> int:
    """How many training questions each of this set's becomes, itself included."""
    augmentation = _augmentation(config, training)
    augmented = augmentation.copies * (augmentation.augment != "none")
    building = task_settings(config)
    return (1 + augmented) * (1 + len(building.restyle)) * (1 + building.hidden_copies)


def _augmentation(config: Config, training: TrainingSet) -> AugmentSettings:
    kinds = {"all", "indomain" if training.in_domain else "oodomain", training.name}
    return config.augmentation if kinds & set(config.questions.augment_tasks) else AugmentSettings()


def task_settings(config: Config) -> TaskSettings:
    return config.building if isinstance(config, MetaConfig | MultitaskConfig) else TaskSettings()


def count_steps(config: Config, epoch_windows: float) -> int:
    if isinstance(config, MetaConfig):
        return config.meta.episodes
    assert isinstance(config, MultitaskConfig | FinetuneConfig)
    batches = config.length.epochs * epoch_windows / config.optimiser.batch_size
    return config.length.steps or max(math.ceil(batches), config.length.min_steps)


def windows_a_step(config: Config) -> int:
    batch = config.optimiser.batch_size
    if not isinstance(config, MetaConfig):
        return batch
    meta = config.meta
    if meta.episode_shots:
        return meta.tasks_per_episode * (meta.inner_steps + meta.needs_queries) * batch
    if meta.algorithm not in ("fomaml", "maml"):  # a user's own is taken to be like Reptile
        return meta.tasks_per_episode * meta.inner_steps * batch
    return meta.tasks_per_episode * (meta.inner_steps * meta.support_size + batch)


def _step_sizes(config: Config, start: Pretrained) -> tuple[float, ...]:
    """The starting model's learned step sizes, if this run's steps will follow them."""
    sizes = start.settings.step_sizes
    if not sizes or config.optimiser.step_sizes == "equal":
        return ()
    if isinstance(config, MetaConfig) and not config.meta.episode_shots:
        log.warning("The model's step sizes are dropped: they need %s.", option("episode_shots"))
        return ()
    if len(sizes) != (needed := len(start.network.weights_by_layer())):
        raise UserError(
            f"the model has {len(sizes)} step sizes and needs {needed}; "
            f"pass {option('step_sizes', 'equal')}"
        )
    return sizes


def freeze(network: SpanModel, settings: OptimiserSettings) -> None:
    """Leave trainable only the layers that the settings ask for."""
    assert settings.top_layers != "auto"
    if settings.top_layers:
        network.train_top(settings.top_layers)
    if settings.freeze_encoder:
        network.freeze_encoder()


def build_algorithm(
    config: Config, start: Pretrained, sampler: Sampler, hardware: Hardware, world: World
) -> Algorithm:
    """The algorithm that will train `start`'s network, in place."""
    settings, model = config.optimiser, start.network
    if settings.top_layers and (config.run.compile or settings.freeze_encoder):
        other = option("compile" if config.run.compile else "freeze_encoder")
        raise UserError(f"pass {option('top_layers')} or {other}, not both")
    freeze(model, settings)
    if config.run.compile:
        model.compile_training(config.windows.window_tokens)
    adversary = None
    if config.adversary.adversary != "off":
        if len(sampler.domains) > 1:
            shape = model.width, config.windows.window_tokens
            adversary = Adversary(
                config.adversary,
                sampler.in_domain,
                *shape,
                hardware.device,
                sampler.domain_probabilities().tolist(),
            )
        else:
            log.warning("The adversary is off: there is only one domain.")
    objective = Objective(config.objective, hardware, adversary, settings.micro_batch_size)
    shared: dict[str, Any] = {"world": world, "layer_step_sizes": _step_sizes(config, start)}
    if not isinstance(config, MetaConfig):
        return MultiTask(model, objective, sampler, settings, **shared)
    kind, own = algorithm_class(config.meta)
    kind = FewShot if config.meta.episode_shots else kind
    meta = [config.meta] if issubclass(kind, MetaAlgorithm) else []
    return kind(model, objective, sampler, settings, *meta, **shared, **own)


def algorithm_class(meta: MetaSettings) -> tuple[type[Algorithm], dict[str, Any]]:
    """The class that the settings name, and the values of its own fields."""
    kind = META_ALGORITHMS.get(meta.algorithm) or import_object(meta.algorithm)
    if not isinstance(kind, type) or not issubclass(kind, Algorithm) or inspect.isabstract(kind):
        raise UserError(
            f"{meta.algorithm}: an algorithm is a subclass of metaqa.MetaAlgorithm, or of "
            "metaqa.Algorithm, that defines `update`"
        )
    supplied = [field.name for field in fields(MetaAlgorithm)]
    return kind, own_settings(meta.algorithm, kind, meta.algorithm_settings, supplied)
