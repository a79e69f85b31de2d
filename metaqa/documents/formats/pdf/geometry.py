"""Text with its place on a page. Lengths are in points, and y grows upwards."""

from dataclasses import dataclass
from typing import NamedTuple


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
        shared = min(self.top, other.top) - max(self.bottom, other.bottom)
        return shared > 0.4 * min(self.top - self.bottom, other.top - other.bottom)

    def holds_centre_of(self, other: "Box") -> bool:
        return (
            self.left <= (other.left + other.right) / 2 <= self.right
            and self.bottom <= (other.bottom + other.top) / 2 <= self.top
        )

    def turned(self, quarters: int) -> "Box":
        """Its place once the page is turned clockwise by that many right angles."""
        box = self
        for _ in range(quarters):
            box = Box(box.bottom, -box.right, box.top, -box.left)
        return box


@dataclass(slots=True, eq=False)
class Line:
    """Text on one line with no wide gap in it: a line of a column, or of a table's cell."""

    text: str
    box: Box


@dataclass
class Page:
    box: Box
    lines: list[Line]  # in the order in which the file draws them
    values: list[Line]  # of form fields, and notes typed onto the page
    askew: list[str]  # text that runs in another direction, such as a watermark
    is_scan: bool  # a picture fills it, and has no text layer
