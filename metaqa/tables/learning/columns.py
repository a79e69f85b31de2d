"""One column of a table as a task: its examples, its cells, and learning it from labels."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import or_
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from metaqa.data.matching import Span
from metaqa.data.splits import fold_indices
from metaqa.documents.locating import Locator
from metaqa.documents.reading import Document
from metaqa.heads.candidates import Labelled
from metaqa.heads.encoding import Encoding
from metaqa.heads.features import Assumption
from metaqa.heads.fitting import Learner
from metaqa.heads.head import Column, Head
from metaqa.heads.prior import DOCUMENT_ROLES, FOR_DOCUMENTS, Prior
from metaqa.heads.reranking.network import Reranker
from metaqa.heads.reranking.profile import LabelLooks, Profile, shared_words
from metaqa.heads.threads import one_blas_thread
from metaqa.progress import tracked
from metaqa.settings import ReaderSettings
from metaqa.tables.cells import Cell
from metaqa.tables.fields import Field
from metaqa.tables.learning.candidates import FieldCandidates
from metaqa.tables.learning.choosing import choose, fit_shift
from metaqa.tables.learning.encoder import CachedEncoder, merged
from metaqa.tables.learning.labels import Label
from metaqa.tables.scoring import Verdict, judge, summary, trust

_log = logging.getLogger(__name__)
MOST_ROWS, FOLDS = 256, 5
_TOO_FEW_ABSENT = 4  # rows to learn from, if none has a value
COMPARED = 12  # documents, labelled or not, which tell the words that a pile's documents share
_LABELLED_CHUNKS = 4  # of a long document, beside those that the locator picks
BATCH = 8  # documents that are read together
_LONGEST = 200  # tokens
_MOST_BYTES = 2**27  # of examples in memory


class Reading(NamedTuple):
    """How a column's documents are read. The fields are those of a `Column` and its head."""

    shared_question: str | None
    layers: tuple[int, ...]
    chunks: int = 0

    @classmethod
    def of(cls, column: Column) -> "Reading":
        return cls(column.shared_question, column.head.layers, column.chunks)


class _Example(NamedTuple):
    """One label that can teach."""

    label: Label
    load: Callable[[], Labelled]
    looks: LabelLooks
    is_false_alarm: bool  # the reader pointed at other text, which the type cannot read


