"""An exported model, run by ONNX Runtime. Nothing here imports torch or transformers."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from metaqa.data.windows import Windower, Windows
from metaqa.errors import UserError
from metaqa.settings import ReaderSettings
from metaqa.storage.checks import first_line
from metaqa.storage.model_files import ONNX_FILE, SETTINGS_FILE, load_settings, load_trained_on

TOKENIZER_FILE = "tokenizer.json"
CPU = SimpleNamespace(device=SimpleNamespace(type="cpu"), precision="fp32")  # for a `Hardware`


@dataclass
class Exported:
    """As much of a `Pretrained` as answering needs."""

    session: Any
    tokenizer: Tokenizer
    settings: ReaderSettings
    trained_on: frozenset[str] = frozenset()

    @classmethod
    def load(cls, folder: Path) -> "Exported":
        if not (folder / SETTINGS_FILE).is_file():
            raise UserError(f"{folder}: has no {SETTINGS_FILE}; write it with `metaqa export`")
        settings, file = load_settings(str(folder)), folder / TOKENIZER_FILE
        try:
            tokenizer = Tokenizer.from_file(str(file))
            session = open_session(str(file := folder / ONNX_FILE))
        except Exception as error:  # both libraries raise Exception itself
            raise UserError(
                f"{file}: cannot load it ({first_line(error)}); export again"
            ) from error
        return cls(session, tokenizer, settings, load_trained_on(str(folder)))

    def windower(self) -> Windower:
        return Windower(self.tokenizer, self.settings.windows)

    def logits(self, windows: Windows) -> list[np.ndarray]:
        """[2, length] for each window. Each runs alone on one core, so nothing is padded."""
        names = [given.name for given in self.session.get_inputs()]  # token ids, and maybe types

        def run(row: int) -> np.ndarray:
            inputs = (ids[None].astype(np.int64) for ids in windows.inputs(row))
            return np.concatenate(self.session.run(None, dict(zip(names, inputs, strict=False))))

        with ThreadPoolExecutor(_cores()) as pool:
            return list(pool.map(run, range(len(windows))))


def _cores() -> int:
    """Those that this process may use. As with torch, OMP_NUM_THREADS outranks that."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: str | bytes, threads: int = 1) -> Any:
    """For a model's file or bytes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3  # errors alone
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
