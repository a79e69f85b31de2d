"""The text of a PDF file: its pages' lines, joined into words, paragraphs and pages."""

import re
import threading
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

import pypdfium2
import pypdfium2.raw as pdfium

from metaqa.documents.formats.content import Content
from metaqa.documents.formats.pdf.furniture import remove_furniture
from metaqa.documents.formats.pdf.geometry import Line, Page
from metaqa.documents.formats.pdf.hyphens import Hyphens
from metaqa.documents.formats.pdf.layers import has_layer_off
from metaqa.documents.formats.pdf.lines import read_page
from metaqa.documents.formats.pdf.order import reading_order
from metaqa.documents.formats.typography import PARAGRAPH_BREAK, tidy
from metaqa.errors import UserError, some

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even over different files
_PAGE_BREAK = "\n\f\n"
_BROKEN = re.compile(r"(?:[^\W\d]|(?<![-\d])\d+)[-\u2010\xad]$")  # but not a page's "-2-"
_LETTERS = re.compile(r"[^\W\d_]*")
_UNMAPPED = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
_STOPS = tuple(".!?:。")


def read_pdf(data: bytes, _encoding: str) -> Content:
    with _PDFIUM:
        pages, warnings = _read_pages(data)
    remove_furniture(pages)
    ordered = [reading_order(page) for page in pages]
    hyphens = Hyphens("\n".join(line.text for lines in ordered for line in lines))
    for before, after in pairwise(ordered):
        if before and after and _is_broken(before[-1].text, after[0].text):
            rest, _, after[0].text = after[0].text.partition(" ")  # a word stays on its first page
            before[-1].text = _mended(before[-1].text, rest, hyphens) + rest
    texts = [_page_text(lines, page, hyphens) for lines, page in zip(ordered, pages, strict=True)]
    problems = {
        "pages with no text, which may be scans": [
            page.is_scan or not text for page, text in zip(pages, texts, strict=True)
        ],
        "pages in a font that does not say which letters it draws": list(map(_is_garbled, pages)),
    }
    for problem, affected in problems.items():
        if numbers := [str(number) for number, found in enumerate(affected, 1) if found]:
            warnings.append(f"{problem}: {some(numbers, 20)}; run OCR on the file to read them")
    # A sentence that runs on to the next page stays one sentence.
    parts = [
        text + (" " if text and not text.endswith(_STOPS) and after[:1].islower() else _PAGE_BREAK)
        for text, after in pairwise(texts)
    ]
    starts = tuple(accumulate(map(len, parts), initial=0))
    return Content("".join(parts + texts[-1:]), starts, warnings)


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
                pages.append(read_page(page, form))
                page.close()
        finally:
            if form:
                pdfium.FPDFDOC_ExitFormFillEnvironment(form)
    return pages, warnings


def _page_text(lines: Sequence[Line], page: Page, hyphens: Hyphens) -> str:
    """A space joins the lines of a paragraph, and the cells of a row."""
    steps = [above.box.bottom - below.box.bottom for above, below in pairwise(lines)]
    leading = median([step for step in steps if step > 2] or [0])
    parts = []
    in_row = [False, *(a.box.level_with(b.box) for a, b in pairwise(lines)), False]
    for index, (line, following) in enumerate(pairwise(lines)):
        text, height, step = line.text, line.box.height, steps[index]
        between_rows = in_row[index] and in_row[index + 2]
        set_apart = between_rows or step > max(1.4 * min(leading, 2 * height), 1.5 * height)
        if in_row[index + 1]:
            parts.append(text + " ")
        elif _is_broken(text, following.text):
            parts.append(_mended(text, following.text, hyphens))
        elif set_apart and not following.text[:1].islower():
            parts.append(text + PARAGRAPH_BREAK)
        else:
            parts.append(
                text if _UNSPACED.fullmatch(text[-1:] + following.text[:1]) else text + " "
            )
    text = PARAGRAPH_BREAK.join(["".join(parts + [line.text for line in lines[-1:]]), *page.askew])
    # PDFium gives a character beyond U+FFFF as two halves, and a damaged font may give only one.
    return tidy(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _is_broken(line: str, following: str) -> bool:
    return bool(_BROKEN.search(line[-8:])) and following[:1].isalnum()


def _mended(line: str, following: str, hyphens: Hyphens) -> str:
    """A line that ends in a hyphen, ready for the following one to be appended."""
    head, tail = _leading_letters(line[-2::-1])[::-1], _leading_letters(following)
    if line[-1] == "\xad":
        return line[:-1]
    return line[:-1] + (hyphens.between(head, tail) if head and tail else "-")


def _leading_letters(text: str) -> str:
    found = _LETTERS.match(text)
    return found[0] if found else ""


def _is_garbled(page: Page) -> bool:
    text = "".join(line.text for line in page.lines)
    return len(_UNMAPPED.findall(text)) > max(5, 0.2 * len(text))
