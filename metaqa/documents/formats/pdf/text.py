"""Joining a PDF's lines into words, paragraphs and pages, with the box of each word."""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median

import numpy as np

from metaqa.documents.formats.content import Content, WordBoxes
from metaqa.documents.formats.pdf.furniture import remove_furniture
from metaqa.documents.formats.pdf.geometry import Box, Line, Page, as_array, turned
from metaqa.documents.formats.pdf.hyphens import Hyphens
from metaqa.documents.formats.pdf.order import reading_order
from metaqa.documents.formats.typography import PARAGRAPH_BREAK, tidy

_PAGE_BREAK = "\n\f\n"
_BROKEN = re.compile(r"(?:[^\W\d]|(?<![-\d.,])\d+)[-\u2010\xad]$")  # but not "-2-" or "9.50-"
_LETTERS = re.compile(r"[^\W\d_]*")
_WORD = re.compile(r"\S+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
_STOPS = tuple(".!?:。")


def laid_out(pages: list[Page]) -> Content:
    """The text of these pages in reading order, without what heads and foots each of them."""
    remove_furniture(pages)
    for page in pages:
        page.lines = reading_order(page)
    content = join_pages(pages)
    ranges = zip(pages, pairwise((*content.page_starts, len(content.text))), strict=False)
    return content._replace(
        ocr=tuple(own for page, own in ranges if page.is_from_ocr and page.lines)
    )


def join_pages(pages: Sequence[Page]) -> Content:
    """The text of pages whose lines are in reading order.

    A word that is broken over two lines or pages has the box of its first part.
    """
    hyphens = Hyphens("\n".join(line.text for page in pages for line in page.lines))
    for before, after in pairwise(pages):
        if before.lines and after.lines and _is_broken(before.lines[-1].text, after.lines[0].text):
            last, first = before.lines[-1], after.lines[0]
            rest, _, remainder = first.text.partition(" ")
            if not (head := _mended(last.text, rest, hyphens)).endswith(" "):
                last.text, first.text = head + rest, remainder
                del first.word_boxes[0]
    texts, edges = [], [WordBoxes().edges]
    for page in pages:
        text, boxes = _cleaned(*_page_text(page, hyphens))
        texts.append(text)
        edges.append(_as_shown(boxes, page))
    # A sentence that runs on to the next page stays one sentence.
    parts = [
        text + (" " if text and not text.endswith(_STOPS) and after[:1].islower() else _PAGE_BREAK)
        for text, after in pairwise(texts)
    ]
    text = "".join(parts + texts[-1:])
    spans = np.array([word.span() for word in _WORD.finditer(text)], np.int32).reshape(-1, 2)
    starts = tuple(accumulate(map(len, parts), initial=0))
    return Content(text, starts, boxes=WordBoxes(spans, np.concatenate(edges)))


def _page_text(page: Page, hyphens: Hyphens) -> tuple[str, list[Box]]:
    """A space joins the lines of a paragraph, and the cells of a row."""
    lines = [line for line in page.lines if line.text]
    steps = [above.box.bottom - below.box.bottom for above, below in pairwise(lines)]
    leading = median([step for step in steps if step > 2] or [0])
    in_row = [False, *(a.box.level_with(b.box) for a, b in pairwise(lines)), False]
    parts, boxes = [], [box for line in lines[:1] for box in line.word_boxes]
    for index, (line, following) in enumerate(pairwise(lines)):
        text, height, step = line.text, line.box.height, steps[index]
        between_rows = in_row[index] and in_row[index + 2]
        set_apart = between_rows or step > max(1.4 * min(leading, 2 * height), 1.5 * height)
        if in_row[index + 1] or line.is_label_above:
            text += " "
        elif _is_broken(text, following.text) and not _is_cell(line, following, between_rows):
            text = _mended(text, following.text, hyphens)
        elif set_apart and not following.text[:1].islower():
            text += PARAGRAPH_BREAK
        elif not _UNSPACED.fullmatch(text[-1:] + following.text[:1]):
            text += " "
        parts.append(text)
        boxes += following.word_boxes if text[-1].isspace() else following.word_boxes[1:]
    body = "".join(parts + [line.text for line in lines[-1:]])
    boxes += (box for line in page.asides for box in line.word_boxes)
    return PARAGRAPH_BREAK.join([body, *(line.text for line in page.asides)]), boxes


def _is_cell(line: Line, following: Line, between_rows: bool) -> bool:
    """Whether a line is a single word that does not wrap onto the following one."""
    return " " not in line.text and (between_rows or line.box.gap(following.box) > 0)


def _cleaned(text: str, boxes: list[Box]) -> tuple[str, list[Box]]:
    """The tidied text, and the boxes of the words that are left in it."""
    # PDFium gives a character beyond U+FFFF as two halves, and a damaged font may give only one.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    tidied = tidy(text)
    if len(tidied.split()) < len(boxes):  # some words had only characters that are not seen
        boxes = [box for word, box in zip(text.split(), boxes, strict=True) if tidy(word)]
    return tidied, boxes


def _as_shown(boxes: Sequence[Box], page: Page) -> np.ndarray:
    """[boxes, 4]: left, top, right and bottom, as shares of the page as a viewer shows it."""
    shown = page.box.turned(page.quarters)
    offsets = turned(as_array(boxes), page.quarters)[:, [0, 3, 2, 1]] - (shown.left, shown.top) * 2
    shares: np.ndarray = offsets / ((shown.width or 1, -shown.height or 1) * 2)
    return shares.clip(0, 1).astype(np.float32)


def _is_broken(line: str, following: str) -> bool:
    end = line[-8:]
    return (
        end[-1:] in "-\u2010\xad"
        and bool(_BROKEN.search(end))
        and "--" not in end
        and following[:1].isalnum()
    )


def _mended(line: str, following: str, hyphens: Hyphens) -> str:
    """A line that ends in a hyphen, ready for the following one to be appended."""
    head, tail = _leading_letters(line[-2::-1])[::-1], _leading_letters(following)
    if line[-1] == "\xad":
        return line[:-1]
    return line[:-1] + (hyphens.between(head, tail) if head and tail else "-")


def _leading_letters(text: str) -> str:
    found = _LETTERS.match(text)
    return found[0] if found else ""
