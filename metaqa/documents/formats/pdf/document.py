"""The text of a PDF file: its pages are read, put in order and joined."""

import re
import threading
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from metaqa.documents.formats.content import Content
from metaqa.documents.formats.ocr import LONGEST_SIDE, has_ocr, recognise
from metaqa.documents.formats.pdf.geometry import Page
from metaqa.documents.formats.pdf.layers import has_layer_off
from metaqa.documents.formats.pdf.lines import read_page
from metaqa.documents.formats.pdf.text import laid_out
from metaqa.errors import UserError, some
from metaqa.extras import how_to_install

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even over different files
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")


def read_pdf(data: bytes, _encoding: str) -> Content:
    with _PDFIUM:
        pages, warnings = _read_pages(data)
    content = laid_out(pages)
    ends = (*content.page_starts[1:], len(content.text))
    texts = [content.text[start:end] for start, end in zip(content.page_starts, ends, strict=True)]
    problems = {
        "pages with no text, which may be scans": [
            page.is_scan or not text.strip() for page, text in zip(pages, texts, strict=False)
        ],
        "pages in a font that does not say which letters it draws": list(map(_is_garbled, pages)),
    }
    cure = "OCR found nothing there" if has_ocr() else f"reading them needs {how_to_install('ocr')}"
    for problem, affected in problems.items():
        if numbers := [str(number) for number, found in enumerate(affected, 1) if found]:
            warnings.append(f"{problem}: {some(numbers, 20)}; {cure}")
    return content._replace(warnings=warnings)


def _read_pages(data: bytes) -> tuple[list[Page], list[str]]:
    try:
        pdf = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise UserError("it is locked; save a copy without the password") from error
        raise
    with pdf:
        pages, warnings = [], []
        if (form_type := pdf.get_formtype()) == pdfium.FORMTYPE_XFA_FULL:
            warnings.append("its XFA form is not read; print it to a new PDF file")
        if pdf.count_attachments():
            warnings.append("its attached files are not read; save them beside it")
        if has_layer_off(pdf, data):
            warnings.append(
                "it has a layer that is switched off, and any text in that layer is read; "
                "print it to a new PDF file to keep only what is shown"
            )
        # Made here, as pypdfium2's own would log advice about builds that can run XFA.
        settings = pdfium.FPDF_FORMFILLINFO(version=2)
        form = pdfium.FPDFDOC_InitFormFillEnvironment(pdf, settings) if form_type else None
        try:
            for page in pdf:
                pages.append(_with_ocr(read_page(page, form), page))
                page.close()
        finally:
            if form:
                pdfium.FPDFDOC_ExitFormFillEnvironment(form)
    return pages, warnings


def _with_ocr(read: Page, page: pypdfium2.PdfPage) -> Page:
    """What OCR finds on a page that has no text of its own that can be read, if it finds any."""
    is_drawn = not (read.lines or read.values or read.asides) and pdfium.FPDFPage_CountObjects(page)
    if not ((read.is_scan or is_drawn or _is_garbled(read)) and has_ocr()):
        return read
    found = recognise(_picture_of(page))
    return found if len(found.lines) > len(read.lines) * (not _is_garbled(read)) else read


def page_picture(data: bytes, number: int) -> Any:
    """A Pillow image of one page, counted from 0, with its form's values."""
    with _PDFIUM, pypdfium2.PdfDocument(data) as pdf:
        pdf.init_forms()
        return _picture_of(pdf[number])


def _picture_of(page: pypdfium2.PdfPage) -> Any:
    """A Pillow image of the page, as a viewer shows it."""
    return page.render(LONGEST_SIDE / max(*page.get_size(), 1)).to_pil().convert("RGB")


def _is_garbled(page: Page) -> bool:
    text = "".join(line.text for line in page.lines)
    return len(_UNMAPPED.findall(text)) > max(5, 0.2 * len(text))