@dataclass(frozen=True)
class ColumnTask:
    """A field, with the encoder through which it sees documents, and a reranker for new heads."""

    field: Field
    encoder: CachedEncoder
    reranker: Reranker | None = None

    def zero_shot(self, reading: Reading | None = None) -> Column:
        """The column before any label. Its head is the prior's mean."""
        question, layers, chunks = reading or Reading(None, self.encoder.layers)
        head = Head.of(self._prior(layers, question is None), ReaderSettings().max_answer_tokens)
        head = replace(head, profile=Profile(), reranker=self.reranker)
        column = Column(self.field.as_dict(), head, Locator().weights, chunks=chunks)
        own = {"day_first": self.field.day_first, "assumptions": int(Assumption.NO_MARKER)}
        return replace(column, shared_question=question, **own)  # type: ignore[arg-type]

    def cell(
        self, column: Column, document: Document, parts: Sequence[Span], encoding: Encoding | None
    ) -> Cell:
        """From the `encoding` of these parts of the document."""
        cell = (
            choose(self._offered(column, document, parts, encoding), column)
            if encoding
            else Cell("absent")
        )
        read = merged(parts)
        is_whole = not document.text[: read[0][0]].strip() + document.text[read[0][1] :].strip()
        return cell if is_whole else replace(cell, read=read)

    def labelled_cell(self, column: Column, label: Label) -> Cell:
        """A person's cell. Each value is shown at the occurrence that the head scores highest."""
        best: dict[int, Span] = {}
        is_placed = self.field.kind.is_parsed and all(len(own) < 2 for own in label.places)
        if label.all_places and not is_placed and (found := self.example(column, label)):
            (spans, value), _ = found
            own = np.flatnonzero(value >= 0)
            scores = column.head.scores(spans.only(np.r_[0, own]))[1:]
            for index in own[np.argsort(scores)]:
                best[int(value[index])] = tuple(spans.places[index].tolist())
        return label.cell(self.field, best)

    def fit(
        self,
        start: Column,
        labels: Sequence[Label],
        unlabelled: Sequence[Document] = (),
        scored: bool = True,
    ) -> Column:
        """The column after these `distinct` labels. If `scored`, it is cross-validated too.

        A few `unlabelled` documents help to tell the words that many documents share.
        """
        if len(labels) > MOST_ROWS:
            _log.info("%s: learns from %d of its %d rows.", self.field.name, MOST_ROWS, len(labels))
            labels = labels[:MOST_ROWS]
        usable = [label for label in labels if label.can_teach]
        column = self._prepared(start, usable)
        for at in range(0, len(usable), BATCH):  # so that their windows share batches
            some = usable[at : at + BATCH]
            self.encoder.encode_all(
                [(x.document, column, self._parts(column, x)) for x in some if x.document]
            )
        column = self._with_longest(column, usable)
        if not (examples := self._examples(column, usable)):
            return start
        head, kept = self._learner(column, start).fit([example.load for example in examples])
        shared = self._shared_words(
            column, [*(x.document for x in labels if x.document), *unlabelled]
        )
        column = _with_head(column, head, examples, shared)
        is_known = start.held_out and start.held_out["cells"] > len(labels)
        if len(labels) < 2 or is_known or not scored:
            return column
        # A saved head may have learned these very rows, so no fold starts from it.
        fresh = replace(self, reranker=start.head.reranker).zero_shot(Reading.of(start))
        fresh = replace(fresh, day_first=start.day_first, rescales_states=start.rescales_states)
        names = [label.row.document for label in labels]
        verdicts: list[Verdict] = []
        for numbers in filter(None, fold_indices(names, FOLDS, seed=0)):
            fold = {names[number]: labels[number] for number in numbers}
            rest = [n for n, own in enumerate(examples) if own.label.row.document not in fold]
            others = [examples[number] for number in rest]
            head = self._learner(column, fresh).refit([kept[number] for number in rest])
            trial = self._prepared(fresh, [own.label for own in others])
            trial = _with_head(trial, head, others, shared)
            cells = predict([(self, trial, x.document) for x in fold.values() if x.document])
            for (name, label), cell in zip(fold.items(), cells, strict=True):
                verdicts.append(judge(name, self.field, label, cell))
        return with_scores(column, verdicts)

    def example(self, column: Column, label: Label) -> tuple[Labelled, FieldCandidates] | None:
        """The label's candidates, which take in its values wherever they are."""
        assert label.document
        candidates = partial(self.candidates, column, label.document, self._parts(column, label))
        if not (found := candidates()):
            return None
        value = found.spelling(label)
        if lost := [p for n, own in enumerate(label.places) if n not in value for p in own]:
            found = candidates(lost) or found
            value = found.spelling(label)
        is_usable = label.is_absent or value.max() >= 0
        return (Labelled(found.spans, value), found) if is_usable else None

    def candidates(
        self, column: Column, document: Document, parts: Sequence[Span], more: Sequence[Span] = ()
    ) -> FieldCandidates | None:
        encoding = self.encoder.encode(document, column, parts)
        return encoding and self._offered(column, document, parts, encoding, more)

    def _offered(
        self,
        column: Column,
        document: Document,
        parts: Sequence[Span],
        encoding: Encoding,
        more: Sequence[Span] = (),
    ) -> FieldCandidates:
        mentions = self.encoder.mentions(document, self.field)
        words = partial(self.encoder.words, document, parts)
        return FieldCandidates.of(document, self.field, column, encoding, words, mentions, more)

    def _examples(self, column: Column, labels: Sequence[Label]) -> list[_Example]:
        """Only the first ones stay in memory. The others are made again from the store."""

        def again(label: Label) -> Labelled:
            found = self.example(column, label)
            assert found
            return found[0]

        examples, size = [], 0
        for label in tracked(labels, len(labels), "row"):
            if not (found := self.example(column, label)):
                _log.warning("%s: cannot learn from %s.", self.field.name, label.row.document)
                continue
            labelled, (start, end) = found[0], found[1].unreadable or (0, 0)
            spans = labelled.candidates
            size += len(spans.states) * spans.states[np.zeros(1, int)].size + spans.features.nbytes
            load = partial(Labelled, *labelled) if size < _MOST_BYTES else partial(again, label)
            is_right = any(a < end and start < b for a, b in label.all_places)
            looks = LabelLooks.of(labelled, found[1].encoding, found[1].words())
            examples.append(_Example(label, load, looks, bool(end) and not is_right))
        return examples

    def _shared_words(self, column: Column, documents: Sequence[Document]) -> np.ndarray:
        """Copies of a document count once."""
        own = {document.plain_text: document for document in documents}.values()
        return shared_words(
            self.encoder.words(d, self.encoder.parts(d, self.field, column, True)) for d in own
        )

    def _parts(self, column: Column, label: Label) -> list[Span]:
        """What is read of a labelled document: what the locator picks, and where its values are."""
        assert label.document
        parts = self.encoder.parts(label.document, self.field, column, wide=True)
        if not self.encoder.is_short(label.document, column):
            index = self.encoder.index(label.document, bool(column.chunks))
            for places in label.places:
                holding = index.spans[index.holding(places)].tolist()[:_LABELLED_CHUNKS]
                parts += [(a, b) for a, b in holding or places[:1] if (a, b) not in parts]
        return parts

    def _prepared(self, start: Column, labels: Sequence[Label]) -> Column:
        """With what the labels decide before the head is fitted: where to look, and for what."""
        index = partial(self.encoder.index, short_chunks=bool(start.chunks))
        found = Locator.fit((index(x.document), x.all_places) for x in labels if x.document)
        if start.locator.size:
            is_usable = found.weights.size and not found.is_private
            weights = start.locator + found.weights if is_usable else start.locator
            found = Locator(weights, start.locator_is_private)
        return replace(
            start,
            locator=found.weights,
            locator_is_private=found.is_private,
            assumptions=int(reduce(or_, (label.assumes for label in labels), start.assumptions)),
            rows=start.rows or len(labels),
            rows_added=start.rows_added + len(labels) if start.rows else 0,
        )

    def _with_longest(self, column: Column, labels: Sequence[Label]) -> Column:
        """Runs of words may be twice as long as the longest label, as the next may be longer."""
        if self.field.asked.is_typed and not column.assumptions & Assumption.ANY_TEXT:
            return column
        longest = column.head.longest
        for label in labels:
            assert label.document
            parts = self._parts(column, label) if label.all_places else []
            if encoding := self.encoder.encode(label.document, column, parts):
                _, first, last = encoding.tokens_of(np.array(label.all_places)).T
                longest = max(longest, 2 * int((last - first + 1).max(initial=0)))
        return replace(column, head=replace(column.head, longest=min(longest, _LONGEST)))

    def _learner(self, column: Column, start: Column) -> Learner:
        head, known = column.head, start.head if start.rows else None
        prior = self._prior(
            head.layers, column.shared_question is None and not column.rescales_states
        )
        return Learner(prior, head.longest, several=self.field.several, known=known)

    def _prior(self, layers: tuple[int, ...], learned: bool = True) -> Prior:
        """The model's own if it has one for these layers, with the features of documents."""
        means = self.field.kind.feature_means
        features = {
            name: (means.get(name, mean), std) for name, (mean, std) in FOR_DOCUMENTS.items()
        }
        own = self.encoder.model.heads.prior
        if learned and own and own.layers == layers:
            return own.with_features(features)
        return Prior.plain(layers, features, DOCUMENT_ROLES)


