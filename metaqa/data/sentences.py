"""Cutting a text into sentences."""

import re
from collections.abc import Iterator

# A stop, unless it ends an initial or a title, or lower case follows; or a blank line.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\bM[rs])(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\bNo)[.!?][\"'”’)\]]{0,3}(?=\s+[^\sa-z])"
    r"|[。！？।॥؟۔]|\n[^\S\n]*\n"
)


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each, without the white space around it."""
    start = 0
    for end in [*(found.end() for found in _SENTENCE_END.finditer(text)), len(text)]:
        if sentence := text[start:end].lstrip():
            yield end - len(sentence), end - len(sentence) + len(sentence.rstrip())
        start = end


def sentence_around(text: str, start: int, end: int) -> str:
    """The sentence, or sentences, that this span touches, on one line."""
    touched = [(a, b) for a, b in sentence_spans(text) if a < end and start < b]
    return " ".join(text[touched[0][0] : touched[-1][1]].split()) if touched else ""
