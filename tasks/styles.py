"""Rule-made answers: the same question, marked as a terser or a wordier annotator would.

Each rule takes a passage and an answer's start and end, and gives the new start and end.
"""

import re
from functools import lru_cache

from metaqa.data.stretches import _sentences

_LEADING_WORDS = (
    "a about after an approximately around as at because before between by during for from her "
    "his in into its nearly of on over their the to under with"
)
_LEADING = re.compile(rf"(?:(?:{'|'.join(_LEADING_WORDS.split())})\s+)+(?=\w)", re.IGNORECASE)
# A comma or colon before a space, which spares 1,000 and 9:30; a bracket; a dash; a conjunction.
_BREAK = re.compile(
    r"[,;:](?=\s)|[()\[\]—，；]|\s[-–]+\s|\s(?:but|because|which|while|whereas|although)(?=\s)"
)
_MOST_TRIMMED_WORDS = 3
_EDGE = " \t\r\n.!?。！？"


def trimmed(context: str, start: int, end: int) -> tuple[int, int]:
    """Less leading articles and prepositions, up to its first break, and three words at most."""
    if leading := _LEADING.match(context, start, end):
        start = leading.end()
    if (cut := _BREAK.search(context, start + 1, end)) and cut.start() > start:
        end = cut.start()
    words = list(re.finditer(r"\S+", context[start:end]))[:_MOST_TRIMMED_WORDS]
    return start, start + words[-1].end() if words else end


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
    return list(_sentences(context))
