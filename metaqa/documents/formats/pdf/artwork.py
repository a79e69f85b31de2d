"""What a page draws besides text, as far as that decides which text is seen."""

import ctypes
from functools import cached_property
from itertools import repeat
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from metaqa.documents.formats.pdf.calls import form_object, object_type, page_object
from metaqa.documents.formats.pdf.geometry import Box

_MAX_PATHS = 2000  # a page with more is a drawing, whose strokes strike nothing out
_MAX_STROKE = 2.5
_MAX_COVER_HEIGHT = 40
_WHITE = 250


class Artwork:
    """A page's pictures, filled shapes and thin horizontal lines."""

    def __init__(self, page: pypdfium2.PdfPage) -> None:
        self.pictures: list[Box] = []
        self.strokes: list[Box] = []
        self.covers: list[tuple[int, Box]] = []  # opaque bars, each with its turn in the drawing
        self._texts: list[int] = []  # the addresses of text objects, in the order of drawing
        self._backdrops: list[Box] = []
        self._paths = 0
        self._page_box = Box(*page.get_bbox())
        indices = range(pdfium.FPDFPage_CountObjects(page))
        self._add(list(map(page_object, repeat(page.raw), indices)), None)

    @cached_property
    def turns(self) -> dict[int, int]:
        """Each text object's turn in the drawing, by its address."""
        return {address: turn for turn, address in enumerate(self._texts)}

    def has_picture_at(self, box: Box) -> bool:
        return any(picture.holds_centre_of(box) for picture in self.pictures)

    def has_colour_at(self, box: Box) -> bool:
        """Whether white text can be seen there."""
        return self.has_picture_at(box) or any(b.holds_centre_of(box) for b in self._backdrops)

    def _add(self, addresses: list[int], matrix: pypdfium2.PdfMatrix | None) -> None:
        text_kind, texts = pdfium.FPDF_PAGEOBJ_TEXT, self._texts
        for address, kind in zip(addresses, map(object_type, addresses), strict=True):
            if kind == text_kind:
                texts.append(address)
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
                children = [form_object(address, i) for i in range(count)]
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
        pdfium.FPDFPath_GetDrawMode(item, filled := ctypes.c_int(), ctypes.c_int())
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
            self.covers.append((len(self._texts), box))
