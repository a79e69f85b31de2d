"""The loop as first released, with one journal in place of callbacks."""

from typing import Any, Protocol

from metaqa._compat import _old_name
from metaqa.settings import LoopSettings
from metaqa.training.algorithms import Algorithm
from metaqa.training.callbacks import Callback
from metaqa.training.loop import TrainingLoop
from metaqa.training.selection import Evaluator


class _Journal(Protocol):
    def log(self, line: dict[str, Any]) -> None: ...

    def save_checkpoint(self, state: dict[str, Any]) -> None: ...


class _Loop(TrainingLoop):
    def __init__(
        self,
        algorithm: Algorithm,
        steps: int,
        settings: LoopSettings,
        journal: _Journal,
        judge: Evaluator | None = None,
    ) -> None:
        super().__init__(algorithm, steps, settings, [_ToJournal()], judge)
        self.journal = journal
        _old_name("metaqa.selection", "Selector")  # for `selector.judge`


class _ToJournal(Callback):
    def on_log(self, loop: Any, line: dict[str, Any]) -> None:
        loop.journal.log(line)

    def on_checkpoint(self, loop: Any, state: dict[str, Any]) -> None:
        loop.journal.save_checkpoint(state)
