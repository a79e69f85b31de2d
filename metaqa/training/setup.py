"""From a config and its questions to tasks, reader settings and an algorithm."""

import inspect
import logging
import math
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from metaqa.data.augmentation.copies import augment
from metaqa.data.cache import training_windows
from metaqa.data.targets import every_occurrence
from metaqa.data.tasks.building import name_tasks, restyled_copies
from metaqa.data.tasks.domain import Domain
from metaqa.data.tasks.sampling import Sampler
from metaqa.data.tasks.task import tasks_from, with_two_passages
from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.evaluation.lengths import fit_length_prior, fit_max_answer_tokens
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.plugins import import_object, own_settings
from metaqa.runs.inputs import Corpus
from metaqa.settings import AugmentSettings, MetaSettings, ReaderSettings, TaskSettings
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig, MultitaskConfig
from metaqa.training.adversary import Adversary
from metaqa.training.algorithms import META_ALGORITHMS, Algorithm, MetaAlgorithm, MultiTask
from metaqa.training.algorithms.few_shot import FewShot
from metaqa.training.distributed import World
from metaqa.training.objective import Objective

log = logging.getLogger(__name__)
_USUAL = ReaderSettings()


def build_sampler(
    config: Config, corpus: Corpus, windower: Windower, cache: bool = True
) -> Sampler:
    """The run's tasks. Without `cache`, windows are neither read from the disk nor saved to it."""
    chosen, seed = set(config.questions.augment_tasks), config.run.seed
    names = [training.name for training in corpus.training]
    if unknown := sorted(chosen - {"all", "indomain", "oodomain", *names}):
        raise UserError(f"{option('augment_tasks', unknown)}: the tasks are {', '.join(names)}")
    building = task_settings(config)
    task_names = name_tasks([part.examples for part in corpus.training], building, seed)
    tasks = []
    for training in corpus.training:
        examples = training.examples + restyled_copies(training.examples, building.restyle)
        kinds = {"all", "indomain" if training.in_domain else "oodomain", training.name}
        augmentation = config.augmentation if chosen & kinds else AugmentSettings()
        if cache:
            windows = training_windows(examples, windower, augmentation, seed)
        else:
            windows = windower([*examples, *augment(examples, augmentation, seed)])
        targets = training.targets
        if config.objective.every_occurrence:
            pairs = zip_longest(targets, examples)
            targets = [target or every_occurrence(example) for target, example in pairs]
        windows = replace(windows, targets=targets)
        empty = config.sampling.empty_windows
        task = Domain.build(examples, windows, training.in_domain, empty, seed)
        tasks.append(replace(task, share=training.share))
    built = tasks_from(tasks, task_names) if task_names else []
    if isinstance(config, MetaConfig) and config.meta.needs_queries:
        built = with_two_passages(built)
    return Sampler(tasks, config.sampling, seed, config.objective.length_threshold, built=built)


def task_settings(config: Config) -> TaskSettings:
    return config.building if isinstance(config, MetaConfig | MultitaskConfig) else TaskSettings()


def fit_reader_settings(
    config: Config, tasks: Sequence[Domain], start: ReaderSettings = _USUAL
) -> ReaderSettings:
    """Decoding settings from the training answers, but for replayed ones, and from `start`."""
    own, scoring = [task for task in tasks if task.share is None], config.scoring
    longest = scoring.max_answer_tokens
    if longest == "auto":
        needed = [fit_max_answer_tokens(task.answer_tokens) for task in own]
        longest = max(
            [start.max_answer_tokens, *(n for n in needed if n > _USUAL.max_answer_tokens)]
        )
    prior = fit_length_prior(np.concatenate([task.answer_tokens for task in own]), longest)
    threshold = scoring.abstain_above
    if threshold == "auto":
        threshold = start.abstain_above
        if threshold is None and any(task.has_unanswerable for task in own):
            threshold = 0.0  # where "no answer" is likeliest, until validation gives a better one
    return ReaderSettings(config.windows, longest, prior, scoring.length_prior_weight, threshold)


def count_steps(config: Config, sampler: Sampler) -> int:
    if isinstance(config, MetaConfig):
        return config.meta.episodes
    assert isinstance(config, MultitaskConfig | FinetuneConfig)
    batches = config.length.epochs * sampler.epoch_windows / config.optimiser.batch_size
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


def step_sizes(config: Config, start: ReaderSettings) -> tuple[float, ...]:
    """The start's learned step sizes, if this run's steps will follow them."""
    if not start.step_sizes or config.optimiser.step_sizes == "equal":
        return ()
    if isinstance(config, MetaConfig) and not config.meta.episode_shots:
        log.warning("The model's step sizes are dropped: they need %s.", option("episode_shots"))
        return ()
    return start.step_sizes


def build_algorithm(
    config: Config, model: SpanModel, sampler: Sampler, hardware: Hardware, world: World
) -> Algorithm:
    settings = config.optimiser
    if settings.top_layers:
        if config.run.compile or settings.freeze_encoder:
            other = option("compile" if config.run.compile else "freeze_encoder")
            raise UserError(f"pass {option('top_layers')} or {other}, not both")
        model.train_top(settings.top_layers)
    if settings.freeze_encoder:
        model.freeze_encoder()
    if config.run.compile:
        model.compile_training(config.windows.window_tokens)
    adversary = None
    if config.adversary.adversary != "off":
        if len(sampler.domains) > 1:
            shape = model.width, config.windows.window_tokens
            adversary = Adversary(config.adversary, sampler.in_domain, *shape, hardware.device)
        else:
            log.warning("The adversary is off: there is only one domain.")
    objective = Objective(config.objective, hardware, adversary, settings.micro_batch_size)
    if not isinstance(config, MetaConfig):
        return MultiTask(model, objective, sampler, settings, world=world)
    kind, own = _algorithm_class(config.meta)
    kind = FewShot if config.meta.episode_shots else kind
    meta = [config.meta] if issubclass(kind, MetaAlgorithm) else []
    return kind(model, objective, sampler, settings, *meta, world=world, **own)


def _algorithm_class(meta: MetaSettings) -> tuple[type[Algorithm], dict[str, Any]]:
    """The class that the settings name, and the values of its own fields."""
    kind = META_ALGORITHMS.get(meta.algorithm) or import_object(meta.algorithm)
    if not isinstance(kind, type) or not issubclass(kind, Algorithm) or inspect.isabstract(kind):
        raise UserError(
            f"{meta.algorithm}: an algorithm is a subclass of metaqa.MetaAlgorithm, or of "
            "metaqa.Algorithm, that defines `update`"
        )
    supplied = [field.name for field in fields(MetaAlgorithm)]
    return kind, own_settings(meta.algorithm, kind, meta.algorithm_settings, supplied)
