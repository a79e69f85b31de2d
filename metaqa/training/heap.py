"""Handing the holes that clones leave in the heap back to the operating system."""

import ctypes
import mmap
import platform
from dataclasses import dataclass
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def resident_bytes() -> int:
    """This process's resident memory. Linux only."""
    return int(Path("/proc/self/statm").read_text("ascii").split()[1]) * mmap.PAGESIZE


@dataclass
class HeapTrimmer:
    """Returns the free pages of glibc's heap, but only once the process has grown.

    glibc often cannot reuse the hole that a clone's weight leaves when a small, lasting object
    lies beside it, and such holes can add up to 100 MB an episode. Trimming also gives away the
    pages that the next episode needs again, so a process of steady size is left alone.
    """

    allowed_growth: int = 2**29  # bytes
    _usual: int | None = None  # resident bytes after the first episode since the last trim

    def after_episode(self) -> None:
        if _GLIBC is None:
            return
        if self._usual is None:
            self._usual = resident_bytes()
        elif resident_bytes() > self._usual + self.allowed_growth:
            _GLIBC.malloc_trim(ctypes.c_size_t(0))
            self._usual = None
