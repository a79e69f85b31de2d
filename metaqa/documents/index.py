"""BM25 scores of a fixed list of texts, for any question."""

import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from metaqa.documents.terms import Analyser

_K1 = 0.9  # how fast a repeated word stops counting; the usual value for short passages
_PAIR_WEIGHT = 0.3  # of neighbouring words that a text has in the same order
_JOINED_WEIGHT = 0.3  # of a hyphenated word as one, where its parts count too
_RELATIVE_WEIGHT = 0.1  # of another word of the same root
_STAND_IN_WEIGHT = 0.7  # of such a word, where no text has the question's own


class Index:
    def __init__(self, texts: Iterable[str], keep_stop_words: bool = False) -> None:
        import bm25s

        if (log := logging.getLogger("bm25s")).level == logging.DEBUG:
            log.setLevel(logging.WARNING)  # bm25s turns its own debugging on when it is imported
        self._analyser = Analyser(keep_stop_words)
        corpus = [t.words + t.joined + t.pairs for t in map(self._analyser.terms, texts)]
        self._size, self.is_empty = len(corpus), not any(corpus)
        self._bm25 = bm25s.BM25(k1=_K1)
        if not self.is_empty:
            self._bm25.index(corpus, show_progress=False)

    def can_search(self, question: str) -> bool:
        """Whether the question has any word that this index does not ignore."""
        return bool(self._analyser.terms(question).words)

    def scores(self, question: str) -> NDArray[np.float64]:
        """One for each text, in their order."""
        terms, scores = self._analyser.terms(question), np.zeros(self._size)
        if self.is_empty:
            return scores
        groups = [(terms.words, 1.0), (terms.pairs, _PAIR_WEIGHT), (terms.joined, _JOINED_WEIGHT)]
        for word in dict.fromkeys(terms.words):
            relatives = sorted(self._analyser.relatives(word).difference(terms.words))
            known = word in self._bm25.vocab_dict
            groups.append((relatives, _RELATIVE_WEIGHT if known else _STAND_IN_WEIGHT))
        for group, weight in groups:
            if found := [term for term in group if term in self._bm25.vocab_dict]:
                scores += weight * self._bm25.get_scores(found)
        return scores
