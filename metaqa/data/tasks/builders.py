"""Ways to cut training questions into tasks. Each gives the name of every question's task."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from metaqa.data.splits import field_key
from metaqa.examples import Example

_QUESTION_WORD = re.compile(r"\b(who|whom|whose|what|which|when|where|why|how)\b(?:\s+(\w+))?")
_OTHER = "other"
_TOPIC_DIMENSIONS = 64


def by_cluster(examples: Sequence[Example], tasks: int = 32, seed: int = 0) -> list[str]:
    """Topics: k-means over the passages' words, after TF-IDF and latent semantic analysis.

    The questions on one passage stay together. A topic may span domains.
    """
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    passages = list(dict.fromkeys(example.context for example in examples))
    words = HashingVectorizer(n_features=2**15, alternate_sign=False, norm=None).transform(passages)
    weighted = TfidfTransformer(sublinear_tf=True).fit_transform(words)
    directions, lengths, _ = randomized_svd(weighted, _TOPIC_DIMENSIONS, random_state=seed)
    topics = normalize(directions * lengths).round(6)
    count = min(tasks, len(np.unique(topics, axis=0)))
    clusters = KMeans(count, n_init=1, random_state=seed).fit_predict(topics)
    cluster_of = dict(zip(passages, clusters.tolist(), strict=True))
    return [f"cluster-{cluster_of[example.context]}" for example in examples]


def by_question(examples: Sequence[Example]) -> list[str]:
    """Fields: the rows of a domain that ask one question, whatever its case and spacing."""
    return [f"{example.domain}: {field_key(example.question)}" for example in examples]


def by_question_type(examples: Sequence[Example], tasks: int | None = None) -> list[str]:
    """The first English question word, such as `who`; `other` if there is none.

    For fewer `tasks`, the rarest words join `other`. For more, the commonest openings of two
    words, such as `how-many`, become tasks of their own.
    """
    found = [_QUESTION_WORD.search(example.question.casefold()) for example in examples]
    words = [match[1] if match else _OTHER for match in found]
    spare = tasks - len(set(words)) if tasks else 0
    if tasks and spare < 0:
        kept = _commonest([word for word in words if word != _OTHER], tasks - 1)
        return [word if word in kept else _OTHER for word in words]
    pairs = [f"{match[1]}-{match[2]}" if match and match[2] else "" for match in found]
    kept = _commonest([pair for pair in pairs if pair], spare)
    return [pair if pair in kept else word for word, pair in zip(words, pairs, strict=True)]


def by_answer_length(examples: Sequence[Example], tasks: int = 4) -> list[str]:
    """Bands of the answer's length in words, such as `3-5-words`, of about equal size.

    Answers of one length stay together, so there may be fewer bands than `tasks`.
    """
    lengths = np.array([len(e.golds[0].split()) if e.golds else 0 for e in examples])
    edges = np.quantile(lengths, np.arange(1, tasks + 1) / tasks, method="inverted_cdf")
    bands = np.searchsorted(np.unique(edges), lengths)
    names = {}
    for band in np.unique(bands).tolist():
        least, most = lengths[bands == band].min(), lengths[bands == band].max()
        names[band] = f"{least}-words" if least == most else f"{least}-{most}-words"
    return [names[band] for band in bands.tolist()]


def _commonest(names: Sequence[str], count: int) -> set[str]:
    return {name for name, _ in Counter(names).most_common(count)}
