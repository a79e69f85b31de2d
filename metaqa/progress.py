"""Progress bars: in a terminal or a notebook, and never in a redirected log."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

log = logging.getLogger(__name__)
_T = TypeVar("_T")
_SECONDS_BETWEEN_LINES = 60


def watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


class Progress:
    """A bar where someone is watching, and otherwise a log line each minute."""

    def __init__(self, total: int | None, unit: str, done: int = 0, hidden: bool = False) -> None:
        from tqdm.auto import tqdm

        self.total, self.unit, self.done, self.note = total, unit, done, ""
        self._bar = tqdm(
            total=total, initial=done, unit=unit, mininterval=1, disable=hidden or not watched()
        )
        self._last_line = time.monotonic()

    def advance(self) -> None:
        self.done += 1
        self._bar.set_postfix_str(self.note, refresh=False)
        self._bar.update()
        if not watched() and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            whole = f" of {self.total:,}" if self.total else ""
            log.info("%s", f"{self.done:,}{whole} {self.unit}s done. {self.note}".strip())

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
