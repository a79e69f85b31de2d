"""Passages to token windows, labels and offsets.

Each distinct passage is tokenised once. A window is a row of integers that points into
the shared token arrays, so overlaps and repeated passages cost no memory.
"""

import logging
import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, compress, takewhile
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Regex, Tokenizer, pre_tokenizers

from metaqa.data.targets import Target
from metaqa.errors import UserError, option, some
from metaqa.examples import Example
from metaqa.settings import WindowSettings

log = logging.getLogger(__name__)

ROW = np.dtype(
    [
        ("example", "i4"),
        ("question", "i8"),  # where the question starts in `questions`
        ("question_length", "i4"),
        ("first", "i8"),  # where the window's part of the passage starts in `tokens`
        ("count", "i4"),  # its passage tokens
        ("lead", "i4"),  # tokens before them in the window
        ("length", "i4"),  # all its tokens
        ("start", "i4"),  # the label, as inclusive window positions; 0 and 0 for no answer
        ("end", "i4"),
    ]
)
QUESTION, PASSAGE = -1, -2  # placeholders in a template
_TEXTS_AT_ONCE = 512


@dataclass(frozen=True)
class Windows:
    """The token windows of some examples, as rows that point into shared token arrays."""

    rows: np.ndarray  # [windows] of ROW, in the examples' order
    tokens: np.ndarray  # [passage tokens]
    offsets: np.ndarray  # [passage tokens, 2], characters within each passage
    questions: np.ndarray  # [question tokens]
    template: np.ndarray  # [pieces, 2]: a special token or a placeholder, and its type id
    answer_tokens: np.ndarray  # [examples]: length of the first gold answer, 0 if none
    question_was_cut: np.ndarray  # [examples]
    targets: Sequence[Target | None] = ()  # for the first examples; they outrank the labels

    def __len__(self) -> int:
        return len(self.rows)

    def as_arrays(self) -> dict[str, np.ndarray]:
        """All but the targets, with the rows as bytes, for the store."""
        arrays = {name: array for name, array in vars(self).items() if name != "targets"}
        return arrays | {"rows": self.rows.view(np.uint8)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> "Windows":
        return cls(**arrays | {"rows": arrays["rows"].view(ROW)})

    @classmethod
    def join(cls, parts: Sequence["Windows"]) -> "Windows":
        """End to end, without their targets. They must come from one windower."""
        names = "rows", "tokens", "offsets", "questions", "answer_tokens", "question_was_cut"
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        for key, name in (
            ("first", "tokens"),
            ("question", "questions"),
            ("example", "answer_tokens"),
        ):
            starts = np.cumsum([0, *(len(getattr(part, name)) for part in parts[:-1])])
            arrays["rows"][key] += np.repeat(starts, [*map(len, parts)])
        return replace(parts[0], **arrays, targets=())

    def select(self, which: np.ndarray) -> "Windows":
        return replace(self, rows=self.rows[which])

    def inputs(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Token ids and type ids of one window."""
        _, question, question_length, first, count, *_ = self.rows[index].item()
        texts = {
            QUESTION: self.questions[question : question + question_length],
            PASSAGE: self.tokens[first : first + count],
        }
        pieces = [texts.get(token, [token]) for token in self.template[:, 0].tolist()]
        return np.concatenate(pieces), np.repeat(self.template[:, 1], [len(p) for p in pieces])

    def key(self, index: int) -> bytes:
        """Equal for windows that give a network the same input."""
        return b"".join(part.astype(np.int32).tobytes() for part in self.inputs(index))

    def bounds(self) -> list[int]:
        """Where each example's rows begin, and where the last one's end."""
        examples = np.arange(len(self.answer_tokens) + 1)
        return list(np.searchsorted(self.rows["example"], examples).tolist())

    def holds_answer(self) -> np.ndarray:
        """For each example, whether some window holds a whole gold answer."""
        labelled = self.rows["example"][self.rows["start"] > 0]
        return np.bincount(labelled, minlength=len(self.answer_tokens)) > 0


class Window(NamedTuple):
    """One window of one task, with what the objective must know about that task."""

    source: Windows
    row: int
    domain: int = 0
    length_threshold: int = 0

    @property
    def length(self) -> int:
        return int(self.source.rows["length"][self.row])


class Windower:
    """Cuts examples into windows with one tokenizer.

    A window's label is the first of the gold answers that it holds whole.
    """

    def __init__(self, tokenizer: Tokenizer, settings: WindowSettings) -> None:
        self.settings = settings
        self.tokenizer = Tokenizer.from_str(tokenizer.to_str())
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # a "[SEP]" in a user's text is text
        self.template = self._template()
        self._split_special_names()
        self.rewrite: Callable[[Example], str] | None = None

    def rewriting(self, rewrite: Callable[[Example], str] | None) -> "Windower":
        """The same, but with what `rewrite` gives in place of each question."""
        other = copy(self)
        other.rewrite = rewrite
        return other

    def __call__(self, examples: Sequence[Example]) -> Windows:
        passages = {text: i for i, text in enumerate(dict.fromkeys(e.context for e in examples))}
        tokens, offsets, bounds = self._tokenise(list(passages))
        texts = [self.rewrite(e) if self.rewrite else e.question for e in examples]
        questions, _, question_bounds = self._tokenise(texts)
        specials = len(self.template) - 2
        specials_before = int(np.flatnonzero(self.template[:, 0] == PASSAGE)[0]) - 1

        rows, answer_tokens = [], np.zeros(len(examples), np.int32)
        for index, example in enumerate(examples):
            passage = passages[example.context]
            base, size = bounds[passage], bounds[passage + 1] - bounds[passage]
            question = question_bounds[index]
            asked = min(question_bounds[index + 1] - question, self.settings.question_tokens)
            spans = _answer_spans(example, offsets[base : base + size])
            answer_tokens[index] = max(spans[0][1] - spans[0][0] + 1, 0) if spans else 0
            room, lead = self.settings.window_tokens - asked - specials, asked + specials_before
            overlap = self.settings.overlap_tokens
            for first in range(0, max(size - overlap, min(size, 1)), room - overlap):
                count = min(room, size - first)
                whole = ((a, b) for a, b in spans if first <= a <= b < first + count)
                label = next(((a - first + lead, b - first + lead) for a, b in whole), (0, 0))
                length = asked + specials + count
                rows.append((index, question, asked, base + first, count, lead, length, *label))
        cut = np.diff(question_bounds) > self.settings.question_tokens
        return Windows(
            np.array(rows, ROW), tokens, offsets, questions, self.template, answer_tokens, cut
        )

    def _template(self) -> np.ndarray:
        """Where the tokenizer puts its special tokens around a question and a passage."""
        pair = self.tokenizer.encode("a", "a")
        special = pair.special_tokens_mask
        placeholders = iter([QUESTION, PASSAGE])
        pieces = []
        for i, (token, type_id) in enumerate(zip(pair.ids, pair.type_ids, strict=True)):
            if special[i]:
                pieces.append((token, type_id))
            elif i > 0 and special[i - 1]:
                pieces.append((next(placeholders), type_id))
        if not special[0] or next(placeholders, None) is not None:
            raise UserError(
                "this tokenizer does not start a pair with a special token and separate its "
                f"halves; pass a BERT-like or RoBERTa-like encoder as {option('model')}"
            )
        return np.array(pieces, np.int32)

    def _split_special_names(self) -> None:
        """SentencePiece also has "<s>" as an ordinary piece, so such names are cut in two."""
        added = self.tokenizer.get_added_tokens_decoder()
        ids = [i for i, token in added.items() if token.special]
        ids += [i for i in self.template[:, 0].tolist() if i >= 0]
        cuts = [
            f"{re.escape(name[0])}(?={re.escape(name[1:])})"
            for name in sorted({str(self.tokenizer.id_to_token(i)) for i in ids})
            if name in self.tokenizer.encode(name, add_special_tokens=False).tokens
        ]
        if cuts:
            split = pre_tokenizers.Split(Regex("|".join(cuts)), "merged_with_previous")
            before = self.tokenizer.pre_tokenizer
            steps = [split] if before is None else [before, split]
            self.tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)

    def _dropped_at_start(self, text: str) -> int:
        """How many leading characters the tokenizer deletes, such as control characters."""
        if (normaliser := self.tokenizer.normalizer) is None:
            return 0
        return len(list(takewhile(lambda character: not normaliser.normalize_str(character), text)))

    def _tokenise(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """All texts' token ids and offsets end to end, and where each text starts."""
        ids, offsets, bounds = [np.empty(0, np.int32)], [np.empty(0, np.int32)], [0]
        # SentencePiece's offsets leave out what it deletes from the start of a text.
        skipped = np.array([self._dropped_at_start(text) for text in texts], np.int32)
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            chunk = self.tokenizer.encode_batch(
                [texts[i][skipped[i] :] for i in range(len(texts))[at : at + _TEXTS_AT_ONCE]],
                add_special_tokens=False,
            )
            ids.append(np.fromiter(chain.from_iterable(e.ids for e in chunk), np.int32))
            pairs = chain.from_iterable(e.offsets for e in chunk)
            offsets.append(np.fromiter(chain.from_iterable(pairs), np.int32))
            for encoding in chunk:
                bounds.append(bounds[-1] + len(encoding))
        places = np.concatenate(offsets).reshape(-1, 2)
        for i in np.flatnonzero(skipped):
            places[bounds[i] : bounds[i + 1]] += skipped[i]
        return np.concatenate(ids), places, bounds


def warn_of_cut_questions(examples: Sequence[Example], windows: Windows) -> None:
    cut = [example.id for example in compress(examples, windows.question_was_cut)]
    if cut:
        limit = option("question_tokens")
        log.warning("%d over-long questions were cut (%s): %s", len(cut), limit, some(cut))


def _answer_spans(example: Example, offsets: np.ndarray) -> list[tuple[int, int]]:
    """The first and last token that touch each answer. If none does, the last is the lower."""
    if not example.answers:
        return []
    firsts = np.searchsorted(offsets[:, 1], [answer.start for answer in example.answers], "right")
    lasts = np.searchsorted(offsets[:, 0], [answer.end for answer in example.answers]) - 1
    return list(zip(firsts.tolist(), lasts.tolist(), strict=True))
