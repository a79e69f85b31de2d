"""Gives each stated answer its true place in the passage. A passage is never altered."""

import re
from enum import StrEnum

from metaqa.data.matching import (
    Span,
    are_alike,
    exact_matches,
    fold_case,
    inside_a_character,
    inside_a_word,
    loose_matches,
    spelling_forms,
)
from metaqa.examples import Answer


class Repair(StrEnum):
    """What had to be done to place an answer in its passage."""

    TRIMMED = "trimmed"  # white space around the answer was removed
    MOVED = "moved"  # the offset was wrong or missing
    RESPELLED = "respelled"  # the passage has it in another case, spacing or typography
    AMBIGUOUS = "ambiguous"  # no offset and several occurrences: the first was taken
    DROPPED = "dropped"  # not in the passage
    WIDENED = "widened"  # it began or ended inside a character
    OVERRULED = "overruled"  # its start and end enclose another text, which was taken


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
                return _whole(context, at, at + len(trimmed), repairs)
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
    return _whole(context, first, end, repairs)


def _whole(
    context: str, start: int, end: int, repairs: list[Repair]
) -> tuple[Answer, list[Repair]]:
    """The span, widened to whole characters."""
    size = end - start
    while inside_a_character(context, start):
        start -= 1
    while inside_a_character(context, end):
        end += 1
    return Answer(context[start:end], start), repairs + [Repair.WIDENED] * (end - start > size)


def _occurrences(context: str, text: str) -> list[Span]:
    """The best kind there is: whole words before parts of words, then exact before loose."""
    parts: list[Span] = []
    for search in (exact_matches, loose_matches):
        spans = list(search(context, text))
        if whole := whole_words(context, spans):
            return whole
        parts = parts or spans
    if parts:
        return parts
    spans = loose_matches(context, text, tokenised=True)
    return whole_words(context, spans) or spans


def whole_words(context: str, spans: list[Span]) -> list[Span]:
    return [span for span in spans if not any(inside_a_word(context, at) for at in span)]


def marked_span(context: str, text: str, start: int, end: int) -> tuple[str, list[Repair]]:
    """The text to align, for an answer that states its end too, and what choosing it took.

    The offsets outrank the text where the two nearly agree: annotation tools escape or remove
    line breaks in the text, and snap the offsets, but not the text, to whole words.
    """
    trimmed, span = text.strip(), _between(context, start, end)
    is_there = start >= 0 and context.startswith(text, start)
    inclusive = is_there and end == start + len(text) - 1
    if end < 0 or not trimmed or trimmed == span.strip() or inclusive:
        return text, []
    for candidate in (span, _between(context, *from_utf16(context, start, end))):
        if candidate.strip() == trimmed:
            return text, []
        unspaced = ["".join(one.split()) for one in (candidate, trimmed)]
        if candidate.strip() and (are_alike(candidate, trimmed) or are_alike(*unspaced)):
            return candidate, [Repair.RESPELLED]
    for spelling in (span, re.sub(r"[\r\n]", "", span)):
        folded = fold_case(spelling, tokenised=False)
        for form in filter(None, spelling_forms(trimmed, tokenised=False)):
            before, found, after = folded.partition(form)
            if found and " " not in before + after:
                return span, [Repair.OVERRULED]
    return text, [Repair.MOVED] * is_there  # only the end is wrong, which `align` can't see


def _between(context: str, start: int, end: int) -> str:
    return context[start:end] if 0 <= start < end <= len(context) else ""


def from_utf16(context: str, start: int, end: int) -> Span:
    """Offsets that a browser counted, in which an emoji is two, as offsets in code points."""
    units = context.encode("utf-16-le", "surrogatepass")
    if not 0 <= start <= end <= len(units) // 2:
        return start, end
    first, last = (len(units[: 2 * at].decode("utf-16-le", "replace")) for at in (start, end))
    return first, last
