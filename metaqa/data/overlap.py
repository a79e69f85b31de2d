"""Telling when scored questions are on passages that a model was trained on."""

import hashlib
import logging
from collections.abc import Iterable, Sequence, Set

from metaqa.data.splits import passage_key
from metaqa.examples import Example

log = logging.getLogger(__name__)


def passage_hashes(examples: Iterable[Example]) -> frozenset[str]:
    """What a model remembers of its training passages, in place of their text."""
    return frozenset(map(_hash, {example.context for example in examples}))


def warn_of_overlap(name: str, scored: Sequence[Example], trained_on: Set[str]) -> int:
    """How many of the scored questions are on a trained passage. Any at all gets a warning."""
    seen = {text for text in {e.context for e in scored} if _hash(text) in trained_on}
    if count := sum(example.context in seen for example in scored):
        log.warning(
            "%s: %d of %d scored questions are on passages that the model is trained on, so "
            "the score may be too high. For a fair one, score on other passages.",
            *(name, count, len(scored)),
        )
    return count


def _hash(context: str) -> str:
    text = passage_key(context).encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=8).hexdigest()
