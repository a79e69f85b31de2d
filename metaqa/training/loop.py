"""The one loop: update, log, validate, select and save."""

import math
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import fmean
from typing import Any, Protocol

from tqdm import tqdm

from metaqa.errors import DivergedError, StoppedError, UserError, option
from metaqa.settings import LoopSettings
from metaqa.training.algorithms import Algorithm
from metaqa.training.selection import Evaluator, Selector


class Journal(Protocol):
    """Where a loop's output goes. Only the first rank calls it."""

    def log(self, line: dict[str, Any]) -> None: ...

    def save_checkpoint(self, state: dict[str, Any]) -> None: ...


class Loop:
    def __init__(
        self,
        algorithm: Algorithm,
        steps: int,
        settings: LoopSettings,
        journal: Journal,
        evaluator: Evaluator | None = None,
    ) -> None:
        self.algorithm, self.steps, self.settings = algorithm, steps, settings
        self.journal, self.world, self.model = journal, algorithm.world, algorithm.model
        self.selector = Selector(self.model, settings, evaluator)
        self.step = 0

    def run(self) -> None:
        """Train from `self.step` on, and leave the selected weights in the model.

        That holds on DivergedError too. StoppedError follows a checkpoint.
        """
        settings = self.settings
        self.model.train()
        # Weights count as good once a later step has had a finite loss on them.
        good = unproven = (self.step, self.model.weights())
        if self.step == 0:
            self._validate(may_win=settings.start_competes)
        bar = tqdm(
            initial=self.step, total=self.steps, disable=not self.world.is_first, mininterval=1
        )
        with bar, _stop_requests() as stop:
            while self.step < self.steps:
                self.algorithm.update(self.step, self.steps)
                self.step += 1
                bar.update()
                validate, save = (
                    self._due(settings.validate_every),
                    self._due(settings.checkpoint_every),
                )
                report = validate or self._due(settings.log_every)
                if report:
                    line = self._report()
                    if not self._finite(line["loss"]):
                        self.selector.settle(*good)
                        raise DivergedError(
                            f"the loss was not finite by step {self.step}. The weights of step "
                            f"{self.selector.best_step} are kept; "
                            f"lower {option('lr')} or use {option('precision', 'fp32')}"
                        )
                    good, unproven = unproven, (self.step, self.model.weights())
                    bar.set_postfix(loss=f"{line['loss']:.3f}", refresh=False)
                    self._log(line)
                if validate:
                    self._validate()
                # Ranks must stop together, and asking them waits for the device.
                stopping = (report or self.world.size == 1) and any(
                    self.world.gather(stop.is_set())
                )
                if (save or stopping) and self._finite():
                    self._save()
                if stopping and self.step < self.steps:
                    raise StoppedError(
                        f"stopped after step {self.step}; go on with {option('resume', True)}"
                    )
        self.selector.settle(*unproven)

    def trained_on(self) -> dict[str, int]:
        """Windows and tokens so far, over all ranks."""
        objective = self.algorithm.objective
        windows, tokens = zip(
            *self.world.gather((objective.windows, objective.tokens)), strict=True
        )
        return {"windows": sum(windows), "tokens": sum(tokens)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if (ranks := len(state["ranks"])) != self.world.size:
            raise UserError(f"the checkpoint is of {ranks} processes; resume with as many")
        self.step = state["step"]
        self.algorithm.load_state(state["shared"], state["ranks"][self.world.rank])
        self.selector.load_state_dict(state["selector"])

    def _due(self, every: int) -> bool:
        return self.step == self.steps or (every > 0 and self.step % every == 0)

    def _finite(self, loss: float = 0.0) -> bool:
        return math.isfinite(loss + sum(w.detach().sum() for w in self.model.parameters()))

    def _report(self) -> dict[str, float]:
        reports = self.world.gather(self.algorithm.objective.report())
        means = {name: fmean(r[name] for r in reports if name in r) for name in reports[0]}
        return self.trained_on() | means | {"lr": self.algorithm.optimiser.param_groups[0]["lr"]}

    def _log(self, line: dict[str, Any]) -> None:
        if self.world.is_first:
            self.journal.log({"step": self.step, **line})

    def _validate(self, may_win: bool = True) -> None:
        if self.selector.evaluator and self.world.is_first:
            hardware = self.algorithm.objective.hardware
            random_state = hardware.random_state()
            scores = self.selector.consider(self.step, may_win and self.settings.keep == "best")
            hardware.set_random_state(random_state)
            self._log({f"val_{name}": value for name, value in scores.items()})

    def _save(self) -> None:
        ranks = self.world.gather(self.algorithm.rank_state())
        if self.world.is_first:
            shared, selector = self.algorithm.shared_state(), self.selector.state_dict()
            self.journal.save_checkpoint(
                {"step": self.step, "shared": shared, "ranks": ranks, "selector": selector}
            )


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """An event that Ctrl-C and SIGTERM set, so that the step in hand can end first."""
    stop = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
