"""Text with its place on a page. Lengths are in points, and y grows upwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

LEVEL = 0.4  # of the lower of two boxes' heights: they are on one line if they share more


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    @property
    def height(self) -> float:
        return self.top - self.bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    def union(self, other: "Box") -> "Box":
        return Box(
            min(self.left, other.left),
            min(self.bottom, other.bottom),
            max(self.right, other.right),
            max(self.top, other.top),
        )

    def gap(self, other: "Box") -> float:
        """The horizontal distance between the two, which is negative where they overlap."""
        return max(other.left - self.right, self.left - other.right)

    def level_with(self, other: "Box") -> bool:
        """Whether the two are on one line."""
        if self.bottom >= other.top or other.bottom >= self.top:
            return False
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return shared > LEVEL * min(self.top - self.bottom, other.top - other.bottom)

    def turned(self, quarters: int) -> "Box":
        """Its place once the page is turned clockwise by that many right angles."""
        box = self
        for _ in range(quarters % 4):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


def around(boxes: Iterable[Box]) -> Box:
    """The smallest box that holds them all."""
    lefts, bottoms, rights, tops = zip(*boxes, strict=True)
    return Box(min(lefts), min(bottoms), max(rights), max(tops))


def as_array(boxes: Iterable[Box]) -> np.ndarray:
    """[boxes, 4]: left, bottom, right and top."""
    return np.fromiter(chain.from_iterable(boxes), np.float32).reshape(-1, 4)


def turned(boxes: np.ndarray, quarters: int) -> np.ndarray:
    """`Box.turned`, for an array [boxes, 4]."""
    return np.stack(Box(*boxes.T).turned(quarters), axis=1)


def holds_centres(areas: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """[areas, boxes]: whether each area holds the centre of each box."""
    x, y = (boxes[:, 0] + boxes[:, 2]) / 2, (boxes[:, 1] + boxes[:, 3]) / 2
    left, bottom, right, top = areas.T[:, :, None]
    holds: np.ndarray = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
    return holds


@dataclass(slots=True, eq=False)
class Line:
    """Text on one line with no wide gap in it: a line of a column, or of a table's cell."""

    text: str
    box: Box
    word_boxes: list[Box]  # one for each of `text.split()`
    font: int = 0  # equal for lines of one page that start in the same font; 0 in a form's field
    turn: int = 0  # it rises in the order in which the file draws the lines
    is_label_above: bool = False  # the line that is read next is its value, and stands under it


class Rules(NamedTuple):
    """The straight lines that are drawn on a page, each as a row of an array [rules, 3]."""

    horizontal: np.ndarray  # y, left and right
    vertical: np.ndarray  # x, bottom and top


@dataclass
class Page:
    """A page, turned so that most of its text is upright."""

    box: Box
    quarters: int  # clockwise right angles by which to turn it, to see it as a viewer shows it
    lines: list[Line]
    values: list[Line]  # of form fields, and notes typed onto the page
    asides: list[Line]  # read after the rest: text in another direction, such as a watermark
    rules: Rules
    is_scan: bool  # a picture fills it, and has no text layer
    is_from_ocr: bool = False
