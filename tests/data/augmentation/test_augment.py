import os
import random
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaqa.data.augmentation.copies import Edit, apply_edits, augment
from metaqa.data.augmentation.synonyms import Thesaurus
from metaqa.examples import Answer, Example
from metaqa.settings import AugmentSettings

PASSAGE = "The big boat carried a big car to the quiet harbour of Reading for $1,234.50 (cash)."
CARGO = Example("7", PASSAGE, "What was carried?", (Answer("a big car", 21),), domain="sea")
PRICE = Example("8", PASSAGE, "What did it cost?", (Answer("$1,234.50", 67),), domain="sea")

WORDS = ["car", "big", "quick", "house"]
FIXED = ["the", "Reading", "café", "cafe\u0301", "won't", "$1,234.50", "🙂", "👩‍🚒", "港", "..."]
GAPS = [" ", "  ", ", ", "\n", "\u00a0", " (", "” ", "\t", "🙂"]
PIECES = st.lists(st.tuples(st.sampled_from(WORDS + FIXED), st.sampled_from(GAPS)), min_size=1)


@cache
def forms_of(piece):
    return (piece, *Thesaurus().synonyms(piece)) if piece in WORDS else (piece,)


def copies_of(example, method, seed=0, **options):
    return augment([example], AugmentSettings(augment=method, **options), seed)


def with_spans(context, spans):
    return Example("q", context, "?", tuple(Answer(context[a:b], a) for a, b in spans))


def is_made_from(text, pieces):
    """Whether `text` is the pieces in order, each plain word as itself or a synonym."""
    ends = {0}
    for piece in pieces:
        forms = forms_of(piece)
        ends = {end + len(form) for end in ends for form in forms if text.startswith(form, end)}
    return len(text) in ends


@given(PIECES, st.data(), st.integers())
def test_synonyms_keep_each_answer_on_its_own_words_and_the_rest_untouched(pairs, data, seed):
    pieces = [piece for pair in pairs for piece in pair] * 2  # so every answer is repeated
    bounds = st.lists(st.integers(0, len(pieces)), min_size=2, max_size=2, unique=True).map(sorted)
    ranges = data.draw(st.lists(bounds, min_size=1, max_size=3))
    spans = [[len("".join(pieces[:bound])) for bound in pair] for pair in ranges]
    example = with_spans("".join(pieces), spans)
    (copy,) = copies_of(example, "synonym", seed, copies=1, synonym_p=0.7)
    for answer, (first, last) in zip(copy.answers, ranges, strict=True):
        assert copy.context[answer.start : answer.end] == answer.text
        assert is_made_from(copy.context[: answer.start], pieces[:first])
        assert is_made_from(answer.text, pieces[first:last])
        assert is_made_from(copy.context[answer.end :], pieces[last:])


@given(PIECES, st.data(), st.integers())
def test_eda_keeps_any_span_and_its_place_among_the_untouched_text(pairs, data, seed):
    def marks(text):
        return [c for c in text if not (c.isascii() and c.islower()) and c not in " -'"]

    context = "".join(piece for pair in pairs for piece in pair) * 2
    start = data.draw(st.integers(0, len(context) - 1))
    end = data.draw(st.integers(start + 1, len(context)))
    example = with_spans(context, [(start, end)])
    (copy,) = copies_of(example, "eda", seed, copies=1, synonym_p=0.5, deletion_p=0.5)
    (answer,) = copy.answers
    assert answer.text == copy.context[answer.start : answer.end] == context[start:end]
    assert marks(copy.context[: answer.start]) == marks(context[:start])
    assert marks(copy.context[answer.end :]) == marks(context[end:])


def test_edits_before_inside_and_after_an_answer():
    example = with_spans("big car, big car, big car", [(9, 16), (0, 3)])
    copy = apply_edits(example, [Edit(0, 3, "large"), Edit(13, 16, "auto"), Edit(21, 25, "")])
    assert copy.context == "large car, big auto, big"
    assert copy.answers == (Answer("big auto", 11), Answer("large", 0))


def test_a_word_that_an_answer_cuts_is_left_alone():
    example = with_spans("houses", [(0, 5)])
    assert {copy.context for copy in copies_of(example, "synonym", synonym_p=1)} == {"houses"}


def test_synonyms_reach_into_the_answer():
    texts = {copy.answers[0].text for copy in copies_of(CARGO, "synonym")}
    assert len(texts) > 3


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"synonym_p": 0, "synonym_min": 0}, 0),
        ({"synonym_p": 0}, 1),
        ({"synonym_p": 1}, 30),
        ({"synonym_max": 1000}, pytest.approx(120, abs=8)),
    ],
)
def test_how_many_words_are_replaced(options, expected):
    copies = copies_of(with_spans("car," * 400, []), "synonym", **options)
    assert np.mean([400 - copy.context.split(",").count("car") for copy in copies]) == expected


def test_eda_deletes_and_replaces_a_tenth_by_default():
    copies = copies_of(with_spans("A" + " car," * 400, []), "eda")
    words = [word for copy in copies for word in copy.context[1:-1].split(",")]
    assert words.count("") / len(words) == pytest.approx(0.1, abs=0.01)
    assert words.count(" car") / len(words) == pytest.approx(0.81, abs=0.02)


def test_eda_deletes_no_stop_word_name_or_answer():
    (copy,) = copies_of(CARGO, "eda", copies=1, deletion_p=1, synonym_p=0)
    assert copy.context == "The a big car to the of Reading for $1,234.50 (cash)."
    assert copy.answers == (Answer("a big car", 4),)


@pytest.mark.parametrize("method", ["synonym", "eda", "repeat"])
def test_copies_come_in_whole_rounds_with_new_ids(method):
    examples = [CARGO, PRICE, replace(PRICE, id="7-copy1", context="", answers=()), CARGO]
    copies = augment(examples, AugmentSettings(augment=method, copies=3), 0)
    assert [(c.question, c.domain) for c in copies] == [(e.question, "sea") for e in examples] * 3
    assert len({copy.id for copy in copies} - {example.id for example in examples}) == 12


def test_none_adds_nothing_and_repeat_changes_only_the_id():
    assert copies_of(CARGO, "none") == []
    assert [replace(copy, id="7") for copy in copies_of(CARGO, "repeat")] == [CARGO] * 20


def test_an_answer_with_no_place_keeps_its_passage():
    example = replace(CARGO, answers=(), other_answers=("big car",))
    assert {copy.context for copy in copies_of(example, "synonym")} == {PASSAGE}


@pytest.mark.parametrize("method", ["synonym", "eda"])
def test_copies_follow_the_seed_and_nothing_else(method):
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    copies = copies_of(CARGO, method, 1)
    assert copies != copies_of(CARGO, method, 2)
    assert copies == augment([PRICE, CARGO], AugmentSettings(augment=method), 1)[1::2]
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


def test_another_process_imports_quickly_and_makes_the_same_copies():
    script = f"""
import random, sys
from metaqa import Answer, Example
from metaqa.data.augmentation import augment
from metaqa.settings import AugmentSettings
assert not {{"nlpaug", "nltk", "torch"}} & set(sys.modules)
from nltk.corpus.reader import WordNetCorpusReader
state = random.getstate()  # only now: nltk imports scikit-learn, which draws from it
WordNetCorpusReader.map_wn = lambda self: None  # seconds of work, for other languages only
print(ascii(augment([{CARGO!r}], AugmentSettings(augment="synonym"), 5)))
assert random.getstate() == state
"""
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == ascii(copies_of(CARGO, "synonym", 5))
