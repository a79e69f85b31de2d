"""Moving a span's edges from where tokens end to where a person would put them."""

import regex

_CHARACTER = regex.compile(r"\X")
# Characters can be counted from between two of these, and not only from the passage's start.
_LAST_PLAIN = regex.compile(r"(?r)[\x00-\x7f\p{Ideographic}]{2}")
_SEPARATOR = regex.compile(r"[[\p{Term}\p{Pd}…/]&&\p{P}]", regex.V1)
_PAIRS = ["()", "[]", "{}", "“”", "‘’", "«»", "（）", "「」", "『』", "《》", "【】", '""', "''"]
_PARTNERS = {pair[side]: pair[1 - side] for pair in _PAIRS for side in (0, 1)}
_APOSTROPHES = "'’"


def whole_characters(context: str, start: int, end: int) -> tuple[int, int]:
    """The span, grown so that it parts no letter from its accents and cuts no emoji in two."""
    plain = _LAST_PLAIN.search(context, 0, start)
    for character in _CHARACTER.finditer(context, plain.start() if plain else 0):
        if character.start() <= start < character.end():
            start = character.start()
        if character.end() >= end:
            return start, character.end()
    return start, end


def trim_punctuation(
    context: str, start: int, end: int, first_end: int, last_start: int
) -> tuple[int, int]:
    """The span without the stray punctuation in its first and last token: "18%)." gives "18%".

    A model cannot choose part of a token, so it is chosen here. A mark that is a token by itself
    was the model's own choice, and stays. So do brackets and quotes that the span has in pairs.
    """
    left, right = start, end
    token = context[max(start, last_start) : end].lstrip()
    if len(token) > 1:
        wanted = end - len(token.lstrip(token[0]))  # its first mark, or a run such as "..."
        while right > max(end - len(token), left + 1):
            mark, spare = context[right - 1], right > wanted
            if mark in _PARTNERS:
                stray = _unpaired(mark, context[left:right]) and (spare or mark not in _APOSTROPHES)
            else:
                stray = spare and bool(_SEPARATOR.match(mark))
            if not stray:
                break
            right -= 1
    if len(context[start:first_end].rstrip()) > 1:
        while left < min(first_end, right - 1):
            mark = context[left]
            if mark in _APOSTROPHES or not _unpaired(mark, context[left:right]):
                break
            left += 1
    text = context[left:right].strip()
    left = context.index(text, left)
    return (left, left + len(text)) if text else (start, end)


def _unpaired(mark: str, text: str) -> bool:
    """Whether `mark` is a bracket or quote of which `text` has one too many."""
    if (partner := _PARTNERS.get(mark)) is None:
        return False
    return text.count(mark) % 2 == 1 if mark == partner else text.count(mark) > text.count(partner)
