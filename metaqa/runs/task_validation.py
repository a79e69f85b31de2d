"""Validating a model by what it is trained for: learning new tasks from a few labels."""

import logging
from collections.abc import Callable
from typing import Any

from metaqa.adaptation.episodes import Adapting, EpisodeProtocol, remembering, score_episodes
from metaqa.data.tasks.episodes import Tasks
from metaqa.errors import DivergedError, option
from metaqa.inference.adapter_choice import changes_weights
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.runs.validation import common_settings, reader_in_run, validation_adapter
from metaqa.settings.commands import Config
from metaqa.storage.pretrained import Pretrained
from metaqa.store import Store, TemporaryStore

_log = logging.getLogger(__name__)
_DRAWS, _QUERIES = 2, 16


def validation_protocol(config: Config) -> EpisodeProtocol:
    """The same episodes, whatever the run's seed."""
    scoring = config.scoring
    return EpisodeProtocol([0, scoring.val_shots], _DRAWS, 0, scoring.val_questions or _QUERIES)


class TaskValidator:
    """The training loop's evaluator. `current` gives the model that is being trained."""

    def __init__(
        self, config: Config, current: Callable[[], Pretrained], hardware: Hardware, tasks: Tasks
    ) -> None:
        self.config, self.current, self.hardware, self.tasks = config, current, hardware, tasks
        self._read: dict[str, Store] = {}  # by the latest weights' fingerprint
        self._results: dict[float | None, dict[str, Any]] = {}  # by F1

    def __call__(self, _network: SpanModel) -> dict[str, float]:
        try:
            result = self._scored(self.current())
        except DivergedError:  # of a throw-away copy, and so no reason to end the run
            _log.warning("Adapting to a validation task diverged; lower %s.", option("adapt_lr"))
            return {"em": 0.0, "f1": 0.0}
        before, after = result["shots"].values()
        self._results[after["f1"]] = result
        return {
            "em": after["em"],
            "f1": after["f1"],
            "f1_before": before["f1"],
            "f1_after": after["f1"],
        }

    def result_of(self, kept: Pretrained, f1: float | None) -> dict[str, Any]:
        """What `episodes` gives for the kept model, which may have been scored already."""
        return self._results.get(f1) or self._scored(kept)

    def _scored(self, model: Pretrained) -> dict[str, Any]:
        config, hardware = self.config, self.hardware
        reader = reader_in_run(config, model, hardware)
        adapter = validation_adapter(config, model, hardware, config.scoring.val_shots)
        if not changes_weights(adapter):
            weights = model.fingerprint()
            self._read = {weights: self._read.get(weights) or TemporaryStore()}
            reader = remembering(reader, self._read[weights])
        adapting = Adapting(reader, adapter, common_settings(config, hardware))
        return score_episodes(adapting, self.tasks, validation_protocol(config))
