"""Finds a text in a passage, exactly or loosely, in time linear in their lengths."""

import html
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

Span = tuple[int, int]
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f])"
_INSIDE_A_NUMBER = re.compile(r"(?<=\d)[.,]\d|(?<=\d[.,])\d")
# Beside marks, these continue a character: the joiner, Hangul's parts, skin tones and tags.
_CONTINUES = re.compile("[\u200d\u1160-\u11ff\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]")
_FLAG_LETTERS = "".join(map(chr, range(0x1F1E6, 0x1F200)))
_ACCENTS = re.compile("[\u0300-\u036f]*")
_INVISIBLE = r"\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff"
_IS_INVISIBLE = re.compile(f"[{_INVISIBLE}]").match
_PLAIN = (
    dict.fromkeys("‘’‚‛ʼ′`´‹›", "'")
    | dict.fromkeys('"“”„‟″«»', "''")
    | dict.fromkeys("‐‑‒–—―−", "-")
)
_EXTRA_SPACE = re.compile(rf"(?<=\s)[\s{_INVISIBLE}]+")
# What tokenizers add: any space but the one between two words or two numbers, and "--" for a dash.
_TOKEN_SPACE = re.compile(
    rf"(?!(?<={_LETTER})\s++(?!n['’]t\b){_LETTER}|(?<=\d)\s++\d)\s+"
    r"|(?<=\bcan)\s(?=not\b)|(?<=\b(?:gon|wan|got))\s(?=[nt]a\b)|(?<=-)-",
    re.IGNORECASE,
)
_TOKENS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_TOKENS |= {" ##": "", "@@ ": "", " @-@ ": "-"}


def exact_matches(context: str, text: str) -> Iterator[Span]:
    size, at, step = len(text), context.find(text) if text else -1, 0
    while at >= 0:
        yield at, at + size
        # Occurrences that overlap repeat at a fixed step, so only the new end needs comparing.
        if 0 < step < size and context.startswith(text[-step:], at + size):
            at += step
        else:
            following = context.find(text, at + 1)
            at, step = following, following - at


def loose_matches(context: str, text: str, tokenised: bool = False) -> list[Span]:
    """Occurrences in any case, Unicode form or typography, with any amount of white space.

    With `tokenised`, accents and the spaces around punctuation do not count either.
    """
    folded, ends = _folded_passage(context, tokenised)
    spans = set()
    for form in spelling_forms(text, tokenised):
        for a, b in exact_matches(folded, form):
            first, last = bisect_right(ends, a) - 1, bisect_left(ends, b)
            if (ends[first], ends[last]) == (a, b):  # not the "1" of "½"
                accents = _ACCENTS.match(context, last) if tokenised else None
                spans.add((first, accents.end() if accents else last))
    return sorted(spans)


def are_alike(span: str, text: str) -> bool:
    """Whether the two differ only in ways that a loose search forgives."""
    return span == text or fold_case(span, tokenised=True) in spelling_forms(text, tokenised=True)


def spelling_forms(text: str, tokenised: bool) -> set[str]:
    """The text, folded, and what it may have been before a tool wrote it out."""
    forms = {text, re.sub(r"\\[nrt]", " ", text)}
    # Normalising sorts each run of marks, which is slow for a run that no language has.
    if sum(map(bool, map(unicodedata.combining, text))) < 1000:
        forms |= {unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    if tokenised:
        text = re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), text)
        for token, meaning in _TOKENS.items():
            text = text.replace(token, meaning).replace(token.lower(), meaning)
        forms.add(re.sub("[▁Ġ]", " ", text.replace(" ", "")) if re.match("[▁Ġ]", text) else text)
    return {fold_case(form, tokenised) for form in forms}


def fold_case(text: str, tokenised: bool) -> str:
    return "".join(_pieces(text, tokenised)).strip()


@lru_cache(maxsize=2)  # a passage's questions come together
def _folded_passage(context: str, tokenised: bool) -> tuple[str, list[int]]:
    """The folded passage, and the place in it of each of the passage's offsets."""
    pieces = _pieces(context, tokenised)
    return "".join(pieces), list(accumulate(map(len, pieces), initial=0))


def _pieces(text: str, tokenised: bool) -> list[str]:
    """What each character counts as; some count as nothing."""
    pieces = list(map({c: _plain(c, tokenised) for c in set(text)}.__getitem__, text))
    for extra in (_TOKEN_SPACE if tokenised else _EXTRA_SPACE).finditer(text):
        pieces[extra.start() : extra.end()] = [""] * len(extra[0])
    return pieces


@lru_cache(maxsize=2**14)
def _plain(character: str, tokenised: bool) -> str:
    if character.isspace():
        return " "
    if _IS_INVISIBLE(character):
        return ""
    parts = unicodedata.normalize("NFKD", _PLAIN.get(character, character)).casefold()
    plain = "".join(_PLAIN.get(part, part) for part in parts).replace(" ", "")
    return _ACCENTS.sub("", plain) if tokenised else plain


def inside_a_word(context: str, at: int) -> bool:
    if not 0 < at < len(context):
        return False
    joined = _is_letter(context[at - 1]) and _is_letter(context[at])
    return joined or inside_a_character(context, at) or bool(_INSIDE_A_NUMBER.match(context, at))


def _is_letter(character: str) -> bool:
    in_words = character.isalnum() or character in "\xad\u200c\u200d\u2060" or _is_mark(character)
    return in_words and not _IS_UNSPACED(character)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def inside_a_character(context: str, at: int) -> bool:
    """Whether a cut here parts a letter from its marks, or an emoji from its parts."""
    if not 0 < at < len(context) or context[at] < "\u0300" or context[at - 1].isspace():
        return False
    if context[at] in _FLAG_LETTERS:  # a flag is a pair of them
        before = context[max(at - 64, 0) : at]
        return (len(before) - len(before.rstrip(_FLAG_LETTERS))) % 2 == 1
    after_joiner = context[at - 1] == "\u200d" and unicodedata.category(context[at]) == "So"
    return after_joiner or _is_mark(context[at]) or bool(_CONTINUES.match(context, at))
