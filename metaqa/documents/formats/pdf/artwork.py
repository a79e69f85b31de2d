"""What a page draws besides text, as far as that decides which text is seen."""

import ctypes
from collections.abc import Callable
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from metaqa.documents.formats.pdf.geometry import Box

_MAX_PATHS = 2000  # a page with more is a drawing, whose strokes strike nothing out
_MAX_STROKE = 2.5
_MAX_COVER_HEIGHT = 40
_WHITE = 250


def by_address(function: Any, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A PDFium function that takes and gives objects as integers, which compare and are fast."""
    prototype = ctypes.PYFUNCTYPE(result, *arguments)
    return prototype(ctypes.cast(function, ctypes.c_void_p).value or 0)


_ADDRESS, _INT = ctypes.c_void_p, ctypes.c_int
_page_object = by_address(pdfium.FPDFPage_GetObject, _ADDRESS, _ADDRESS, _INT)
_form_object = by_address(pdfium.FPDFFormObj_GetObject, _ADDRESS, _ADDRESS, ctypes.c_ulong)
_object_type = by_address(pdfium.FPDFPageObj_GetType, _INT, _ADDRESS)


class Artwork:
    """A page's pictures, filled shapes and thin horizontal lines."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.pictures: list[Box] = []
        self.strokes: list[Box] = []
        self.covers: list[tuple[int, Box]] = []  # opaque bars, each with its turn in the drawing
        self.turns: dict[int, int] = {}  # of text objects, by address
        self._backdrops: list[Box] = []
        self._paths = 0
        self._page_box = Box(*page.get_bbox())
        handle = ctypes.cast(page.raw, _ADDRESS).value
        self._add(
            [_page_object(handle, i) for i in range(pdfium.FPDFPage_CountObjects(page))], None
        )

    def has_picture_at(self, box: Box) -> bool:
        return any(picture.holds_centre_of(box) for picture in self.pictures)

    def has_colour_at(self, box: Box) -> bool:
        """Whether white text can be seen there."""
        return self.has_picture_at(box) or any(b.holds_centre_of(box) for b in self._backdrops)

    def _add(self, addresses: list[int], matrix: pypdfium2.PdfMatrix | None) -> None:
        for address in addresses:
            if (kind := _object_type(address)) == pdfium.FPDF_PAGEOBJ_TEXT:
                self.turns[address] = len(self.turns)
                continue
            self._paths += kind == pdfium.FPDF_PAGEOBJ_PATH
            if kind == pdfium.FPDF_PAGEOBJ_PATH and self._paths > _MAX_PATHS:
                self._backdrops = [self._page_box]
                continue
            item = ctypes.cast(address, pdfium.FPDF_PAGEOBJECT)
            if kind == pdfium.FPDF_PAGEOBJ_FORM:
                pdfium.FPDFPageObj_GetMatrix(item, raw := pdfium.FS_MATRIX())
                inner = pypdfium2.PdfMatrix.from_raw(raw)
                count = pdfium.FPDFFormObj_CountObjects(item)
                children = [_form_object(address, i) for i in range(count)]
                self._add(children, inner.multiply(matrix) if matrix else inner)
                continue
            sides = [ctypes.c_float() for _ in range(4)]
            pdfium.FPDFPageObj_GetBounds(item, *sides)
            box = Box(*(side.value for side in sides))
            box = Box(*matrix.on_rect(*box)) if matrix else box
            if kind == pdfium.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(box)
            elif kind != pdfium.FPDF_PAGEOBJ_PATH:
                self._backdrops.append(box)
            elif box.height <= _MAX_STROKE:
                self.strokes += [box] if box.width > 2 * box.height else []
            else:
                self._add_shape(item, box)

    def _add_shape(self, item: Any, box: Box) -> None:
        pdfium.FPDFPath_GetDrawMode(item, filled := _INT(), _INT())
        if not filled.value:
            return
        colour = [ctypes.c_uint() for _ in range(4)]
        pdfium.FPDFPageObj_GetFillColor(item, *colour)
        shades = [channel.value for channel in colour[:3]]
        if min(shades) < _WHITE or pdfium.FPDFPath_CountSegments(item) > 5:
            self._backdrops.append(box)
        if (
            box.height <= _MAX_COVER_HEIGHT
            and (min(shades) >= _WHITE or max(shades) <= 255 - _WHITE)
            and pdfium.FPDFPath_CountSegments(item) <= 5  # a rectangle
            and not pdfium.FPDFPageObj_HasTransparency(item)
        ):
            self.covers.append((len(self.turns), box))
