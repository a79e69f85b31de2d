"""Rule-made answers: the same question, marked as a terser or a wordier annotator would.

Each rule takes a passage and an answer's start and end, and gives the new start and end.
"""

import re
from functools import lru_cache
from itertools import pairwise

from metaqa.data.sentences import sentence_spans

_LEADING_WORDS = (
    "a about after an approximately around as at because before between by during for from her "
    "his in into its nearly of on over their the to under with"
)
_LEADING = re.compile(rf"(?:(?:{'|'.join(_LEADING_WORDS.split())})\s+)+(?=\w)", re.IGNORECASE)
# A comma or colon before a space, which spares 1,000 and 9:30; a bracket; a dash; a conjunction.
_BREAK = re.compile(
    r"[,;:](?=\s)|[()\[\]—，；]|\s[-–]+\s|\s(?:but|because|which|while|whereas|although)(?=\s)"
)
_TRAILING = re.compile(r"\s(?:after|at|by|during|for|from|in|on|that|to|when|where|who|with)\s")
_SPACED_STOP = re.compile(r"(?<=\s)[.!?](?=\s)")  # in text that was split into tokens
_EDGE = " \t\r\n.!?。！？"


def trimmed(context: str, start: int, end: int) -> tuple[int, int]:
    """Without leading articles and prepositions, and cut at its first break or added phrase."""
    if leading := _LEADING.match(context, start, end):
        start = leading.end()
    for pattern in (_BREAK, _TRAILING):
        if cut := pattern.search(context, start + 1, end):
            end = cut.start()
    return start, start + max(len(context[start:end].rstrip()), 1)


def clause(context: str, start: int, end: int) -> tuple[int, int]:
    """Widened to the nearest commas, brackets, dashes or conjunctions within its sentence."""
    first, last = sentence(context, start, end)
    for found in _BREAK.finditer(context, first, last):
        if found.end() <= start:
            first = found.end()
        elif found.start() >= end:
            last = found.start()
            break
    before, after = context[first:start].lstrip(_EDGE), context[end:last].rstrip(_EDGE)
    return start - len(before), end + len(after)


def sentence(context: str, start: int, end: int) -> tuple[int, int]:
    """Widened to the sentences that it touches."""
    edges = [edge for a, b in _sentences_of(context) if a < end and start < b for edge in (a, b)]
    return min([start, *edges]), max([end, *edges])


@lru_cache(maxsize=64)
def _sentences_of(context: str) -> list[tuple[int, int]]:
    """Cut at spaced stops too: without capitals, the usual rule finds no sentence's end."""
    cuts = [0, *(stop.end() for stop in _SPACED_STOP.finditer(context)), len(context)]
    return [
        (at + a, at + b) for at, to in pairwise(cuts) for a, b in sentence_spans(context[at:to])
    ]
