"""From a config and its questions to tasks, reader settings and an algorithm."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from metaqa.data.cache import training_windows
from metaqa.data.sampling import Sampler
from metaqa.data.task import Task
from metaqa.data.windows import Windower
from metaqa.errors import UserError, option
from metaqa.evaluation.calibration import fit_length_prior, fit_max_answer_tokens
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.runs.corpus import Corpus
from metaqa.settings import AugmentSettings, ReaderSettings
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig, MultitaskConfig
from metaqa.training.adversary import Adversary
from metaqa.training.algorithms import META_ALGORITHMS, Algorithm, MultiTask
from metaqa.training.distributed import World
from metaqa.training.objective import Objective

log = logging.getLogger(__name__)


def build_sampler(config: Config, corpus: Corpus, windower: Windower) -> Sampler:
    chosen, seed = set(config.questions.augment_tasks), config.run.seed
    names = [training.name for training in corpus.training]
    if unknown := sorted(chosen - {"all", "indomain", "oodomain", *names}):
        raise UserError(f"{option('augment_tasks', unknown)}: the tasks are {', '.join(names)}")
    tasks = []
    for training in corpus.training:
        kinds = {"all", "indomain" if training.in_domain else "oodomain", training.name}
        augmentation = config.augmentation if chosen & kinds else AugmentSettings()
        windows = training_windows(training.examples, windower, augmentation, seed)
        task = Task.build(
            training.examples, windows, training.in_domain, config.sampling.empty_windows, seed
        )
        tasks.append(replace(task, share=training.share))
    return Sampler(tasks, config.sampling, seed, config.objective.length_threshold)


def fit_reader_settings(config: Config, tasks: Sequence[Task]) -> ReaderSettings:
    """Decoding settings from the training answers, replayed ones aside."""
    own = [task for task in tasks if task.share is None]
    longest = config.scoring.max_answer_tokens
    if longest == "auto":
        longest = max(fit_max_answer_tokens(task.answer_tokens) for task in own)
    prior = fit_length_prior(np.concatenate([task.answer_tokens for task in own]), longest)
    # Until validation data gives a better threshold: abstain where "no answer" is likeliest.
    abstain_above = 0.0 if any(task.has_unanswerable for task in own) else None
    weight = config.scoring.length_prior_weight
    return ReaderSettings(config.windows, longest, prior, weight, abstain_above)


def count_steps(config: Config, sampler: Sampler) -> int:
    if isinstance(config, MetaConfig):
        return config.meta.episodes
    assert isinstance(config, MultitaskConfig | FinetuneConfig)
    batches = config.length.epochs * sampler.epoch_windows / config.optimiser.batch_size
    return config.length.steps or math.ceil(batches)


def windows_a_step(config: Config) -> int:
    batch = config.optimiser.batch_size
    if not isinstance(config, MetaConfig):
        return batch
    meta = config.meta
    if meta.algorithm == "reptile":
        return meta.tasks_per_episode * meta.inner_steps * batch
    return meta.tasks_per_episode * (meta.inner_steps * meta.support_size + batch)


def build_algorithm(
    config: Config, model: SpanModel, sampler: Sampler, hardware: Hardware, world: World
) -> Algorithm:
    settings = config.optimiser
    if settings.freeze_encoder:
        model.freeze_encoder()
    adversary = None
    if config.adversary.adversary != "off":
        if len(sampler.tasks) > 1:
            shape = model.width, config.windows.window_tokens
            adversary = Adversary(config.adversary, sampler.in_domain, *shape, hardware.device)
        else:
            log.warning("The adversary is off: there is only one domain.")
    objective = Objective(config.objective, hardware, adversary, settings.micro_batch_size)
    if isinstance(config, MetaConfig):
        kind = META_ALGORITHMS[config.meta.algorithm]
        return kind(model, objective, sampler, settings, config.meta, world=world)
    return MultiTask(model, objective, sampler, settings, world=world)
