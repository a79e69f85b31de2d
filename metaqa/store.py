"""Arrays that are slow to compute, kept on the disk under all that they depend on.

They come from users' texts. So the store is private and bounded, and it checks what it reads.
"""

import hashlib
import json
import logging
import os
import re
import shutil
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryFile, mkstemp
from typing import Any

import numpy as np
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.numpy import load, save, save_file

from metaqa import __version__
from metaqa.files import cache_folder

_log = logging.getLogger(__name__)
Arrays = dict[str, Any]
_REVISION = 4  # raise it whenever the same key would give other arrays
_MOST_BYTES, _MOST_TEMPORARY_BYTES, _SPARE_BYTES = 20 * 2**30, 4 * 2**30, 2**30
_MOST_SECONDS = 30 * 24 * 3600
_PRUNED_AT_LEAST_EVERY = 3600  # seconds
_CHECKSUM = "checksum"
_OF_EARLIER_RELEASES = re.compile(r"(windows|teacher|states)-[0-9a-f]{32}\.(npz|lock)")


class Store:
    """A store that keeps nothing. The others extend it."""

    def arrays(self, key: list[Any], compute: Callable[[], Arrays], lock: bool = False) -> Arrays:
        """Those that are kept under this key, or else new ones, which are kept if there is room.

        With `lock`, other processes that want the same arrays wait for them.
        """
        with self._locked(_name(key)) if lock else ExitStack():
            return self.many([key], lambda _: [compute()])[0]

    def many(
        self, keys: Sequence[list[Any]], compute: Callable[[list[int]], Sequence[Arrays]]
    ) -> list[Arrays]:
        """The same for several keys. `compute` is given the numbers of those that are missing."""
        names, found = [_name(key) for key in keys], dict[str, Arrays]()
        for name in set(names):
            with suppress(OSError, SafetensorError, LookupError, ValueError, TypeError):
                arrays = self._read(name)  # a missing or damaged entry is made again
                if arrays.pop(_CHECKSUM).item() == checksum(arrays, name):
                    found[name] = arrays
        if missing := {name: number for number, name in enumerate(names) if name not in found}:
            for name, arrays in zip(missing, compute([*missing.values()]), strict=True):
                found[name] = {part: np.ascontiguousarray(array) for part, array in arrays.items()}
                with suppress(OSError, SafetensorError):
                    total = np.array([checksum(found[name], name)])
                    self._write(name, found[name] | {_CHECKSUM: total})
        return [found[name] for name in names]

    def values(self, key: list[Any], compute: Callable[[], Any]) -> Any:
        """The same for anything that JSON can hold."""
        return from_json_array(self.arrays(key, lambda: {"json": json_array(compute())})["json"])

    def forget(self, key: list[Any]) -> None:
        """Delete one entry."""

    def or_temporary(self) -> "Store":
        """For work that needs its entries again: this store, unless it keeps nothing."""
        return TemporaryStore() if type(self) is Store else self

    def _locked(self, name: str) -> ExitStack:
        return ExitStack()

    def _read(self, name: str) -> Arrays:
        raise KeyError(name)

    def _write(self, name: str, arrays: Arrays) -> None:
        pass


class FolderStore(Store):
    """A file for each entry, in a folder that only its owner can open."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
        self.folder, self._written = folder, 0
        self._pruned = folder / "pruned"  # its time is that of the last pruning
        if not self._pruned.exists() or _age(self._pruned.stat()) > _PRUNED_AT_LEAST_EVERY:
            self.prune()

    def forget(self, key: list[Any]) -> None:
        self._path(_name(key)).unlink(missing_ok=True)

    def prune(self) -> None:
        """Delete what has not been used for a month, and the oldest of what is over the limit."""
        self._pruned.write_bytes(b"")
        entries = []
        for path in self.folder.glob("??/**/*"):
            with suppress(OSError):  # another process may be pruning too
                entries.append((path.stat(), path))
        total = 0
        for about, path in sorted(entries, key=lambda entry: _age(entry[0])):
            total += about.st_size
            if total > 0.9 * _MOST_BYTES or _age(about) > _MOST_SECONDS:
                with suppress(OSError):
                    path.unlink()
        for path in self.folder.parent.iterdir():  # these were readable by all, and never pruned
            if _OF_EARLIER_RELEASES.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name[2:]}.safetensors"

    def _locked(self, name: str) -> ExitStack:
        stack = ExitStack()
        with suppress(OSError, NotImplementedError):  # the lock only saves doing the work twice
            stack.enter_context(FileLock(self._path(name).with_suffix(".lock")))
        return stack

    def _read(self, name: str) -> Arrays:
        os.utime(path := self._path(name))
        return dict(load(path.read_bytes()))

    def _write(self, name: str, arrays: Arrays) -> None:
        size = sum(array.nbytes for array in arrays.values())
        if shutil.disk_usage(self.folder).free - size < _SPARE_BYTES:
            return
        (path := self._path(name)).parent.mkdir(exist_ok=True)
        handle, partial = mkstemp(dir=path.parent)
        os.close(handle)
        save_file(arrays, partial)
        Path(partial).replace(path)
        if self._count(size) > 0.1 * _MOST_BYTES:
            self.prune()

    def _count(self, size: int) -> int:
        """The bytes that all processes have written since the last pruning, these included."""
        with self._pruned.open("ab") as tally:  # a byte for each megabyte
            before, self._written = self._written, self._written + size
            tally.write(b"." * (self._written // 2**20 - before // 2**20))
            return tally.tell() * 2**20


class TemporaryStore(Store):
    """Entries in one file that has no name, so the system deletes it even if the process is killed.

    When it is full, it starts again.
    """

    def __init__(self) -> None:
        self._file, self._places = TemporaryFile(), dict[str, tuple[int, int]]()  # noqa: SIM115
        self._lock = threading.Lock()  # files are read ahead in another thread
        weakref.finalize(self, self._file.close)

    def forget(self, key: list[Any]) -> None:
        self._places.pop(_name(key), None)

    def _read(self, name: str) -> Arrays:
        with self._lock:
            start, size = self._places[name]
            self._file.seek(start)
            data = self._file.read(size)
        return dict(load(data))

    def _write(self, name: str, arrays: Arrays) -> None:
        data = save(arrays)
        with self._lock:
            if self._file.seek(0, os.SEEK_END) > _MOST_TEMPORARY_BYTES:
                self._places.clear()
                self._file.truncate(self._file.seek(0))
            self._places[name] = self._file.tell(), self._file.write(data)


def lasting_store(keep: bool = True) -> Store:
    """The store in the cache folder. Without `keep` or a usable folder, it keeps nothing."""
    if keep:
        try:
            return FolderStore(cache_folder() / "documents")
        except OSError as error:
            _log.warning(
                "%s: cannot keep a cache there (%s); set METAQA_CACHE to another folder",
                *(cache_folder(), error.strerror or error),
            )
    return Store()


def checksum(arrays: Mapping[str, np.ndarray], text: str) -> int:
    """The CRC-32 of a text, and of the arrays with their names, types and shapes."""
    total = zlib.crc32(text.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total


@cache
def versions(*packages: str) -> list[str]:
    """For the key of what these packages compute. A missing package has an empty version."""
    found = (next(iter(metadata.distributions(name=name)), None) for name in packages)
    return [package.version if package else "" for package in found]


def json_array(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_json_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def _name(key: list[Any]) -> str:
    return hashlib.sha256(json.dumps([__version__, _REVISION, *key]).encode()).hexdigest()[:32]


def _age(about: os.stat_result) -> float:
    return time.time() - about.st_mtime
