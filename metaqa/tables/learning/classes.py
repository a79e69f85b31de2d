"""A `choice` or `boolean` column as a task. Its label is about the whole document."""

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from metaqa.data.matching import Span
from metaqa.data.sentences import sentence_spans
from metaqa.data.splits import fold_indices
from metaqa.documents.reading import Document
from metaqa.documents.terms import Analyser
from metaqa.evaluation.calibration import sigmoid
from metaqa.heads.classifier import LENGTH, MATCHES, Classifier, Evidence
from metaqa.heads.head import Column, Head
from metaqa.heads.reranking.words import HASH_BITS
from metaqa.tables.cells import Cell, Status, Value
from metaqa.tables.fields import Field
from metaqa.tables.learning.choosing import logit
from metaqa.tables.learning.columns import FOLDS, MOST_ROWS, with_scores
from metaqa.tables.learning.labels import Label
from metaqa.tables.scoring import judge

_SURE, _SHRINKING = 0.8, 0.8  # the latter is a factor on the log odds of being right
_OF_YES, _OF_NONE = -5.0, -1.0  # the biases before any label
_NEAR_CHARS, _LONGEST_SENTENCE = 300, 600
_RUNNERS_UP = 10
_LINE = re.compile(r"\S(?:[^\n]*\S)?")


class _Sentences(NamedTuple):
    spans: list[Span]
    terms: list[frozenset[str]]  # each one's stems, but for the commonest words'


