"""The terms that a text is searched by. A word gives the same ones however it is encoded."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

# Scripts that put no spaces between words, and Korean, which joins particles to them.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_BY_CHARACTER}]|[^\W_{_BY_CHARACTER}]+")  # with combining marks
_LATIN_WORD = re.compile(r"[a-z0-9]+")  # the same, and faster, for a text with no other letters
_OTHER_LETTER = re.compile(r"[^\0-\xa9\u2010-\u206f\u20a0-\u20bf°]")
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
# Soft hyphens and other invisible characters, accents, and Hebrew's and Arabic's optional vowels.
_IGNORED = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2"
    r"\u0640\u064b-\u065f\u0670]"
)
_RAISED = re.compile("[⁰¹²³⁴-⁹¼-¾⅐-⅞™℠]+")  # a footnote's mark is no part of its word
_AREA_OR_VOLUME = re.compile(r"(?<![a-zA-Z])([ck]?m|mm|ft)([²³])")
_SPELLINGS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "’": "'", "ʼ": "'", "‐": "-"}
)
_NEGATION = re.compile(r"\b[a-z]+n't\b")
# Stop lists hold these as halves of "won't" and the like, but they are words too.
_WORDS_IN_NEGATIONS = {"won", "don", "haven", "shan", "ain", "ma"}
_BREAK = re.compile(r"-(?<=\w-)\s*(\w+)|,(?<=\d,)(\d{3}(?:,\d{3})*)\b")
_LAST_WORD = re.compile(r"\w+")
_ENDINGS = ("er", "or", "ee", "ment", "al")  # English ones that the stemmer often leaves on


class Terms(NamedTuple):
    words: list[str]  # stems, in order
    joined: list[str]  # of "e-mail", "2,400" or a word broken over two lines, as one word

    @property
    def pairs(self) -> list[str]:
        return [f"{first} {second}" for first, second in pairwise(self.words)]


class Analyser:
    """Turns a text into terms: its words, stemmed as English, without English's commonest."""

    def __init__(self, keep_stop_words: bool = False) -> None:
        from bm25s.stopwords import STOPWORDS_EN_PLUS
        from Stemmer import Stemmer

        self._stop_words = set() if keep_stop_words else {*STOPWORDS_EN_PLUS} - _WORDS_IN_NEGATIONS
        self._stemmer = Stemmer("english", 0)
        self._stems: dict[str, str] = {}

    def terms(self, text: str) -> Terms:
        text = fold(text)
        if self._stop_words and "n't" in text:
            text = _NEGATION.sub("", text)
        latin = text.isascii() or not _OTHER_LETTER.search(text)
        words = _LATIN_WORD.findall(text) if latin else _WORD.findall(text)
        return Terms(self._stemmed(words), self._stemmed(list(_joined(text))))

    def relatives(self, stem: str) -> set[str]:
        """Stems of the same root: "supplier" and "supplies" have different ones."""
        roots = {stem} | {stem.removesuffix(ending) for ending in _ENDINGS}
        words = [
            root + ending for root in roots if len(root) > 2 for ending in ("", "e", *_ENDINGS)
        ]
        return set(self._stemmer.stemWords(words)) - {stem}

    def _stemmed(self, words: list[str]) -> list[str]:
        kept = [word for word in words if word not in self._stop_words]
        if new := [word for word in kept if word not in self._stems]:
            self._stems.update(zip(new, self._stemmer.stemWords(new), strict=True))
        return [self._stems[word] for word in kept]


def fold(text: str) -> str:
    """Without the differences that leave a word the same: case, accents, ligatures and so on.

    >>> fold("Certiﬁcate, CRÈME, 400¹")
    'certificate, creme, 400 1 '
    """
    if text.isascii():
        return text.lower()
    if "\xad" in text:
        text = re.sub(r"\xad\r?\n\s*", "", text)
    if "²" in text or "³" in text:
        text = _AREA_OR_VOLUME.sub(lambda unit: unicodedata.normalize("NFKC", unit[0]), text)
    return _NOT_ASCII.sub(_fold_run, text).lower()


def _fold_run(run: re.Match[str]) -> str:
    text = unicodedata.normalize("NFKD", _RAISED.sub(r" \g<0> ", run[0])).casefold()
    text = unicodedata.normalize("NFC", _IGNORED.sub("", text)).translate(_SPELLINGS)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), text)


def _joined(text: str) -> Iterator[str]:
    for found in _BREAK.finditer(text):
        before = text[max(0, found.start() - 40) : found.start()]
        if head := _LAST_WORD.match(before[::-1]):
            yield head[0][::-1] + (found[1] or found[2].replace(",", ""))
