"""Progress bars: in a terminal or a notebook, and never in a redirected log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_SECONDS_BETWEEN_LINES = 60
_QUIET = ContextVar("no progress is shown", default=False)


def watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


@contextmanager
def quietly() -> Iterator[None]:
    """No progress is shown, as for a short training inside a longer one."""
    token = _QUIET.set(True)
    try:
        yield
    finally:
        _QUIET.reset(token)


def duration(seconds: float) -> str:
    """An estimated time in words, such as "about 2 hours and 10 minutes"."""
    import humanize

    if seconds < 60:
        return "under a minute"
    unit = 60 if seconds < 3600 else 600 if seconds < 10 * 3600 else 3600
    return f"about {humanize.precisedelta(round(seconds / unit) * unit)}"


class Progress:
    """A bar where someone is watching, and otherwise a log line each minute."""

    def __init__(self, total: int | None, unit: str, done: int = 0, hidden: bool = False) -> None:
        from tqdm.auto import tqdm

        self.total, self.unit, self.done, self.note = total, unit, done, ""
        hidden = hidden or _QUIET.get()
        self._bar = tqdm(
            total=total, initial=done, unit=unit, mininterval=1, disable=hidden or not watched()
        )
        self._began = self._last_line = time.monotonic()
        self._done_before = done

    def advance(self, count: int = 1) -> None:
        self.done += count
        self._bar.set_postfix_str(self.note, refresh=False)
        self._bar.update(count)
        if not watched() and (now := time.monotonic()) - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line, line = now, f"{self.done:,} {self.unit}s done"
            if self.total:
                pace = (now - self._began) / (self.done - self._done_before)
                left = duration(pace * (self.total - self.done))
                line = f"{self.done:,} of {self.total:,} {self.unit}s done, {left} left"
            log.info("%s", f"{line}. {self.note}".strip())

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: Any) -> None:
        self._bar.close()


def tracked(items: Iterable[_T], total: int | None, unit: str, done: int = 0) -> Iterator[_T]:
    """The items, with their progress shown."""
    with Progress(total, unit, done) as progress:
        for item in items:
            yield item
            progress.advance()
