"""Ctrl-C and SIGTERM during training: the step in hand ends first, unless a second one comes."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_CAUGHT = ContextVar("signals are caught", default=False)
_STOPPING = b"\nStopping after this step. Press Ctrl-C again to stop now, without a checkpoint.\n"


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """An event that the first signal sets. A loop inside another leaves signals to the outer."""
    stop = threading.Event()

    def note(*_: Any) -> None:
        # torchrun passes on a Ctrl-C that its ranks have had already, so there two are one.
        if stop.is_set() and "TORCHELASTIC_RUN_ID" not in os.environ:
            raise KeyboardInterrupt
        stop.set()
        os.write(2, _STOPPING)  # a handler may run while logging holds its lock or its buffer

    catches = threading.current_thread() is threading.main_thread() and not _CAUGHT.get()
    numbers = (signal.SIGINT, signal.SIGTERM) if catches else ()
    previous, token = {number: signal.signal(number, note) for number in numbers}, _CAUGHT.set(True)
    try:
        yield stop
    finally:
        _CAUGHT.reset(token)
        for number, handler in previous.items():
            signal.signal(number, handler)
