"""Handing freed memory back to the operating system."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def _release_freed_memory() -> None:
    """Return the free pages of glibc's heap; with another C library, do nothing.

    glibc often cannot reuse the hole that a clone's weight leaves, once a small, lasting
    object lies beside it. Left alone, such holes add up to about 100 MB an episode.
    """
    if _GLIBC is not None:
        _GLIBC.malloc_trim(ctypes.c_size_t(0))
