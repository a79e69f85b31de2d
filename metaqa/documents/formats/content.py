"""What the reader of a format is given, and what it returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class Place(NamedTuple):
    """Where a document lies, for a format that links to other files."""

    file: Path
    folder: Path  # of all the documents; nothing outside it may be read


class Content(NamedTuple):
    text: str
    page_starts: tuple[int, ...] = ()  # offsets in the text, for a format that has pages
    warnings: Sequence[str] = ()  # each names something in the file that could not be read
    linked: Sequence[Path] = ()  # other files that were read as part of it, resolved
