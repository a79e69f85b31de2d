"""Cutting a document into overlapping chunks of whole sentences."""

import re
from collections.abc import Iterator

from metaqa.data.sentences import sentence_spans

CHUNK_CHARS = 1200  # about 270 tokens, so that one window holds it with its question


def chunk_spans(text: str, size: int = CHUNK_CHARS) -> Iterator[tuple[int, int]]:
    """Starts and ends that cover the text. A sentence longer than a chunk is cut at spaces.

    Neighbours share up to a quarter of their `size` in characters.
    """
    pieces, overlap = list[tuple[int, int]](), size // 4
    piece = re.compile(rf"\S.{{0,{overlap - 1}}}(?<=\S)(?!\S)|\S{{1,{overlap}}}", re.DOTALL)
    for start, end in sentence_spans(text):
        whole = end - start <= size
        pieces += [(start, end)] if whole else (m.span() for m in piece.finditer(text, start, end))
    first = 0
    for last, (_, end) in enumerate(pieces):
        following = pieces[last + 1][1] if last + 1 < len(pieces) else None
        if following is None or following - pieces[first][0] > size:
            yield pieces[first][0], end
            earliest = max(end - overlap, (following or 0) - size)
            while first <= last and pieces[first][0] < earliest:
                first += 1