@dataclass(frozen=True)
class ClassTask:
    """The classes are yes and no; or the field's choices, and last "none of them"."""

    field: Field

    def zero_shot(self) -> Column:
        none, count = np.zeros(0, np.float32), len(self.field.kind.choices)
        bias = [_OF_YES, 0] if self._is_boolean else [0] * count + [_OF_NONE]
        head = Head((), 0, (), none, none[:, None], none)  # it scores no spans
        return Column(self.field.as_dict(), head, none, classifier=Classifier.untrained(bias))

    def predict(self, column: Column, document: Document) -> Cell:
        return self._cell(column, document, self._evidence(document))

    def labelled_cell(self, _column: Column, label: Label) -> Cell:
        return label.cell(self.field)

    def fit(self, start: Column, labels: Sequence[Label]) -> Column:
        """The column after these `distinct` labels, with its scores in cross-validation."""
        rows = [(x, x.document) for x in labels[:MOST_ROWS] if x.document and not x.rejected]
        evidence, choices = (
            [self._evidence(document) for _, document in rows],
            self.field.kind.choices,
        )
        classes = np.array(
            [choices.index(x.values[0]) if x.values else len(choices) for x, _ in rows]
        )
        asked = _hashes(self._question.union(*self._names))

        def fitted(column: Column, numbers: Sequence[int]) -> Column:
            assert column.classifier
            found = column.classifier.fit(
                [evidence[n] for n in numbers], classes[[*numbers]], asked
            )
            added = column.rows_added + len(numbers) if column.rows else 0
            return replace(
                column, classifier=found, rows=column.rows or len(numbers), rows_added=added
            )

        column = fitted(start, range(len(rows))) if rows else start
        if len(rows) < 2 or (start.held_out and start.held_out["cells"] > len(rows)):
            return column
        verdicts = []
        for fold in filter(None, fold_indices([x.row.document for x, _ in rows], FOLDS, seed=0)):
            trial = fitted(self.zero_shot(), [n for n in range(len(rows)) if n not in fold])
            for number in fold:
                label, document = rows[number]
                cell = self._cell(trial, document, evidence[number])
                verdicts.append(judge(document.name, self.field, label, cell))
        return with_scores(column, verdicts)

    def _cell(self, column: Column, document: Document, evidence: Evidence) -> Cell:
        """It is unsure until the labels have shown two classes, and where it knows no word."""
        classifier = column.classifier
        assert classifier
        order = np.argsort(-(scores := classifier.scores(evidence)), kind="stable").tolist()
        probability = classifier.probabilities(scores)[order[0]]
        confidence = sigmoid(_SHRINKING * logit(probability) + column.confidence_shift)
        knows_a_word = evidence.matches.any() or np.isin(evidence.terms, classifier.terms).sum() > 1
        if not knows_a_word or (classifier.counts > 0).sum() < 2:
            confidence = min(confidence, 0.5)
        choices = self.field.kind.choices
        has_value = order[0] < len(choices) and bool(knows_a_word or self._is_boolean)
        values = (self._value(classifier, document, order[0], confidence),) if has_value else ()
        others = [Value(choices[n], confidence=0.0) for n in order[has_value:] if n < len(choices)]
        status: Status = "unsure" if confidence < _SURE else "found" if values else "absent"
        return Cell(
            status,
            values,
            round(confidence, 4),
            is_choice=True,
            runners_up=(*others[:_RUNNERS_UP],),
        )

    def _value(
        self, classifier: Classifier, document: Document, number: int, confidence: float
    ) -> Value:
        """With the sentence that speaks most for it. For "no", that is the nearest to a "yes"."""
        name, sentences = self.field.kind.choices[number], _sentences(document)
        number *= not self._is_boolean
        leads = classifier.weights[:, number] - classifier.weights.mean(1)
        support = np.array(
            [leads[np.isin(classifier.terms, _hashes(own))].sum() for own in sentences.terms]
        )
        support = support / (np.abs(support).max(initial=0) + 1e-9) / 4
        matches = (
            _overlaps(sentences, self._names[number]) + _overlaps(sentences, self._question) / 2
        )
        if not (support + matches > 0).any() or (self._is_boolean and not matches.any()):
            return Value(name, confidence=round(confidence, 4))
        return Value.at(document, sentences.spans[(support + matches).argmax()], name, confidence)

    def _evidence(self, document: Document) -> Evidence:
        """Its terms are all the text's, and every word of the sentence nearest to the question."""
        sentences, matches = _sentences(document), np.zeros((len(self._names), len(MATCHES)))
        every = frozenset[str]().union(*sentences.terms)
        asked = _overlaps(sentences, self._question)
        for row, name in zip(matches, self._names, strict=True):
            if (own := _overlaps(sentences, name)).any():
                row[:2] = own.max(), len(name & every) / len(name)
                if not self._is_boolean:
                    early = np.exp(-sentences.spans[own.argmax()][0] / _NEAR_CHARS)
                    row[2:] = own.max() * early, (own * asked).max()
        best = document.text[slice(*sentences.spans[asked.argmax()])] if asked.any() else ""
        found = _analyser(True).terms(best)
        terms = _hashes([*every, *(f"near {term}" for term in (*found.words, *found.pairs))])
        values = np.r_[np.log(len(document.plain_text) + 1), np.ones(len(terms))]
        return Evidence(matches, np.r_[LENGTH, terms], values)

    @property
    def _is_boolean(self) -> bool:
        return bool(self.field.kind.absent_means)

    @cached_property
    def _question(self) -> frozenset[str]:
        return _terms(self.field.question)

    @cached_property
    def _names(self) -> list[frozenset[str]]:
        """The terms that stand for each class. The last has none."""
        names = [self._question] if self._is_boolean else map(_terms, self.field.kind.choices)
        return [*names, frozenset()]


@lru_cache(maxsize=16)  # each field asks for them
def _sentences(document: Document) -> _Sentences:
    """A form has no stops, so a long run of text is cut at its lines."""
    text, spans = document.text, list[Span]()
    for start, end in sentence_spans(text):
        is_form = end - start > _LONGEST_SENTENCE and "." not in text[start : end - 1]
        lines = [m.span() for m in _LINE.finditer(text, start, end)]
        is_list = sum(":" in text[a:b] for a, b in lines) * 2 > len(lines)
        spans += lines if is_form or is_list else [(start, end)]
    return _Sentences(spans, [_terms(text[start:end]) for start, end in spans])


def _overlaps(sentences: _Sentences, terms: frozenset[str]) -> np.ndarray:
    """[sentences]: the share of these terms that each has."""
    return np.array([len(terms & own) / max(len(terms), 1) for own in sentences.terms])


def _terms(text: str) -> frozenset[str]:
    return frozenset(_analyser(False).terms(text).words)


def _hashes(terms: Iterable[str]) -> np.ndarray:
    return np.unique([zlib.crc32(term.encode()) & HASH_BITS for term in terms]).astype(int)


_analyser = cache(Analyser)
