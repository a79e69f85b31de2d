"""Running headers, running footers, page numbers and watermarks."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median

from metaqa.documents.formats.pdf.geometry import Line, Page

_MARGIN = 0.13  # of the page's height, at its top and at its bottom
_SET_APART = 0.7  # of a line's height, in white space between furniture and the text
_DRIFT = 4  # points by which a running line may move from page to page
_NUMBER = re.compile(r"\d{1,6}")
_PAGE_WORD = re.compile(r"\b(?:page|p\.|sheet|seite|p[aá]gina)\s*\d", re.IGNORECASE)
_PAGE_NUMBER = re.compile(
    r"[-–—\[( ]*(?:page\s*)?(\d{1,4}|[ivx]{1,5})(?:\s*(?:of|/)\s*\d+)?[-–—\]) ]*", re.IGNORECASE
)
_DASHED = re.compile(r"[-–—] ?\d{1,3} ?[-–—]")


def remove_furniture(pages: Sequence[Page]) -> None:
    """Remove what lies in a margin, apart from the text, and repeats or counts the pages."""
    places: dict[tuple[object, ...], list[tuple[int, float, Line]]] = defaultdict(list)
    furniture = set()
    for number, page in enumerate(pages, 1):
        usual = median(line.box.height for line in page.lines) if page.lines else 0
        for at_top in (True, False):
            for line in _margin_lines(page, at_top):
                edge = page.box.top if at_top else page.box.bottom
                # A heading, too, can count up with the pages, as "Article 2" does.
                modest = not at_top or line.box.height < 0.95 * usual
                for key in _keys(line.text, number, modest):
                    places[at_top, *key].append((number, line.box.bottom - edge, line))
                if _is_page_number(line.text, number) and _is_alone(line, page):
                    furniture.add(id(line))
        # In a printout of a document that had pages of its own, their numbers fall anywhere.
        furniture |= {
            id(line)
            for line in page.lines
            if _DASHED.fullmatch(line.text) and _is_alone(line, page)
        }
    for found in places.values():
        middle = median(offset for _, offset, _ in found)
        steady = [(number, line) for number, at, line in found if abs(at - middle) <= _DRIFT]
        numbers = {number for number, _ in steady}
        if len(numbers) > 1 and max(numbers) - min(numbers) <= 2 * len(numbers):
            furniture |= {id(line) for _, line in steady}
    kept = [[line for line in page.lines if id(line) not in furniture] for page in pages]
    marks = Counter(text for page in pages for text in set(page.askew))
    if any(kept):  # or else what repeats is all that the file says
        for page, lines in zip(pages, kept, strict=True):
            page.lines = lines
            page.askew = [text for text in page.askew if marks[text] < max(2, len(pages) / 2)]


def _is_page_number(text: str, number: int) -> bool:
    found = _PAGE_NUMBER.fullmatch(text)
    return bool(found and (found[1] == str(number) or found[1].islower() or _PAGE_WORD.match(text)))


def _is_alone(line: Line, page: Page) -> bool:
    """Whether nothing else is on its level, as there would be in a table."""
    return not any(other is not line and other.box.level_with(line.box) for other in page.lines)


def _keys(text: str, page_number: int, may_count: bool) -> Iterator[tuple[object, ...]]:
    """What a line shares with its like on other pages: all of it, or all but the page's number."""
    if not text.endswith(":"):  # a label, of a form that is filled in on each page
        yield (text,)
    if may_count or _PAGE_WORD.search(text) or _PAGE_NUMBER.fullmatch(text):
        for found in _NUMBER.finditer(text):
            yield text[: found.start()], text[found.end() :], int(found[0]) - page_number


def _margin_lines(page: Page, at_top: bool) -> list[Line]:
    """The lines of one margin, as far inwards as the last band of white space."""

    def depth(line: Line) -> float:
        return page.box.top - line.box.top if at_top else line.box.bottom - page.box.bottom

    inwards, count = sorted(page.lines, key=depth), 0
    for index, line in enumerate(inwards, 1):
        if (reach := depth(line) + line.box.height) > _MARGIN * page.box.height:
            break
        if index == len(inwards) or depth(inwards[index]) - reach > _SET_APART * line.box.height:
            count = index
    return inwards[:count]
