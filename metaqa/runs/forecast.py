"""How long a run will take, estimated from a sample of its questions and one timed step."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from metaqa.adaptation.blend import blend_folds, fold_count, scored_labels
from metaqa.data.splits import at_most, by_domain
from metaqa.data.tasks.sampling import probabilities_by_size
from metaqa.data.tasks.training_set import TrainingSet
from metaqa.data.windows import Window, Windower
from metaqa.errors import option
from metaqa.examples import Example
from metaqa.modeling.batching import collate
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.lower_layers import shared_in
from metaqa.progress import duration
from metaqa.runs.comparison import COMPARED_DRAWS
from metaqa.runs.inputs import RunData
from metaqa.runs.task_validation import validation_protocol
from metaqa.settings import ObjectiveSettings
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig
from metaqa.settings.layers import resolve, with_settings
from metaqa.storage.pretrained import Pretrained
from metaqa.training import setup
from metaqa.training.algorithms.optimisers import ordinary_optimiser
from metaqa.training.objective import Objective

_log = logging.getLogger(__name__)
_SAMPLED_QUESTIONS = 48  # of each domain
_ADAPTING_PASSES = 6  # over an episode's labels, roughly
_TIMED_TOKENS = {"cpu": 768, "cuda": 6144}  # fewer would mostly time a pass's fixed cost
_TOO_LONG_FOR_A_CPU = 4 * 3600  # seconds


class Work(NamedTuple):
    """What a run has to do."""

    trained: float  # tokens, counted each time that they are trained on
    distinct: float  # the same, counted once
    scored: float  # tokens
    optimiser_steps: float


class Pace(NamedTuple):
    """How fast this machine does it, in seconds."""

    scoring: float  # for a token
    training: float  # for a token that is seen for the first time
    training_again: float  # and for one whose frozen layers' outputs are cached
    optimiser_step: float

    def seconds(self, work: Work) -> float:
        again = (work.trained - work.distinct) * self.training_again
        steps = work.optimiser_steps * self.optimiser_step
        return work.distinct * self.training + again + steps + work.scored * self.scoring


def announce_time(
    config: Config, data: RunData, start: Pretrained, hardware: Hardware, ranks: int
) -> None:
    """Say how long the run will take, and which preset is quicker if that is too long."""
    windower = start.windower()
    if start.has_new_head and config.loop.blend == "auto":  # then no blend is fitted
        config = with_settings(config, blend=1.0)
    work, sample = planned_work(config, data, windower)
    if not sample:
        return  # every passage is empty, which setting up the training will say
    with hardware.seeded(0), shared_in(None):
        pace = measured_pace(config, start, sample, hardware)
    shared = work._replace(trained=work.trained / ranks, distinct=work.distinct / ranks)
    seconds, teacher = pace.seconds(shared), ", and the teacher's time on top"
    teacher *= bool(config.teaching.teacher)
    _log.info("The whole run will take %s on this machine%s.", duration(seconds), teacher)
    preset = "quick" if isinstance(config, FinetuneConfig) else "laptop"
    is_sized = resolve(config.command, {}, preset).optimiser == config.optimiser
    if hardware.device.type == "cpu" and seconds > _TOO_LONG_FOR_A_CPU and not is_sized:
        _log.warning("That is long for a CPU; %s is sized for one.", option("preset", preset))


def planned_work(config: Config, data: RunData, windower: Windower) -> tuple[Work, list[Window]]:
    """The work, estimated from a sample of the questions, and the windows of that sample."""
    sets = list(data.training)
    if data.unlabelled:
        sets.append(TrainingSet("unlabelled", data.unlabelled, in_domain=True))
    sizes = [_size(part.examples, windower, config.sampling.empty_windows) for part in sets]
    if not (sample := [window for size in sizes for window in size.sample]):
        return Work(0, 0, 0, 0), []
    copies = np.array([setup.copies_of(config, part) for part in sets])
    counts, lengths = copies * [size.windows for size in sizes], [size.length for size in sizes]
    questions, shares = copies * [len(part.examples) for part in sets], [s.share for s in sets]
    by = questions if config.sampling.size_by == "questions" else counts
    probabilities = probabilities_by_size(
        [s.name for s in sets], by.tolist(), shares, config.sampling
    )
    epoch = counts @ [share is None for share in shares] / (1 - sum(filter(None, shares)))
    steps = setup.count_steps(config, epoch)
    windows = steps * setup.windows_a_step(config)
    if isinstance(config, FinetuneConfig) and config.target.folds:
        windows *= config.target.folds  # the folds together train on k - 1 times the labels
    windows *= len(blend_folds(data.labels, fold_count(config), config.run.seed)) or 1
    trained = windows * float(probabilities @ lengths)
    distinct = min(trained, float(counts @ lengths))
    batch = config.optimiser.batch_size
    if isinstance(config, MetaConfig) and config.meta.algorithm == "maml":
        trained, distinct = 2 * trained, 2 * distinct  # second derivatives cost as much again
    work = Work(trained, distinct, _scored(config, data, windower, steps), windows / batch)
    return Work(*np.add(work, _episodes(config, data, windower, steps)).tolist()), sample


def measured_pace(
    config: Config, start: Pretrained, sample: Sequence[Window], hardware: Hardware
) -> Pace:
    """Time a few windows of average length, on a throw-away copy of the model."""
    usual = np.mean([window.length for window in sample])
    count = math.ceil(_TIMED_TOKENS[hardware.device.type] / usual)
    scored = sorted(sample, key=lambda window: abs(window.length - usual))[:count]
    scored = scored[: hardware.micro_batch_size]
    windows = scored[: config.optimiser.batch_size]
    batch, network = collate(scored, hardware.device), start.copy().network.to(hardware.device)
    objective = Objective(ObjectiveSettings(), hardware)

    def timed(action: Callable[[], object]) -> float:
        began = time.perf_counter()
        action()
        next(network.parameters()).flatten()[0].item()  # waits for a GPU
        return time.perf_counter() - began

    def score() -> None:
        with network.evaluating(), hardware.autocast():
            network(batch)

    def train() -> None:
        objective.backward(network, windows, len(windows))

    scoring = min(timed(score) for _ in range(2)) / sum(batch.lengths)  # the first pass warms up
    setup.freeze(network.train(), config.optimiser)
    optimiser = ordinary_optimiser(network.trainable().values(), config.optimiser)
    tokens = sum(window.length for window in windows)
    first, again = timed(train) / tokens, timed(train) / tokens
    step = min(timed(optimiser.step) for _ in range(2))
    if cache := network.lower_cache:  # a new window also costs the frozen layers' forward pass
        first = again + scoring * cache.frozen_layers / (len(network.weights_by_layer()) - 2)
    else:
        first = again = min(first, again)
    return Pace(scoring, first, again, step)


class _Size(NamedTuple):
    windows: float
    length: float  # the mean, in tokens
    sample: list[Window]


def _size(examples: Sequence[Example], windower: Windower, empty: int | None = None) -> _Size:
    """`empty` is the most windows without the answer that a question is trained on."""
    sample = at_most(examples, _SAMPLED_QUESTIONS)
    cut = windower(sample)
    each = np.bincount(cut.rows["example"], minlength=1)
    kept = each if empty is None else np.minimum(each, empty + 1)
    windows = [Window(cut, row) for row in range(len(cut))]
    length = float(cut.rows["length"].mean()) if windows else 0.0
    return _Size(kept.sum() * len(examples) / len(sample), length, windows)


def _episodes(config: Config, data: RunData, windower: Windower, steps: int) -> Work:
    """That of adapting to the validation tasks, during training and in the last comparison."""
    if not (questions := [e for task in data.val_tasks.values() for e in task[:2]]):
        return Work(0, 0, 0, 0)
    size, protocol = _size(questions, windower), validation_protocol(config)
    rounds = 2 + ((steps - 1) // every if (every := config.loop.validate_every) else 0)
    compared = replace(protocol, shots=config.scoring.compare_shots, episodes=COMPARED_DRAWS)
    shots = protocol.draws() * rounds + compared.draws() * 2
    tokens = size.windows * size.length / len(questions) * len(data.val_tasks)
    passes = _ADAPTING_PASSES * len(data.val_tasks) * sum(shots)
    trained, scored = _ADAPTING_PASSES * sum(shots), len(shots) * (protocol.queries or 0)
    return Work(tokens * trained, 0, tokens * scored, passes / config.scoring.val_shots)


def _scored(config: Config, data: RunData, windower: Windower, steps: int) -> float:
    """The tokens of every scoring: before, during and after training."""

    def tokens(examples: Sequence[Example]) -> float:
        sizes = (_size(group, windower) for group in by_domain(examples).values())
        return sum(size.windows * size.length for size in sizes)

    total = sum(tokens(e) * (1 + (split in data.compared)) for split, e in data.scored.items())
    if data.val and (every := config.loop.validate_every):
        sample = at_most(data.scored[data.val], config.scoring.val_questions)
        total += (steps - 1) // every * tokens(sample)
    if config.loop.blend == "auto":
        total += tokens(scored_labels(data.labels))
    return total
