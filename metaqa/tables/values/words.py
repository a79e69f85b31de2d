"""Finding typed text in a document, whatever its case, accents, spaces and punctuation."""

from bisect import bisect_left
from functools import lru_cache
from itertools import accumulate

import regex

from metaqa.data.matching import Span, exact_matches
from metaqa.documents.terms import fold

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
WORD = regex.compile(rf"\d+(?:\.\d+)+|(?=[{_UNSPACED}])\X|(?:[^\W_{_UNSPACED}]|\xad)+|[&%]")
# The pieces of a word, which end where letters meet digits or a capital follows a small letter.
PIECE = regex.compile(
    rf"\d+(?:\.\d+)*|(?=[{_UNSPACED}])\X|(?:[^\W\d_{_UNSPACED}]|\xad)+?(?:(?<=\p{{Ll}})(?=\p{{Lu}})"
    rf"|(?![^\W\d_{_UNSPACED}]|\xad))|[&%]"
)
_LEAST_SIMILARITY, _SHORTEST_NEAR = 90, 10  # percent; letters


@lru_cache(maxsize=2**12)  # a cell's candidates ask twice each, and fields share candidates
def letters(text: str) -> str:
    """What two spellings of a text have in common.

    >>> letters("Smith & Sons, L.P.") == letters("SMITH AND SONS LP")
    True
    """
    return "".join(map(_folded, WORD.findall(text)))


class Words:
    """One document's words, to search."""

    def __init__(self, text: str, word: regex.Pattern[str] = WORD) -> None:
        found = list(word.finditer(text))
        folded = [_folded(match[0]) for match in found]
        self._spans, self._letters = [match.span() for match in found], "".join(folded)
        self._bounds = list(accumulate(map(len, folded), initial=0))

    def find(self, text: str) -> list[Span]:
        """Every run of whole words with this text's letters."""
        return self._runs(letters(text))

    def find_near(self, text: str) -> list[Span]:
        """Those of the nearest spelling, as with a slip in typing. Digits must all agree."""
        from rapidfuzz import fuzz

        wanted = letters(text)
        if len(wanted) < _SHORTEST_NEAR:
            return []
        near = fuzz.partial_ratio_alignment(wanted, self._letters, score_cutoff=_LEAST_SIMILARITY)
        if not near:
            return []
        start, end = (
            min(self._bounds, key=lambda bound: abs(bound - at))
            for at in (near.dest_start, near.dest_end)
        )
        spelled = self._letters[start:end]
        same_digits = regex.findall(r"\d", spelled) == regex.findall(r"\d", wanted)
        if not same_digits or fuzz.ratio(spelled, wanted) < _LEAST_SIMILARITY:
            return []
        return self._runs(spelled)

    def _runs(self, spelled: str) -> list[Span]:
        runs = (self._run(*match) for match in exact_matches(self._letters, spelled))
        return [run for run in runs if run]

    def _run(self, start: int, end: int) -> Span | None:
        first, after = bisect_left(self._bounds, start), bisect_left(self._bounds, end)
        is_whole = (self._bounds[first], self._bounds[after]) == (start, end)
        return (self._spans[first][0], self._spans[after - 1][1]) if is_whole else None


def _folded(word: str) -> str:
    return "and" if word == "&" else fold(word).replace(" ", "")
