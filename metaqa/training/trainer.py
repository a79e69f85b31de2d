"""One training, put together from its settings: the same for every command and for adapting."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from metaqa.data.overlap import passage_hashes
from metaqa.data.tasks.training_set import TrainingSet
from metaqa.errors import UserError
from metaqa.inference.adapter_choice import choose_adapter
from metaqa.inference.adapting import trained_for, without_heads
from metaqa.inference.fitting import fit_decoding
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.settings.commands import Config, FinetuneConfig, MetaConfig
from metaqa.settings.inheritance import recipe_to_record
from metaqa.settings.layers import with_settings
from metaqa.settings.method import GRADIENT
from metaqa.storage.pretrained import Pretrained
from metaqa.training import setup
from metaqa.training.callbacks import Callback
from metaqa.training.distributed import World
from metaqa.training.loop import TrainingLoop
from metaqa.training.selection import Evaluator, on_host

_log = logging.getLogger(__name__)


class Trainer:
    """Trains the network of `start` in place, and gives the model that is to be kept.

    With `cache`, the windows of large data sets are kept on the disk. `notes` are facts about the
    recipe, for a run's record.
    """

    def __init__(
        self,
        config: Config,
        start: Pretrained,
        sets: Sequence[TrainingSet],
        hardware: Hardware,
        world: World = World(),  # noqa: B008  (it is frozen)
        cache: bool = False,
    ) -> None:
        is_adapting = isinstance(config, FinetuneConfig)
        if not is_adapting:  # the algorithm trains the network as its adapter will use it
            kind = setup.algorithm_class(config.meta)[0] if isinstance(config, MetaConfig) else None
            start = start.changed_by(_adapter_to_train_for(config, start, kind))
            start.changes = start.changes.showing([])
        self.config, self.start, self.world = config, start, world
        self.notes: dict[str, Any] = {}
        self.sampler = setup.build_sampler(config, sets, start.windower(), cache, start.changes)
        self.steps = setup.count_steps(config, self.sampler.epoch_windows)
        self._loaded_weights = set(start.network.state_dict())
        self.algorithm = setup.build_algorithm(config, start, self.sampler, hardware, world)
        start.check_layers()
        passages = passage_hashes(example for part in sets for example in part.examples)
        own = [domain for domain in self.sampler.domains if domain.share is None]  # not replayed
        lengths, blanks = [d.answer_tokens for d in own], any(d.has_unanswerable for d in own)
        self._model = replace(start, trained_on=start.trained_on | passages, has_new_head=False)
        if any(weight.requires_grad for weight in start.network.qa.parameters()):
            settings = fit_decoding(start.settings, config.scoring, lengths, blanks)
            self._model = replace(without_heads(self._model), settings=settings)
        if not is_adapting:
            self._model = self._with_new_adapter(self._model)
        self.loop: TrainingLoop | None = None

    def follow(self, recipe: dict[str, Any]) -> None:
        """Take the blend that has been fitted to the labels, and note how it came about."""
        self.config = with_settings(self.config, blend=recipe["blend"])
        self.notes["recipe"] = recipe

    def run(
        self,
        callbacks: Sequence[Callback] = (),
        evaluator: Evaluator | None = None,
        checkpoint: dict[str, Any] | None = None,
    ) -> Pretrained:
        """Train, from the beginning or from a checkpoint, which is emptied to free its memory."""
        self.loop = TrainingLoop(self.algorithm, self.steps, self.config.loop, callbacks, evaluator)
        torch.manual_seed(self.config.run.seed + (self.world.rank + 1) * 2**20)  # its own dropout
        if checkpoint:
            self.loop.load_state_dict(checkpoint)
            selector = self.loop.selector
            if selector.best and not selector.best.learned and self.algorithm.learned_state():
                _log.warning(
                    "This checkpoint lacks the learned state of its best step, %d. If that step "
                    "stays the best, the model is saved without that state.",
                    selector.best.step,
                )
            checkpoint.clear()
            _log.info("Resuming after step %d.", self.loop.step)
        self.loop.run()
        self.world.copy_from_first(self.algorithm.model.parameters())
        kept = self.kept()
        kept.settings, kept.learned = self.world.from_first((kept.settings, kept.learned))
        return kept

    def current(self) -> Pretrained:
        """The model as it stands in training, for validation."""
        return self._with(on_host(self.algorithm.learned_state()), self.algorithm.layer_step_sizes)

    def kept(self) -> Pretrained:
        """The selected model, once the loop has ended or diverged. It holds no training state."""
        assert self.loop and self.loop.selector.best
        best = self.loop.selector.best
        model = self._with(best.learned, best.step_sizes)
        if model.adapter:  # the algorithm may have changed its arguments
            model = trained_for(model, model.adapter)
        return replace(model, network=SpanModel(model.network.qa).eval())

    def _with(self, learned: dict[str, Any], step_sizes: tuple[float, ...]) -> Pretrained:
        """The model with this learned state, and any parameters that the algorithm added."""
        model, weights = self._model, self.algorithm.model.state_dict()
        added = {name: w.cpu() for name, w in weights.items() if name not in self._loaded_weights}
        settings = replace(model.settings, step_sizes=step_sizes)
        model = replace(model, settings=settings, learned=model.learned | learned | added)
        return self.algorithm.finished(model)

    def _with_new_adapter(self, model: Pretrained) -> Pretrained:
        """The adapter that was asked for, or the algorithm's, in place of the starting model's."""
        adapter = _adapter_to_train_for(self.config, self.start, self.algorithm)
        if model.changes.adding(adapter) is not model.changes:
            raise UserError(
                "an adapter that changes the network or its input is needed before training; "
                "name it in the algorithm's class, as `adapter = ...`"
            )
        model = trained_for(replace(model, learned={}), adapter)
        abstains = any(domain.has_unanswerable for domain in self.sampler.domains)
        is_tuned = model.settings.adapter == GRADIENT
        recipe = recipe_to_record(self.config, abstains) if is_tuned else {}
        model.settings = replace(model.settings, recipe=recipe)
        if self.config.read.hide_questions or setup.task_settings(self.config).hidden_copies:
            model.settings = replace(model.settings, needs_no_question=True)
        before = self.start.settings.adapter
        if self.start.learned or before not in ("", GRADIENT, model.settings.adapter):
            _log.warning(
                "The starting model's adapter and learned state are not kept: they belong to the "
                "algorithm that trained it."
            )
        return model


def _adapter_to_train_for(config: Config, start: Pretrained, algorithm: Any) -> Any:
    """The one that the user names, or else the algorithm's. The baseline's is gradient tuning."""
    asked, settings = config.adapting.adapter, config.adapting.adapter_settings
    if asked == "auto":
        asked = getattr(algorithm, "adapter", None) or GRADIENT
    return choose_adapter(start, asked, {} if asked == GRADIENT else settings)
