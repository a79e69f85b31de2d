"""A head that is fitted to one field, and all the heads of one reader."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from metaqa.data.splits import field_key
from metaqa.heads.candidates import Candidates
from metaqa.heads.classifier import Classifier
from metaqa.heads.prior import Prior
from metaqa.heads.reranking.network import Reranked, Reranker
from metaqa.heads.reranking.profile import LabelLooks, Profile
from metaqa.heads.reranking.question import Question
from metaqa.heads.reranking.shortlist import ScoredText, Shortlist
from metaqa.heads.scoring import ROLES, span_scores, split_weights

_TOKENS_AT_ONCE = 128  # so that their states stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Head:
    """Scores the candidates of one field. Once it is fitted, it needs no prior."""

    layers: tuple[int, ...]
    longest: int  # span, in tokens
    features: tuple[str, ...]  # their names
    weights: np.ndarray  # [features]
    matrix: np.ndarray  # [states, roles], or no rows if it scores by its features alone
    bias: np.ndarray  # [roles]
    profile: Profile | None = None  # of its labels; None if that is not known
    reranker: Reranker | None = None  # the one that corrects its scores; it needs the profile

    @classmethod
    def of(cls, prior: Prior, longest: int, weights: np.ndarray | None = None) -> "Head":
        """From flat weights on the prior's features and inputs. None stands for its mean."""
        weights = prior.mean if weights is None else weights
        of_tokens, of_features = split_weights(weights, len(prior.features))
        arrays = of_features, *prior.on_states(of_tokens)
        weights, matrix, bias = (array.astype(np.float32) for array in arrays)
        return cls(prior.layers, longest, prior.features, weights, matrix, bias)

    def plus(self, change: "Head", factor: float = 1.0) -> "Head":
        """The sum of two heads with the same features, times a factor."""
        matrices = [head.matrix for head in (self, change) if head.matrix.size] or [self.matrix]
        return replace(
            self,
            weights=np.float32(factor) * (self.weights + change.weights),
            matrix=np.float32(factor) * np.sum(matrices, 0),
            bias=np.float32(factor) * (self.bias + change.bias),
        )

    def with_features(self, defaults: Mapping[str, float]) -> "Head":
        """With weights for those of these features that it lacks."""
        weights = {**defaults, **dict(zip(self.features, self.weights, strict=True))}
        return replace(
            self, features=(*weights,), weights=np.array([*weights.values()], np.float32)
        )

    def by_token(self, states: np.ndarray) -> np.ndarray:
        """[tokens, roles]: each token's number for each role."""
        if not self.matrix.size:
            return np.zeros((len(states), len(ROLES)))
        return np.asarray(states @ self.matrix + self.bias, float)

    def scores(self, candidates: Candidates) -> np.ndarray:
        """[N], for candidates that have this head's features."""
        scores = (candidates.features @ self.weights).astype(float)
        if self.matrix.size:
            by_token, tokens = np.zeros((len(candidates.states), len(ROLES))), candidates.tokens()
            for at in range(0, len(tokens), _TOKENS_AT_ONCE):
                some = tokens[at : at + _TOKENS_AT_ONCE]
                by_token[some] = self.by_token(candidates.states[some])
            scores[0] += by_token[candidates.first[0], ROLES.index("absent")]
            scores[1:] += span_scores(by_token, candidates)[1:]
        return np.asarray(scores)

    def reranked(self, found: ScoredText, question: Question) -> Reranked | None:
        """None if it has no reranker, or the text has no span."""
        if not self.reranker or not self.profile:
            return None
        shortlist = Shortlist.of(found, question, self.profile)
        return shortlist and self.reranker.rerank(shortlist, len(found.scores))

    def following(self, start: "Head", labels: Sequence[LabelLooks], shared: np.ndarray) -> "Head":
        """With the reranker of the head that it started from, and a profile of all the labels."""
        profile = start.profile and start.profile.plus(labels, shared)
        return replace(self, profile=profile, reranker=start.reranker)


@dataclass(frozen=True, eq=False)
class Column:
    """All that one column of a table has learned from filled rows."""

    field: dict[str, Any]  # as in a fields file, with its name
    head: Head
    locator: np.ndarray  # the weights of a `Locator`
    locator_is_private: bool = False  # it may hold terms of single documents, so it is never saved
    rows: int = 0  # that it has learned from
    rows_added: int = 0  # after it was saved. They may be some of its `rows` again
    day_first: bool | None = None  # how its documents write 5/8/14, if the rows have shown that
    assumptions: int = 0  # every Assumption that its labels have needed
    # How often the reader pointed at unreadable text: in rows with a value, and in those without.
    false_alarms: tuple[float, float] = (0.0, 0.0)
    held_out: dict[str, Any] | None = None  # its scores in cross-validation
    confidence_shift: float = 0.0  # of its log odds, fitted in the same folds
    rescales_states: bool = False  # its head was fitted to them as model format 5 scaled them
    # What the reader is asked in place of the field's question, so that fields share one reading.
    # If that is empty, the reader stops at the head's last layer, and gives no logits.
    shared_question: str | None = None
    chunks: int = (
        0  # how many short ones are read first; 0 to read as many long ones as are allowed
    )
    classifier: Classifier | None = None  # in the head's place, if the field's value is a choice

    @property
    def question(self) -> str:
        """What the reader is asked."""
        return str(self.field["question"] if self.shared_question is None else self.shared_question)


@dataclass(frozen=True, eq=False)
class Heads:
    """What a reader has beside its weights. It holds for those very weights alone."""

    prior: Prior | None = None  # meta-learned for this reader
    fitted: Mapping[str, Head] = field(default_factory=dict)  # by `head_name`
    abstain_above: float | None = 0.0  # as in `ReaderSettings`, for the heads' own answers
    calibration: tuple[float, ...] = ()  # likewise
    columns: tuple[Column, ...] = ()  # of the table that `extract` saved it for
    reranker: Reranker | None = None  # meta-learned for this reader

    def __bool__(self) -> bool:
        return bool(self.prior or self.fitted or self.columns or self.reranker)

    def for_question(self, question: str) -> Head | None:
        return self.fitted.get(head_name(question)) if self.fitted else None


def head_name(question: str) -> str:
    """A hash, so that a saved model holds no text of its labels."""
    return hashlib.sha256(field_key(question).encode()).hexdigest()[:24]
