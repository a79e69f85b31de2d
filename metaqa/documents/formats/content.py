"""What the reader of a format returns."""

from collections.abc import Sequence
from typing import NamedTuple


class Content(NamedTuple):
    text: str
    page_starts: tuple[int, ...] = ()  # offsets in the text, for a format that has pages
    warnings: Sequence[str] = ()  # each names something in the file that could not be read
