"""What the reader of a format is given, and what it returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Place(NamedTuple):
    """Where a document lies, for a format that links to other files."""

    file: Path
    folder: Path  # of all the documents; nothing outside it may be read


class WordBoxes(NamedTuple):
    """Where each word of a text stands on its page, in the order of the text."""

    spans: np.ndarray = np.zeros((0, 2), np.int32)  # [words, 2]: start and end in the text
    # [words, 4]: left, top, right and bottom, as shares of the page as it is shown
    edges: np.ndarray = np.zeros((0, 4), np.float32)


class Content(NamedTuple):
    text: str
    page_starts: tuple[int, ...] = ()  # offsets in the text, for a format that has pages
    warnings: Sequence[str] = ()  # each names something in the file that could not be read
    linked: Sequence[Path] = ()  # other files that were read as part of it, resolved
    boxes: WordBoxes = WordBoxes()  # empty for a format that has no fixed layout
    ocr: tuple[tuple[int, int], ...] = ()  # the ranges of the text that were read from pictures
