"""What algorithms need from the data. `metaqa.data.tasks.sampling` implements it."""

from collections.abc import Sequence
from typing import Any, Protocol

from metaqa.data.windows import Window


class TaskSource(Protocol):
    """Tasks are numbered, and so are domains. They are the same unless tasks were built."""

    @property
    def in_domain(self) -> Sequence[bool]:
        """For each domain, whether it is a source."""

    def draw_task(self) -> int: ...

    def draw_batch(self, task: int, size: int) -> list[Window]:
        """The next windows of one task's shuffled passes."""

    def draw_mixed_batch(self, size: int) -> list[Window]:
        """The next windows of a shuffled pass over all tasks."""

    def draw_support_and_query(
        self, task: int, support: int, query: int
    ) -> tuple[list[Window], list[Window]]:
        """Two sets of windows that share no passage."""

    def peek(self, domain: int, size: int, seed: int) -> list[Window]:
        """Random windows of the domain with this number. No other draw changes."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
