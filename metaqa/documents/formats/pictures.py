"""Scans and photographs: PNG, JPEG and TIFF files, with a page for each frame of a TIFF."""

import io
import warnings
from typing import Any

from metaqa.documents.formats.content import Content
from metaqa.errors import UserError
from metaqa.extras import how_to_install

_MOST_PIXELS, _MOST_PAGES = 120_000_000, 1000


def read_picture(data: bytes, _encoding: str) -> Content:
    from metaqa.documents.formats import ocr

    if not ocr.has_ocr():
        raise UserError(f"reading a picture needs {how_to_install('ocr')}")
    from metaqa.documents.formats.pdf.text import laid_out

    file = open_picture(data)
    if (count := file.n_frames if file.format == "TIFF" else 1) > _MOST_PAGES:
        raise UserError(f"it is over the limit of {_MOST_PAGES:,} pages; split it")
    return laid_out([ocr.recognise(page_of(file, number)) for number in range(count)])


def open_picture(data: bytes) -> Any:
    from PIL import Image, UnidentifiedImageError

    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            return Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "TIFF"))
        except UnidentifiedImageError as error:
            raise UserError("it is damaged, or is no PNG, JPEG or TIFF file") from error


def page_of(file: Any, number: int) -> Any:
    """In RGB on white, and the way up that a viewer shows it."""
    from PIL import Image, ImageOps

    file.seek(number)
    if file.width * file.height > _MOST_PIXELS:
        raise UserError(f"it is over the limit of {_MOST_PIXELS:,} pixels; make it smaller")
    page = ImageOps.exif_transpose(file)
    across, down = file.info.get("dpi") or (1, 1)
    if across > 1.5 * down > 0:  # a fax's pixels are twice as high as they are wide
        page = page.resize((page.width, min(round(page.height * across / down), 4 * page.height)))
    if page.mode.startswith("I"):  # 16 bits, which converting would clip
        page = page.convert("I").point(lambda value: value / 256)
    white = Image.new("RGBA", page.size, "white")
    return Image.alpha_composite(white, page.convert("RGBA")).convert("RGB")
