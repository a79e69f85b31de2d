"""Gives each stated answer its true place in the passage. A passage is never altered."""

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum

from metaqa.examples import Answer

# Chinese, Japanese and Thai put no spaces between words, so their letters join nothing.
_LETTER = r"(?:[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f])"
_INSIDE_A_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}|(?<=\d)[.,]\d|(?<=\d[.,])\d")


class Repair(StrEnum):
    """What had to be done to place an answer in its passage."""

    TRIMMED = "trimmed"  # white space around the answer was removed
    MOVED = "moved"  # the offset was wrong or missing
    RESPELLED = "respelled"  # the passage has it in another case, spacing or Unicode form
    AMBIGUOUS = "ambiguous"  # no offset and several occurrences: the first was taken
    DROPPED = "dropped"  # not in the passage


def align(context: str, text: str, start: int | None) -> tuple[Answer | None, list[Repair]]:
    """The answer as the passage has it, and what that took.

    `start` is None in formats without offsets, where finding the answer is no repair.
    """
    trimmed = text.strip()
    repairs = [] if trimmed == text else [Repair.TRIMMED]
    near = max(start or 0, 0)
    if start is not None and start >= 0:
        for at in (start + len(text) - len(text.lstrip()), start):
            if context.startswith(trimmed, at):
                return Answer(trimmed, at), repairs
    spans = _occurrences(context, trimmed)
    if not spans:
        return None, [Repair.DROPPED]
    first, end = min(spans, key=lambda span: abs(span[0] - near))
    if start is not None and first != start:
        repairs.append(Repair.MOVED)
    if context[first:end] != trimmed:
        repairs.append(Repair.RESPELLED)
    if len(spans) > 1 and (start is None or start < 0):
        repairs.append(Repair.AMBIGUOUS)
    return Answer(context[first:end], first), repairs


def _occurrences(context: str, text: str) -> list[tuple[int, int]]:
    """The best kind there is: whole words before parts of words, then exact before loose."""
    parts: list[tuple[int, int]] = []
    for search in (_exact, _loose):
        spans = list(search(context, text))
        if whole := [s for s in spans if not any(_INSIDE_A_WORD.match(context, i) for i in s)]:
            return whole
        parts = parts or spans
    return parts


def _exact(context: str, text: str) -> Iterator[tuple[int, int]]:
    at = -1
    while (at := context.find(text, at + 1)) >= 0:
        yield at, at + len(text)


def _loose(context: str, text: str) -> Iterator[tuple[int, int]]:
    """Occurrences in any letter case, with any white space, composed or not."""
    forms = dict.fromkeys([text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))])
    pattern = "|".join(r"\s+".join(map(re.escape, form.split())) for form in forms)
    return (match.span() for match in re.finditer(pattern, context, re.IGNORECASE))
