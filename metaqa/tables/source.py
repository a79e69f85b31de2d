"""Where readings come from: the store, or else a reader, which is loaded only if it is needed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from metaqa.data.matching import Span
from metaqa.data.windows import Windower
from metaqa.documents.chunking import CHUNK_CHARS
from metaqa.documents.locating import ChunkIndex, Locator
from metaqa.documents.reading import Document
from metaqa.documents.store import Store
from metaqa.errors import UserError
from metaqa.inference.reader import Reader
from metaqa.settings.tables import MOST_CHUNKS
from metaqa.storage.exported import Exported
from metaqa.storage.model_files import is_export, locate
from metaqa.tables.encoding import Encoded, encode
from metaqa.tables.fields import Field
from metaqa.tables.values.plugin import OwnType

_OVERLAP_TOKENS = 48
_CHUNK_STEP = CHUNK_CHARS * 5 // 6  # how much new text a chunk usually brings


@dataclass
class Source:
    """One reader's readings of documents. `chunks` is the most that it reads for one field."""

    model: Reader | str | Path
    store: Store
    options: Mapping[str, Any] = field(default_factory=dict)  # of `Reader.load`
    chunks: int = MOST_CHUNKS

    @property
    def reader(self) -> Reader:
        return self._loaded[0]

    @cached_property
    def _loaded(self) -> tuple[Reader, str]:
        """The reader with its identity, which takes a pass over all its weights."""
        model = self.model
        found = model if isinstance(model, Reader) else Reader.load(model, **self.options)
        if len(found.models) > 1:
            raise UserError("an ensemble cannot fill a table; pass one model")
        if vars(self).get("identity", now := _identity(found)) != now:
            raise UserError(f"{model}: has changed while it was in use; run this again")
        return found, now

    @cached_property
    def identity(self) -> str:
        """The same for readers that read alike. For unchanged files, it needs no loading."""
        files = [] if isinstance(self.model, Reader) else _model_files(self.model)
        if not files:
            return self._loaded[1]
        stamps = [(str(f.resolve()), f.stat().st_size, f.stat().st_mtime_ns) for f in files]
        key = ["reader", stamps, sorted(self.options.items())]
        return str(self.store.values(key, lambda: self._loaded[1]))

    def is_short(self, document: Document) -> bool:
        return len(" ".join(document.text.split())) <= self.chunks * _CHUNK_STEP

    def index(self, document: Document) -> ChunkIndex:
        key = ["index", _digest(document.text)]
        return ChunkIndex(**self.store.arrays(key, lambda: ChunkIndex.of(document.text)._asdict()))

    def parts(self, document: Document, question: str, locator: Locator) -> list[Span]:
        """What to read: the whole of a short document, and some chunks of a long one."""
        if self.is_short(document):
            return [(0, len(document.text))]
        return locator.chunks(self.index(document), question, self.chunks)

    def mentions(self, document: Document, column: Field) -> np.ndarray | None:
        """[mentions, 2]: the places that the field's type accepts. None for plain text."""
        if column.type == "text":
            return None

        def found() -> dict[str, Any]:
            places = list(column.kind.mentions(document.text) or ())
            return {"places": np.array(places, np.int32).reshape(-1, 2)}

        if isinstance(column.kind, OwnType):  # its code may have changed since the last run
            return np.asarray(found()["places"])
        key = ["mentions", _digest(document.text), column.type, column.language]
        return np.asarray(self.store.arrays(key, found)["places"])

    def places(self, document: Document, column: Field) -> list[Span]:
        """The same as a list, for a field that has a type."""
        found = self.mentions(document, column)
        return [] if found is None else [(start, end) for start, end in found.tolist()]

    def read(self, document: Document, column: Field, parts: Sequence[Span]) -> Encoded:
        """These parts, end to end."""
        mentions = self.mentions(document, column)
        return _joined([self._part(document, column.question, part, mentions) for part in parts])

    def _part(
        self, document: Document, question: str, part: Span, mentions: np.ndarray | None
    ) -> Encoded:
        if mentions is not None:
            mentions = mentions[(part[0] <= mentions[:, 0]) & (mentions[:, 1] <= part[1])]
            if not len(mentions):
                return Encoded.empty()

        def compute() -> dict[str, Any]:
            [finder] = self.reader.pipeline.finders
            return encode(finder, self._windower, question, document.text, part, mentions)._asdict()

        places = None if mentions is None else hashlib.sha256(mentions.tobytes()).hexdigest()
        key = ["reading", self.identity, question, _digest(document.text), part, places]
        return Encoded(**self.store.arrays(key, compute))

    @cached_property
    def _windower(self) -> Windower:
        """A span may cross from one window into the next, so they need overlap only a little."""
        own = self.reader.pipeline.finders[0].windower
        overlap = min(_OVERLAP_TOKENS, own.settings.overlap_tokens)
        return Windower(own.tokenizer, replace(own.settings, overlap_tokens=overlap))


def _identity(reader: Reader) -> str:
    [model], [finder] = reader.models, reader.pipeline.finders
    if isinstance(model, Exported):
        graph = model.graph
        weights = hashlib.sha256(Path(graph).read_bytes() if isinstance(graph, str) else graph)
        about = [weights.hexdigest()]
    else:
        about = [model.fingerprint(), reader.hardware.precision if reader.hardware else ""]
    about += [finder.windower.tokenizer.to_str(), str(asdict(model.settings.windows))]
    return _digest(f"{about} {model.settings.abstain_above}")


def model_folder(name: str | Path) -> Path | None:
    """Where a model's files are, if they are on this computer already."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    if (folder := Path(name if is_export(name) else locate(name)).expanduser()).is_dir():
        return folder
    try:
        config = try_to_load_from_cache(os.fspath(name), "config.json")
    except HFValidationError:
        return None
    return Path(config).parent if isinstance(config, str) else None


def _model_files(name: str | Path) -> list[Path]:
    folder = model_folder(name)
    return sorted(filter(Path.is_file, folder.iterdir())) if folder else []


@lru_cache(maxsize=4)
def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()


def _joined(parts: Sequence[Encoded]) -> Encoded:
    parts = [part for part in parts if len(part.offsets)]
    if len(parts) < 2:
        return parts[0] if parts else Encoded.empty()
    shifts = np.cumsum([0, *(len(part.offsets) for part in parts)])
    moved = [
        part._replace(mentions=part.mentions + np.array([shift, shift, 0, 0]))
        for part, shift in zip(parts, shifts, strict=False)
    ]
    return Encoded(*map(np.concatenate, zip(*moved, strict=True)))
