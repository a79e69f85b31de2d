import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metaqa.data.reading.loading import load
from metaqa.data.windows import Windower, warn_of_cut_questions
from metaqa.examples import Answer, Example
from metaqa.inference.decoding import choose, decode
from metaqa.settings import ReaderSettings, WindowSettings
from tests import pieces, toy

FAULTS = Path(__file__).parents[1] / "faults"
WORDS = st.sampled_from(["the", "mill", "red", "a", "Zoë", "42", "by,", "🙂", "[SEP]", "(x)"])


@pytest.mark.parametrize("kind", ["distilbert", "roberta"])
@settings(max_examples=60)
@given(words=st.lists(WORDS, min_size=1, max_size=50), data=st.data())
def test_any_gold_span_survives_text_to_window_to_span_to_text(kind, words, data):
    context = data.draw(st.sampled_from([" ", "  ", "\n"])).join(words)
    start, end = data.draw(st.sampled_from([m.span() for m in re.finditer(r"\S+", context)]))
    example = Example("1", context, "who?", (Answer(context[start:end], start),))
    windows = toy.windower(kind)([example])
    assert windows.holds_answer()[0]
    for row in windows.rows[windows.rows["start"] > 0]:
        logits = np.zeros((2, row["length"]))
        logits[0, row["start"]] = logits[1, row["end"]] = 9
        best = choose(decode(row[None], [logits], windows.offsets, ReaderSettings()), context)
        assert (best.start, best.end, best.text) == (start, end, context[start:end])


@pytest.mark.parametrize("size", [1, 128, 129, 379, 380, 381, 630, 631, 10_000])
def test_windows_cover_every_token_and_overlap_by_128(size):
    rows = toy.windower(settings=WindowSettings())([Example("1", "red " * size, "who?")]).rows
    ends = rows["first"] + rows["count"]
    assert (rows["first"][0], ends[-1]) == (0, size)
    assert (ends[:-1] - rows["first"][1:] == 128).all()
    assert (rows["length"][:-1] == 384).all()
    assert rows["length"][-1] <= 384
    assert (np.diff(ends) > 0).all()


def test_only_a_whole_answer_labels_a_window():
    context = "red " * 60
    for first in range(57):
        answer = Answer("red red red red", 4 * first)
        for row in toy.windower()([Example("1", context, "who?", (answer,))]).rows:
            whole = row["first"] <= first and first + 4 <= row["first"] + row["count"]
            at = first - row["first"] + row["lead"]
            assert (row["start"], row["end"]) == ((at, at + 3) if whole else (0, 0))


@pytest.mark.parametrize("kind", ["distilbert", "bert", "roberta"])
def test_a_window_is_what_the_tokenizer_makes_of_the_pair(kind):
    windower = toy.windower(kind)
    ids, types = windower([Example("1", "the red mill", "who?")]).inputs(0)
    pair = windower.tokenizer.encode("who?", "the red mill")
    assert (ids.tolist(), types.tolist()) == (pair.ids, pair.type_ids)


def test_a_special_tokens_name_in_a_passage_is_text():
    ids, _ = toy.windower()([Example("1", "a [SEP] b", "who?")]).inputs(0)
    assert ids.tolist().count(toy.windower().tokenizer.token_to_id("[SEP]")) == 2


def test_an_over_long_question_is_cut_with_a_warning(caplog):
    examples = [Example("short", "red", "who?"), Example("long", "red", "who " * 300)]
    windows = toy.windower()(examples)
    warn_of_cut_questions(examples, windows)
    assert windows.rows["question_length"].tolist() == [2, toy.WINDOWS.question_tokens]
    assert caplog.messages == ["1 over-long questions were cut (`question_tokens`): long"]


def test_a_passage_is_stored_once_for_all_its_questions():
    assert (
        len(toy.windower()([Example(str(i), "red " * 50, "who?") for i in range(9)]).tokens) == 50
    )


@pytest.mark.parametrize("name", [*pieces.SPECIALS, "<\x0bs>"])
def test_a_special_piece_of_sentencepiece_is_text_too(name):
    text = f"a {name} b{name}"
    windows = Windower(pieces.unigram(), WindowSettings())([Example("1", text, text)])
    assert min(*windows.tokens, *windows.questions) >= len(pieces.SPECIALS)


@pytest.mark.parametrize("lead", ["", "\x0b", "\x0b\x0b ", " \x0b"])
def test_deleted_characters_do_not_shift_offsets(lead):
    text = f"{lead}red \x0b mill"
    windower = Windower(pieces.unigram("▁red", "▁mill"), WindowSettings())
    offsets = windower([Example("0", "red", "who?"), Example("1", text, "who?")]).offsets
    assert offsets[0].tolist() == [0, 3]
    assert [text[start:end] for start, end in offsets[1:]] == ["red", "mill"]


def test_a_window_is_labelled_with_any_gold_answer_that_it_holds():
    (example,) = load(FAULTS / "later-gold-span.json")
    windows = toy.windower(settings=WindowSettings())([example])
    assert windows.answer_tokens.tolist() == [5]  # of the first: the b ##a ##r ##n
    labels = []
    for row in windows.rows:
        places = windows.offsets[row["first"] : row["first"] + row["count"]]
        held = [a.text for a in example.answers if places[0, 0] <= a.start < a.end <= places[-1, 1]]
        assert bool(held) == (row["start"] > 0)
        if held:
            first, last = places[[row["start"] - row["lead"], row["end"] - row["lead"]]]
            labels.append(example.context[first[0] : last[1]])
    assert set(labels) == {"the barn", "the tractor"}
