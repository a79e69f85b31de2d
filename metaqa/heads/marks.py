"""What a text shows of each token beyond what the reader sees, such as capitals and line breaks."""

import re
from enum import IntFlag, auto

import numpy as np
import regex

from metaqa.data.matching import inside_a_word

_SEAM = regex.compile(r"(?<=\p{L})\d|(?<=\d)\p{L}|(?<=\p{Ll})\p{Lu}")
_OPENS, _CLOSES = re.compile(r"[\w$£€¥#+-]"), re.compile(r"[\w%€)+]|[^\0-\x7f“”‘’«»–—。，、]")
_REACH = 40  # characters on either side of a token
_WORD_AFTER = re.compile(r"\.?,?[^\S\n]+(?:&[^\S\n]+)?\w|[.'’-]\w")
_LINE_END = re.compile(r"[ \t\r\xa0.,]*(?:\n|\Z)")
# These three match the text before a token, read backwards.
_WORD_SO_FAR, _LINE_START = re.compile(r"\n?\w+"), re.compile(r"[^\S\n]*(?:\n|\Z)")
_WORD_BEFORE = re.compile(r"\n?(?:(?:[^\S\n]+&)?[^\S\n]+,?\.?|[.'’-])\w+")


class Mark(IntFlag):
    OPENS = auto()  # a value may start with it
    CLOSES = auto()
    CAPITAL = auto()  # its word starts with one
    STARTS_LINE = auto()
    ENDS_LINE = auto()
    AFTER_CAPITAL = auto()  # the word before it, on its line, starts with a capital
    BEFORE_CAPITAL = auto()
    SEMICOLON = auto()
    PAD = auto()  # it stands before or after a part, and is no text
    NO_ANSWER = auto()  # the reader scores "no answer" on it
    OPENS_PIECE = auto()  # it starts inside a word, where letters meet digits or the case changes
    CLOSES_PIECE = auto()


_SHOWN = np.array([mark for mark in Mark if mark not in Mark.PAD | Mark.NO_ANSWER])


def token_marks(document: str, offsets: np.ndarray) -> np.ndarray:
    """[tokens] of Mark, for tokens at these characters."""
    top = int(offsets[:, 0].max(initial=0))
    backwards = document[max(int(offsets[:, 0].min(initial=top)) - _REACH, 0) : top][::-1]
    shown = []
    for start, end in offsets.tolist():
        token, before = document[start:end], backwards[top - start : top - start + _REACH]
        after = document[end : end + _REACH]
        word, word_before = _WORD_SO_FAR.match(before), _WORD_BEFORE.match(before)
        word_after = _WORD_AFTER.match(after)
        is_joined = before[:1] != " "  # to the token before it
        is_followed = after[:1] != " "
        shown.append(
            (
                _OPENS.match(token) and not (is_joined and inside_a_word(document, start)),
                _CLOSES.match(token[-1:] if token[:1] not in "%)" else token)
                and not (is_followed and inside_a_word(document, end)),
                (word[0][-1] if word else token[:1]).isupper(),
                _LINE_START.match(before),
                _LINE_END.match(after),
                word_before and word_before[0][-1].isupper(),
                word_after and word_after[0][-1].isupper(),
                ";" in token,
                is_joined and _SEAM.match(document, start),
                is_followed and _SEAM.match(document, end),
            )
        )
    table = np.array(shown, object).reshape(-1, len(_SHOWN)).astype(bool)
    return np.asarray(table @ _SHOWN, np.uint16)
