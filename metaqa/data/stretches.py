"""Cutting a document into sentences, and into overlapping stretches of whole sentences."""

import re
from collections.abc import Iterator

_CHUNK_CHARS = 1200  # about 270 tokens, so that one window holds it with its question
_OVERLAP_CHARS = 300
# A stop, unless it ends an initial or a title, or lower case follows; or a blank line.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\bM[rs])(?<!\bMrs)(?<!\bDr)(?<!\bSt)(?<!\bNo)[.!?][\"'”’)\]]{0,3}(?=\s+[^\sa-z])"
    r"|[。！？]|\n[^\S\n]*\n"
)
_PIECE = re.compile(
    rf"\S.{{0,{_OVERLAP_CHARS - 1}}}(?<=\S)(?!\S)|\S{{1,{_OVERLAP_CHARS}}}", re.DOTALL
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


def chunk_spans(text: str) -> Iterator[tuple[int, int]]:
    """Starts and ends that cover the text. A sentence longer than a stretch is cut at spaces."""
    pieces: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        whole = end - start <= _CHUNK_CHARS
        pieces += [(start, end)] if whole else (m.span() for m in _PIECE.finditer(text, start, end))
    first = 0
    for last, (_, end) in enumerate(pieces):
        following = pieces[last + 1][1] if last + 1 < len(pieces) else None
        if following is None or following - pieces[first][0] > _CHUNK_CHARS:
            yield pieces[first][0], end
            earliest = max(end - _OVERLAP_CHARS, (following or 0) - _CHUNK_CHARS)
            while first <= last and pieces[first][0] < earliest:
                first += 1
