"""The lines of text that can be seen on a PDF page.

PDFium gives a page's characters in one string. Asking it where each one lies would take several
times as long as parsing the page, so this asks at the ends of a line, and looks at words or
characters only where the line is not all of one kind.
"""

import ctypes
import math
import re
from collections.abc import Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from metaqa.documents.formats.pdf.annotations import read_annotations
from metaqa.documents.formats.pdf.artwork import Artwork
from metaqa.documents.formats.pdf.calls import box_at, fill_colour, object_at, render_mode
from metaqa.documents.formats.pdf.geometry import Box, Line, Page
from metaqa.documents.formats.typography import subscript, superscript

_HYPHEN = "\ufffe"  # PDFium writes it for a hyphen that ends a line, and no line break after it
_LINE = re.compile(rf"[^\s{_HYPHEN}](?:[^\r\n{_HYPHEN}]*[^\s{_HYPHEN}])?{_HYPHEN}?")
_WORD = re.compile(r"\S+")
_CHARACTER = re.compile(r"\S")
_DIGIT = re.compile(r"\d(?!\d)")
_MARK = re.compile(r"([-−,(]*\d[\d,()]*)(\W?)")
_NOT_PAINTED = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)
_WIDE_GAP = 1.0  # of a line's height: more than this lies between columns or cells
_WORD_GAP = 0.12
_NARROW_LETTER = 0.35
_SMALLEST_PRINT = 1.5  # points
_INK, _WHITE, _CLEAR = "ink", "white", "clear"
_SCAN_CHARS = 200  # a scan may have this much text of its own, as a stamp or a page number


def read_page(page: pypdfium2.PdfPage, form: Any) -> Page:
    """`form` is the document's form environment, or None if it has no form."""
    values, struck = read_annotations(page, form)
    text_page = page.get_textpage()
    try:
        return _PageText(page, text_page, struck).page(values)
    finally:
        text_page.close()


