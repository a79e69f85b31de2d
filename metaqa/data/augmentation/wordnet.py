"""Find and fetch NLTK's WordNet and part-of-speech tagger. NLTK is slow to import, so lazily."""

import logging

from metaqa.errors import UserError

log = logging.getLogger(__name__)

TAGGER = "averaged_perceptron_tagger_eng"
COMMAND = "metaqa data download --only wordnet"


def has_wordnet() -> bool:
    return _found("corpora/wordnet/") or _found("corpora/wordnet.zip/wordnet/")


def has_tagger() -> bool:
    """Whether synonyms are held to their word's part of speech. It changes what a seed gives."""
    return _found(f"taggers/{TAGGER}/")


def require() -> None:
    if not has_wordnet():
        raise UserError(f"synonyms need WordNet, which is not installed; run `{COMMAND}`")


def install() -> None:
    """Download whichever of the two is missing into NLTK's default folder."""
    if not has_wordnet():
        _download("wordnet")
    if not has_tagger():
        try:
            _download(TAGGER)
        except UserError as error:
            log.warning("%s. Until then, synonyms are not filtered by part of speech", error)


def _found(resource: str) -> bool:
    import nltk

    try:
        nltk.data.find(resource)
    except LookupError:
        return False
    return True


def _download(package: str) -> None:
    import nltk

    try:
        nltk.download(package, quiet=True, raise_on_error=True)
    except (OSError, ValueError) as error:
        raise UserError(
            f"could not download NLTK's {package} ({error}); "
            f"check the connection and run `{COMMAND}` again"
        ) from error
