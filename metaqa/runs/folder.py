"""A run's folder: who may write there, its record, its log and its checkpoint."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from torch.utils.tensorboard import SummaryWriter

from metaqa import __version__
from metaqa.errors import UserError, option, some
from metaqa.files import atomic, check_version, write_json
from metaqa.settings.commands import Config
from metaqa.settings.layers import SAVED_CONFIG, flatten, resolve, to_toml
from metaqa.training import checkpoint

FORMAT_VERSION = 1
RECORD, RESULTS, METRICS = "run.json", "results.json", "metrics.jsonl"
CHECKPOINT = "checkpoint.safetensors"
# In the order of deletion: what marks a run as finished or resumable goes first.
_CONTENTS = (
    *(RESULTS, CHECKPOINT, METRICS, "model", "predictions", "plots", "tensorboard"),
    *(RECORD, SAVED_CONFIG),
)
_FREE_TO_CHANGE = {"out", "resume", "data", "device", "checkpoint_every", "micro_batch_size"}
_PACKAGES = ("torch", "transformers", "tokenizers", "numpy", "higher", "nlpaug", "nltk")


class RunFolder:
    """Writes a run's settings, log and checkpoint to its folder. Only the first rank writes."""

    def __init__(self, config: Config) -> None:
        if config.run.out is None:
            raise UserError("a run needs a folder; set `out`")
        self.config, self.path = config, Path(config.run.out).expanduser()
        self._board: SummaryWriter | None = None
        self._began = time.monotonic()

    @property
    def seconds(self) -> float:
        """The run's time so far, with that before the checkpoint that it resumed from."""
        return time.monotonic() - self._began

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Sole use of the folder, if this run may have it."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = self.path / ".lock"
        with ExitStack() as stack:
            try:
                stack.enter_context(FileLock(lock, blocking=False))
            except Timeout:
                raise UserError(
                    f"{self.path}: another run is using it; change {option('out')}"
                ) from None
            stack.callback(self._close, lock)
            self._check_claim()
            yield

    def finished(self, hashes: dict[str, str]) -> dict[str, Any] | None:
        """When resuming, refuse changed data, and give the results if the run has ended."""
        if not (self.config.run.resume and (self.path / RECORD).is_file()):
            return None
        saved = self._read(RECORD)["data"]
        if changed := sorted(n for n in saved | hashes if saved.get(n) != hashes.get(n)):
            raise UserError(
                f"{self.path}: the data has changed since this run began ({some(changed)}); "
                "restore it, or start a new run"
            )
        return self._read(RESULTS) if (self.path / RESULTS).is_file() else None

    def saved_state(self) -> dict[str, Any] | None:
        resumable = self.config.run.resume and (self.path / CHECKPOINT).is_file()
        return checkpoint.load(self.path / CHECKPOINT) if resumable else None

    def begin(self, facts: dict[str, Any], state: dict[str, Any] | None) -> dict[str, Any]:
        """Start the files afresh, or cut the log back to a saved state. Gives the run's record."""
        if state is None:
            for name in _CONTENTS:
                self._delete(name)
            with atomic(self.path / SAVED_CONFIG) as partial:
                partial.write_text(to_toml(self.config), "utf-8")
            packages = {"metaqa": __version__} | {name: version(name) for name in _PACKAGES}
            record = {"format_version": FORMAT_VERSION, **facts, "packages": packages}
            write_json(self.path / RECORD, record)
        else:
            self._began -= state.get("seconds", 0)  # older checkpoints hold none
        with (self.path / METRICS).open("a") as file:
            file.truncate(state["logged_bytes"] if state else 0)
        self._delete("tensorboard")
        self._board = SummaryWriter(self.path / "tensorboard")
        for line in (self.path / METRICS).read_text("utf-8").splitlines():
            self._draw(json.loads(line))
        return self._read(RECORD)

    def log(self, line: dict[str, Any]) -> None:
        with (self.path / METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(line) + "\n")
        self._draw(line)

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        with (self.path / METRICS).open("ab") as file:
            os.fsync(file.fileno())
            progress = {"logged_bytes": file.tell(), "seconds": self.seconds}
            checkpoint.save(state | progress, self.path / CHECKPOINT)

    def _check_claim(self) -> None:
        run, saved = self.config.run, self.path / SAVED_CONFIG
        if run.resume and saved.is_file():
            then = flatten(resolve(self.config.command, {}, str(saved)))
            changes = [
                f"{option(key)} was {then[key]}, now {value}"
                for key, value in flatten(self.config).items()
                if key not in _FREE_TO_CHANGE and then[key] != value
            ]
            if changes:
                raise UserError(
                    f"{self.path}: cannot resume under other settings ({'; '.join(changes)}); "
                    "change them back, or start a new run"
                )
        elif not run.overwrite and (held := [n for n in _CONTENTS if (self.path / n).exists()]):
            raise UserError(
                f"{self.path}: already holds {held[0]}; "
                f"pass {(option('resume', True) + ', ') * saved.is_file()}"
                f"{option('overwrite', True)} or another {option('out')}"
            )

    def _draw(self, line: dict[str, Any]) -> None:
        assert self._board
        for name in line.keys() - {"step"}:
            self._board.add_scalar(name, line[name], line["step"])

    def _read(self, name: str) -> dict[str, Any]:
        saved: dict[str, Any] = json.loads((self.path / name).read_text("utf-8"))
        check_version(saved["format_version"], FORMAT_VERSION, self.path / name)
        return saved

    def _delete(self, name: str) -> None:
        path = self.path / name
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def _close(self, lock: Path) -> None:
        if self._board:
            self._board.close()
        if list(self.path.iterdir()) == [lock] and os.name == "posix":  # the run never began
            shutil.rmtree(self.path)