class _PageText:
    def __init__(self, page: pypdfium2.PdfPage, text_page: Any, struck: list[Box]) -> None:
        self._text_page, self._struck = text_page, struck
        self._handle = ctypes.cast(text_page.raw, ctypes.c_void_p)
        self._box, self._artwork = Box(*page.get_bbox()), Artwork(page)
        self._text: str = text_page.get_text_range()
        if len(self._text) != (count := text_page.count_chars()):  # positions must be PDFium's
            codes = (pdfium.FPDFText_GetUnicode(text_page, i) for i in range(count))
            self._text = "".join(_HYPHEN if c == 2 else chr(min(c, 0x10FFFF)) for c in codes)
        self._rect, self._rgba = (ctypes.c_float * 4)(), (ctypes.c_uint * 4)()
        self._object = ctypes.c_void_p()
        self._colour_arguments = (
            self._object,
            *(ctypes.byref(self._rgba, 4 * i) for i in range(4)),
        )
        self._matrix = pdfium.FS_MATRIX()
        self._has_text_layer = False

    def page(self, values: list[Line]) -> Page:
        spans = [found.span() for found in _LINE.finditer(self._text)]
        angles = [self._angle(start) for start, _ in spans]
        lengths = [0, 0, 0, 0]
        for (start, end), angle in zip(spans, angles, strict=True):
            lengths[round(angle) % 4] += end - start
        quarters = lengths.index(max(lengths))  # the direction in which most text runs
        lines: list[Line] = []
        askew = []
        for (start, end), angle in zip(spans, angles, strict=True):
            upright = abs((angle - quarters + 2) % 4 - 2) < 0.15
            own: list[Line] = []
            for first, last, box in self._pieces(start, end):
                before = self._text[first - 1 : first] if first > start else "\n"
                text = self._text[first:last].replace(_HYPHEN, "-")
                _append(lines if upright else own, text, box.turned(quarters), before)
            askew += [" ".join(line.text for line in own)] if own else []
        covered = sum(picture.width * picture.height for picture in self._artwork.pictures)
        is_scan = (
            covered > 0.4 * self._box.width * self._box.height
            and not self._has_text_layer
            and sum(lengths) < _SCAN_CHARS
        )
        values = [Line(value.text, value.box.turned(quarters)) for value in values]
        return Page(self._box.turned(quarters), lines, values, askew, is_scan)

    def _pieces(self, start: int, end: int) -> Iterator[tuple[int, int, Box]]:
        """The start, end and box of each visible part of one of PDFium's lines."""
        whole = self._span_box(start, end)
        erasers = self._erasers(whole, start)
        one_object = object_at(self._handle, start) == object_at(self._handle, end - 1)
        if erasers:
            spans = [found.span() for found in _CHARACTER.finditer(self._text, start, end)]
        elif one_object and whole.width < 0.65 * whole.height * (end - start):
            spans = [(start, end)]
        else:
            spans = self._runs(start, end)
        for first, last in spans:
            box = whole if last - first == end - start else self._span_box(first, last)
            if self._is_seen(first, box) and not any(
                area.holds_centre_of(box) and self._turn(first) < turn for turn, area in erasers
            ):
                yield first, last, box

    def _runs(self, start: int, end: int) -> list[tuple[int, int]]:
        """Split a line wherever its paint or its baseline changes, or a gap may be wide."""
        text, handle, rect = self._text, self._handle, self._rect
        has_digits = _DIGIT.search(text, start, end) is not None
        runs: list[tuple[int, int]] = []
        address: int | None = None
        paint = _INK
        reach = origin = baseline = math.nan  # of the word before, if the next may join it
        for word in _WORD.finditer(text, start, end):
            first, last = word.span()
            if (own := object_at(handle, first)) != address:
                address, paint = own, self._paint(own)
            if has_digits and any(
                object_at(handle, digit.start()) != own
                for digit in _DIGIT.finditer(text, first, last)
            ):  # perhaps a word with a raised digit
                runs += [(at, at + 1) for at in range(first, last)]
                baseline = math.nan
                continue
            box_at(handle, first, rect)
            left, top, _, bottom = rect[:]
            if paint == _INK and bottom == baseline and origin < left < reach:
                runs[-1] = runs[-1][0], last
            else:
                runs.append((first, last))
            origin, baseline = left, bottom if paint == _INK else math.nan
            reach = left + (top - bottom) * (_NARROW_LETTER * (last - first) + _WIDE_GAP)
        return runs

    def _erasers(self, line: Box, start: int) -> list[tuple[float, Box]]:
        """Areas of a line that are struck out or painted over, each with its turn in drawing."""
        middle, height = (line.bottom + line.top) / 2, line.height
        found: list[tuple[float, Box]] = [(math.inf, area) for area in self._struck]
        found += [(turn, area) for turn, area in self._artwork.covers if turn > self._turn(start)]
        for stroke in self._artwork.strokes:
            if (
                middle - 0.17 * height < (stroke.bottom + stroke.top) / 2 < middle + 0.1 * height
                and line.left - height < stroke.left
                and stroke.right < line.right + height  # a longer one is a rule of the page
            ):
                found.append((math.inf, Box(stroke.left, line.bottom, stroke.right, line.top)))
        return [
            (t, area) for t, area in found if area.bottom < middle < area.top and line.gap(area) < 0
        ]

    def _turn(self, index: int) -> int:
        turns = self._artwork.turns
        return turns.get(object_at(self._handle, index), len(turns))

    def _is_seen(self, index: int, box: Box) -> bool:
        if not self._box.holds_centre_of(box) and (
            self._box.gap(box) > 0 or box.top < self._box.bottom or box.bottom > self._box.top
        ):
            return False
        paint = self._paint(object_at(self._handle, index))
        if paint == _CLEAR:  # over a picture, this is what OCR read in it
            is_layer = self._artwork.has_picture_at(box)
            self._has_text_layer |= is_layer
            return is_layer
        if paint == _WHITE:
            return self._artwork.has_colour_at(box)
        return not 0 < box.height < _SMALLEST_PRINT

    def _paint(self, address: int | None) -> str:
        """What a text object is drawn in."""
        self._object.value = address
        mode = render_mode(self._object)
        if mode == pdfium.FPDF_TEXTRENDERMODE_FILL and fill_colour(*self._colour_arguments):
            red, green, blue, alpha = self._rgba[:]
            return _CLEAR if not alpha else _WHITE if red > 250 and min(green, blue) > 250 else _INK
        return _CLEAR if mode in _NOT_PAINTED else _INK

    def _span_box(self, start: int, end: int) -> Box:
        rect = self._rect
        box_at(self._handle, start, rect)
        left, top, right, bottom = rect[:]
        if end - start == 1:
            return Box(left, bottom, right, top)
        box_at(self._handle, end - 1, rect)
        last_left, last_top, last_right, last_bottom = rect[:]
        return Box(
            left if left < last_left else last_left,
            bottom if bottom < last_bottom else last_bottom,
            right if right > last_right else last_right,
            top if top > last_top else last_top,
        )

    def _angle(self, index: int) -> float:
        """The direction of writing, anticlockwise in right angles."""
        pdfium.FPDFText_GetMatrix(self._text_page, index, self._matrix)
        return math.atan2(self._matrix.b, self._matrix.a) / (math.pi / 2)


def _append(lines: list[Line], text: str, box: Box, before: str) -> None:
    """Add a piece to the last line, or start a new one. `before` is PDFium's character there."""
    line = lines[-1] if lines else None
    if not line or not line.box.level_with(box) or line.box.gap(box) > _WIDE_GAP * line.box.height:
        lines.append(Line(text, box))
        return
    left, bottom, right, top = line.box
    height, gap, rise = top - bottom, line.box.gap(box), box.bottom - bottom
    spaced = before.isspace() if before != "\n" else not -height < gap < _WORD_GAP * height
    if gap < 0.35 * height and rise > 0.2 * height and (mark := _MARK.fullmatch(text)):
        text, spaced = superscript(mark[1]) + mark[2], False
    elif rise < 0 and top - box.top > 0.3 * height and not spaced:
        text = subscript(text)
    elif -rise > 0.2 * box.height and _MARK.fullmatch(line.text):  # a footnote starts here
        line.text, bottom, top = superscript(line.text), box.bottom, box.top
    elif box.height > 2 * height:
        bottom, top = box.bottom, box.top
    line.text += " " + text if spaced else text
    line.box = Box(min(left, box.left), bottom, max(right, box.right), top)
