"""Cutting a document into overlapping chunks of whole sentences."""

import re
from collections.abc import Iterator

from metaqa.data.sentences import sentence_spans

CHUNK_CHARS = 1200  # about 270 tokens, so that one window holds it with its question
_OVERLAP_CHARS = 300
_PIECE = re.compile(
    rf"\S.{{0,{_OVERLAP_CHARS - 1}}}(?<=\S)(?!\S)|\S{{1,{_OVERLAP_CHARS}}}", re.DOTALL
)


def chunk_spans(text: str) -> Iterator[tuple[int, int]]:
    """Starts and ends that cover the text. A sentence longer than a chunk is cut at spaces."""
    pieces: list[tuple[int, int]] = []
    for start, end in sentence_spans(text):
        whole = end - start <= CHUNK_CHARS
        pieces += [(start, end)] if whole else (m.span() for m in _PIECE.finditer(text, start, end))
    first = 0
    for last, (_, end) in enumerate(pieces):
        following = pieces[last + 1][1] if last + 1 < len(pieces) else None
        if following is None or following - pieces[first][0] > CHUNK_CHARS:
            yield pieces[first][0], end
            earliest = max(end - _OVERLAP_CHARS, (following or 0) - CHUNK_CHARS)
            while first <= last and pieces[first][0] < earliest:
                first += 1
