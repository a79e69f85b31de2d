"""Parsing in a child process, so that a file which crashes or hangs its parser ends only that.

It is a plain subprocess, since a Dask worker may start no `multiprocessing` child.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from metaqa.documents.formats.content import Content
from metaqa.documents.parsing import parse
from metaqa.errors import AS_FLAGS, UserError

_SECONDS, _SECONDS_A_MEGABYTE = 60.0, 30.0


class _Parser:
    """The child is started when it is first needed, and ends when this process does."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self.restart_clock: Callable[[], None] = lambda: None  # in the child: for a slow page

    def __call__(self, data: bytes, *arguments: Any) -> Content:
        """As `parse`. A file gets a second try, as the child may have been killed from outside."""
        limit = _SECONDS + _SECONDS_A_MEGABYTE * len(data) / 2**20
        with self._lock:
            for _ in range(2):
                began = time.monotonic()
                if (
                    found := self._ask((parse, limit, AS_FLAGS.get(), data, *arguments))
                ) is not None:
                    if isinstance(found, Content):
                        return found
                    raise found
                if time.monotonic() - began >= limit:
                    raise UserError(f"its parser was stopped after {limit:.0f} seconds")
        raise UserError("it crashed its parser")

    def _ask(self, request: tuple[Any, ...]) -> Content | Exception | None:
        """None if the child died."""
        child = self._child = self._child or _started()
        assert child.stdin and child.stdout
        found = None
        try:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                pickle.dump(request, child.stdin)
                child.stdin.flush()
                found = pickle.load(child.stdout)
        finally:
            if found is None:  # after Ctrl-C too, or its next answer would be this file's
                self._child = None
                with suppress(OSError), child:
                    child.kill()
        return found

    def serve(self) -> None:
        """The child's loop. faulthandler's clock ends it even inside a library's own code."""
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        answers, nowhere = os.fdopen(os.dup(1), "wb"), os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)  # a library may print
        with suppress(EOFError, BrokenPipeError):
            while True:
                function, limit, as_flags, *arguments = pickle.load(sys.stdin.buffer)
                AS_FLAGS.set(as_flags)
                self.restart_clock = partial(
                    faulthandler.dump_traceback_later, limit, file=nowhere, exit=True
                )
                self.restart_clock()
                try:
                    found = function(*arguments)
                except (UserError, ImportError) as error:
                    found = error
                faulthandler.cancel_dump_traceback_later()
                pickle.dump(found, answers)
                answers.flush()


def _started() -> "subprocess.Popen[bytes]":
    code = f"import sys; sys.path[:] = {[*map(str, sys.path)]!a}; "
    code += f"from {__name__} import parse_apart; parse_apart.serve()"
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-c", code], stdin=pipe, stdout=pipe)


parse_apart = _Parser()
if hasattr(os, "register_at_fork"):  # a forked process must not talk to its parent's child
    os.register_at_fork(after_in_child=lambda: _Parser.__init__(parse_apart))
