"""Which words of a passage may be edited, and their WordNet synonyms from nlpaug.

nlpaug's `SynonymAug` draws from the same dictionary, but it is not used: it respaces the
text, uses the global random state, and tags the passage again for every copy.
"""

import re
from dataclasses import dataclass

from metaqa.data.augmentation import wordnet

# Contractions, compounds, addresses and letters with combining accents stay in one piece, so
# that the "won" of "won't" is not taken for a word.
_TOKEN = re.compile(r"[\w\u0300-\u036f]+(?:[-'’./@:]+[\w\u0300-\u036f]+)*|\S")
# A capital may mark a name. Words of one or two letters are mostly symbols to WordNet.
_PLAIN_WORD = re.compile(r"[a-z]{3,}")

# WordNet reads these as something else ("who" is an organisation, "are" an area), and numbers
# and negations carry the facts that questions ask about.
_STOP_WORDS = """
    the this that these those all any both each either every few many more most much other own
    same several some such she her hers him his its our ours their theirs them they you your
    yours mine herself himself itself myself ourselves themselves yourself who whom whose what
    when where which why how are was were been being has had have having does did doing done can
    cannot could may might must shall should will would and but for yet because although though
    unless whether while since than then about above across after against along among around
    before behind below beside between beyond down during from inside into near off onto out
    outside over past per through till toward towards under until upon via with within without
    again also ever here just now once only there too very neither never nobody none nor not
    nothing zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty
    ninety hundred thousand million billion trillion dozen half twice first second third fourth
    fifth sixth seventh eighth ninth tenth
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


@dataclass(frozen=True, slots=True)
class Word:
    """A word that may be edited. A synonym is listed once for each sense that it shares."""

    start: int
    end: int
    synonyms: tuple[str, ...]


class Thesaurus:
    """Finds the editable words of a passage and their WordNet synonyms."""

    def __init__(self) -> None:
        wordnet.require()  # or nlpaug would start a download of its own
        from nlpaug.model.word_dict import WordNet
        from nlpaug.util import PartOfSpeech
        from nltk.tag import PerceptronTagger

        self._dictionary = WordNet(lang="eng")
        self._parts_of_speech = PartOfSpeech.constituent2pos
        self._tagger = PerceptronTagger() if wordnet.has_tagger() else None
        self._known: dict[tuple[str, str], tuple[str, ...]] = {}

    def words(self, passage: str) -> list[Word]:
        """The words of `passage`, in order, but for stop words, names and numbers."""
        matches = list(_TOKEN.finditer(passage))
        tokens = [match[0] for match in matches]
        tagged = self._tagger.tag(tokens) if self._tagger else [(token, "") for token in tokens]
        return [
            Word(match.start(), match.end(), self.synonyms(token, tag))
            for match, (token, tag) in zip(matches, tagged, strict=True)
            if _PLAIN_WORD.fullmatch(token) and token not in STOP_WORDS
        ]

    def synonyms(self, word: str, tag: str = "") -> tuple[str, ...]:
        """Those of the Penn Treebank `tag`'s part of speech, or of any if it names none."""
        if (word, tag) not in self._known:
            lemmas = [
                lemma.replace("_", " ")
                for part in self._parts_of_speech(tag) or [None]
                for lemma in self._dictionary.predict(word, pos=part)
            ]
            # Lemmas with capitals are names: a "job" must not become the "Book of Job".
            kept = (lemma for lemma in lemmas if lemma.islower() and lemma != word)
            self._known[word, tag] = tuple(sorted(kept))
        return self._known[word, tag]
