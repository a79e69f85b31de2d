"""A reader that is loaded only when it must run, so that a table from the store needs no torch."""

import hashlib
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from metaqa.errors import UserError
from metaqa.heads.head import Heads
from metaqa.inference.backends.base import Backend
from metaqa.inference.pipeline import SpanFinder
from metaqa.inference.reader import Reader
from metaqa.settings import Precision
from metaqa.storage.exported import Exported
from metaqa.storage.heads import read_heads
from metaqa.storage.model_files import is_export, locate, saved_files
from metaqa.store import Store, versions


class Facts(NamedTuple):
    """What must be known of a reader to use its stored states."""

    identity: str  # the same for readers that read alike
    fingerprint: str  # of its weights
    abstain: float  # its threshold


@dataclass
class LazyReader:
    """The last three are as for `Reader.load`."""

    model: Reader | str | Path
    store: Store
    device: str = "auto"
    asked_precision: Precision = "auto"
    trust_code: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.model, Reader | str | os.PathLike):
            raise UserError(f"cannot load {self.model!r:.60}; pass one Reader, hub name or folder")

    @property
    def reader(self) -> Reader:
        return self._loaded[0]

    @property
    def finder(self) -> SpanFinder:
        return self.reader.pipeline.finders[0]

    @cached_property
    def backend(self) -> Backend:
        backend: Any = self.finder.backend
        fastest: Backend = backend.frozen() if hasattr(backend, "frozen") else backend
        return fastest

    @property
    def is_export(self) -> bool:
        if isinstance(self.model, Reader):
            return isinstance(self.model.models[0], Exported)
        return is_export(self.model)

    @property
    def precision(self) -> str:
        """As it was asked for. What `auto` means may differ, which changes only the rounding."""
        if isinstance(self.model, Reader):
            return self.model.hardware.precision if self.model.hardware else ""
        return self.asked_precision

    @cached_property
    def heads(self) -> Heads:
        if not self._folder:
            return self.reader.models[0].heads
        path = saved_files(str(self._folder)).heads
        return read_heads(path, None) if path else Heads()

    @cached_property
    def facts(self) -> Facts:
        """For files that have not changed, they come from the store."""
        if not self._folder:
            return self._loaded[1]
        return Facts(*self.store.values(self._key, lambda: self._loaded[1]))

    @cached_property
    def _loaded(self) -> tuple[Reader, Facts]:
        reader = self.model
        if not isinstance(reader, Reader):
            reader = Reader.load(
                reader,
                device=self.device,
                precision=self.asked_precision,
                trust_code=self.trust_code,
            )
        if len(reader.models) > 1:
            raise UserError("an ensemble cannot fill a table; pass one model")
        reader.models[0].changes.refuse("fill a table")
        if vars(self).get("facts", facts := _facts(reader)) != facts:
            self.store.forget(self._key)
            raise UserError(f"{self.model}: has changed while it was in use; run this again")
        return reader, facts

    @cached_property
    def _key(self) -> list[Any]:
        files = sorted(filter(Path.is_file, self._folder.iterdir())) if self._folder else []
        stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        return ["reader", stamps, versions("tokenizers", "transformers")]

    @cached_property
    def _folder(self) -> Path | None:
        """Where the model's files are, if they are on this computer already."""
        from huggingface_hub import try_to_load_from_cache
        from huggingface_hub.errors import HFValidationError

        if isinstance(name := self.model, Reader):
            return None
        if (folder := Path(name if is_export(name) else locate(name)).expanduser()).is_dir():
            return folder
        try:
            config = try_to_load_from_cache(os.fspath(name), "config.json")
        except HFValidationError:
            return None
        return Path(config).parent if isinstance(config, str) else None


def _facts(reader: Reader) -> Facts:
    """It takes a pass over all the weights."""
    [model], [finder] = reader.models, reader.pipeline.finders
    about = [fingerprint := model.fingerprint()]
    if isinstance(model, Exported):  # its fingerprint is its source's, whatever its precision
        graph = Path(model.graph).read_bytes() if isinstance(model.graph, str) else model.graph
        about.append(hashlib.sha256(graph).hexdigest())
    about += [finder.windower.tokenizer.to_str(), str(asdict(model.settings.windows))]
    identity = hashlib.sha256(str(about).encode()).hexdigest()
    return Facts(identity, fingerprint, model.settings.abstain_above or 0.0)
