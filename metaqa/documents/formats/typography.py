"""Writing formatted text as plain text: raised digits, list numbers, check boxes and tables."""

import re
import unicodedata
from collections.abc import Iterable

PARAGRAPH_BREAK = "\n\n"
_DIGITS = "0123456789+-−=()"
_RAISED = str.maketrans(_DIGITS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_DIGITS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_NUMERIC = re.compile(r"[-−+=(),.\s]*\d[-−+=(),.\s\d]*")
_ENDING = re.compile(r"st|nd|rd|th|e|er|re|[eè]me|o", re.IGNORECASE)  # of an ordinal number
_UNSEEN = re.compile("[\0-\x08\x0e-\x1b\x7f\xad\u200b\u2060\ufeff]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_ROMAN = (
    *((1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l")),
    *((40, "xl"), (10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")),
)


def superscript(text: str) -> str:
    """Raised text, written so that it does not merge with the word or number before it.

    >>> ["400" + superscript("1"), "4" + superscript("th"), "2" + superscript("n")]
    ['400¹', '4th', '2^n']
    """
    if _NUMERIC.fullmatch(text):
        return text.translate(_RAISED)
    return f"^{text}" if text[:1].isalnum() and not _ENDING.fullmatch(text.strip()) else text


def subscript(text: str) -> str:
    return text.translate(_LOWERED) if _NUMERIC.fullmatch(text) else text


def check_box(ticked: bool) -> str:
    return "☒" if ticked else "☐"


def roman(number: int) -> str:
    """In lower case; or in digits, for a number that has no Roman numeral."""
    if not 0 < number < 4000:
        return str(number)
    numeral = ""
    for value, letters in _ROMAN:
        times, number = divmod(number, value)
        numeral += letters * times
    return numeral


def tidy(text: str) -> str:
    """With whole words, single spaces, and one blank line between paragraphs."""
    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    text = "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return re.sub("\n\n\n+", PARAGRAPH_BREAK, text).strip()


def table_row(cells: Iterable[str]) -> str:
    """Whole cells, one after another: on one line, unless a cell has several paragraphs."""
    filled = [text for cell in cells if (text := cell.strip())]
    return (PARAGRAPH_BREAK if any(PARAGRAPH_BREAK in cell for cell in filled) else " ").join(
        filled
    )
