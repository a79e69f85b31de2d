"""The lines of text in a picture of a page, by RapidOCR, whose package holds its models."""

from functools import cache
from importlib.util import find_spec
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from metaqa.documents.formats.pdf.geometry import Box, Line, Page, Rules
from metaqa.documents.isolation import parse_apart
from metaqa.workers import cores

LONGEST_SIDE = 1600  # pixels
_POINTS = 792  # the longest side of a page, since the rules of layout are in points
_UPRIGHT = 0.8  # the quality over which no other way up is tried


class _Found(NamedTuple):
    text: str
    corners: np.ndarray  # [4, 2]: clockwise from the top left, in pixels
    score: float

    @property
    def along(self) -> np.ndarray:
        return np.asarray(self.corners[1] - self.corners[0])

    @property
    def is_wide(self) -> bool:
        return bool(np.hypot(*self.along) > np.hypot(*(self.corners[3] - self.corners[0])) / 1.5)


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def recognise(picture: Any) -> Page:
    """From a Pillow image in RGB, which may lie on its side or upside down."""
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    tried: dict[int, list[_Found]] = {}
    for quarters in (0, 1, 3, 2):
        tried[quarters] = _lines(picture.rotate(90 * quarters, expand=True))
        if _quality(tried[quarters]) > _UPRIGHT or not tried[0]:
            break
    quarters = max(tried, key=lambda own: _quality(tried[own]))
    width, height = picture.size[:: -1 if quarters % 2 else 1]
    scale, found = _POINTS / max(width, height), tried[quarters]
    slant = sum((line.along for line in found if line.is_wide), np.array([1.0, 0.0]))
    lines = [_line(line, scale, slant / np.hypot(*slant), turn) for turn, line in enumerate(found)]
    box, no_rules = Box(0, -height * scale, width * scale, 0), np.zeros((0, 3), np.float32)
    return Page(box, quarters, lines, [], [], Rules(no_rules, no_rules), False, is_from_ocr=True)


def _lines(picture: Any) -> list[_Found]:
    parse_apart.restart_clock()
    found = _engine()(picture)
    each = zip(found.txts, found.boxes, found.scores, strict=True) if found.txts else ()
    return [_Found(" ".join(text.split()), *rest) for text, *rest in each if text.strip()]


def _quality(lines: list[_Found]) -> float:
    """The mean score of a character, where one in an upright line counts and any other is 0."""
    total = sum(len(line.text) * line.score * line.is_wide for line in lines)
    return total / max(sum(len(line.text) for line in lines), 1)


def _line(found: _Found, scale: float, slant: np.ndarray, turn: int) -> Line:
    """Its own box is on the straightened page. Its words share its length by their letters."""
    corners, words = found.corners * scale, found.text.split()
    starts = accumulate((len(word) + 1 for word in words), initial=0)
    boxes = []
    for start, word in zip(starts, words, strict=False):
        shares = np.array([[start], [start + len(word)]]) / len(found.text)
        top, bottom = (corners[a] + shares * (corners[b] - corners[a]) for a, b in ((0, 1), (3, 2)))
        boxes.append(_around(np.vstack([top, bottom])))
    straight = _around(corners @ np.array([slant, [-slant[1], slant[0]]]).T)
    margin = straight.height / 8  # the detector leaves room around the letters
    box = straight._replace(bottom=straight.bottom + margin, top=straight.top - margin)
    return Line(found.text, box, boxes, font=1, turn=turn)


def _around(points: np.ndarray) -> Box:
    (left, top), (right, bottom) = points.min(0).tolist(), points.max(0).tolist()
    return Box(left, -bottom, right, -top)


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    settings = {"Global.use_cls": False, "Global.log_level": "critical"}
    return RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": cores()})