def predict(requests: Sequence[tuple[ColumnTask, Column, Document]]) -> list[Cell]:
    """A cell for each. Where the likeliest chunks give no sure value, more of them are read."""
    cells, read = dict[int, Cell](), dict[int, list[Span]]()
    for wide in (False, True):
        wanted = defaultdict[tuple[Any, ...], list[int]](list)
        for number, (task, column, document) in enumerate(requests):
            if wide and (not cells[number].read or cells[number].status == "found"):
                continue
            if (parts := task.encoder.parts(document, task.field, column, wide)) != read.get(
                number
            ):
                read[number] = parts
                wanted[column.question, column.head.layers].append(number)
        for numbers in wanted.values():  # one reading's states are in memory at a time
            own = [(requests[n][2], requests[n][1], read[n]) for n in numbers]
            encodings = requests[0][0].encoder.encode_all(own)
            for number, encoding in zip(numbers, encodings, strict=True):
                task, column, document = requests[number]
                with one_blas_thread():
                    cells[number] = task.cell(column, document, read[number], encoding)
    return [cells[number] for number in range(len(requests))]


def distinct(labels: Iterable[Label]) -> list[Label]:
    """One label for each text, in an order that does not depend on the sheet's.

    A copy of a document is not another row.
    """
    by_text = {x.document.plain_text: x for x in labels if x.document}
    return sorted(by_text.values(), key=lambda x: x.document.digest if x.document else "")


def _with_head(
    column: Column, head: Head, examples: Sequence[_Example], shared: np.ndarray
) -> Column:
    """With the shares of false alarms in rows with a value and without, where there are such."""
    shares = [
        fmean([e.is_false_alarm for e in examples if e.label.is_absent == is_absent] or [before])
        for is_absent, before in zip((False, True), column.false_alarms, strict=True)
    ]
    head = head.following(column.head, [example.looks for example in examples], shared)
    is_blank = head.profile and not head.profile.present and len(examples) <= _TOO_FEW_ABSENT
    if is_blank and head.reranker:  # such rows would teach it to find nothing
        head = column.head
    return replace(column, head=head, false_alarms=(shares[0], shares[1]))


def with_scores(column: Column, verdicts: Sequence[Verdict]) -> Column:
    """With what held-out rows have shown of it, and a confidence that fits them."""
    scores = summary(verdicts)
    scores |= {"trusted": trust(scores), "source": f"{len(verdicts)} filled rows"}
    pairs = [(v.cell.confidence, v.counts["right"]) for v in verdicts if v.cell]
    scores["confidence"] = round(fmean(confidence for confidence, _ in pairs), 4)
    return replace(column, held_out=scores, confidence_shift=fit_shift(*zip(*pairs, strict=True)))
