import re
import unicodedata

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from metaqa.data.alignment import align
from metaqa.data.matching import exact_matches
from metaqa.examples import Answer

TEXT = st.text("aAbé1., \r\n🎉", max_size=30)
ODD = st.text("ae1 \n'’-.ßﬁ½é\u0301\u200b\u200dमा北👩🏽", max_size=12)
WORDS = st.lists(st.sampled_from(["isn't", "Café", "100%", '"so"', "(x-ray)", "1,5"]), min_size=1)
RE = ["respelled"]


@pytest.mark.parametrize(
    ("context", "text", "start", "found", "repairs"),
    [
        ("in 1874, 4", "4", 6, ("4", 6), []),  # a true offset is trusted, even inside a word
        ("a cat", "cat", None, ("cat", 2), []),
        ("a cat.", " cat\n", 1, ("cat", 2), ["trimmed"]),
        ("a cat.", " cat", 2, ("cat", 2), ["trimmed"]),
        ("cat cat cat", "cat", 7, ("cat", 8), ["moved"]),
        ("cat cat", "cat", 99, ("cat", 4), ["moved"]),
        ("a cat", "cat", -3, ("cat", 2), ["moved"]),
        ("cat cat", "cat", None, ("cat", 0), ["ambiguous"]),
        ("paris or Paris", "Paris", 1, ("Paris", 9), ["moved"]),
        ("İİ to PARIS", "Paris", None, ("PARIS", 6), ["respelled"]),
        ("start of Art", "art", None, ("Art", 9), ["respelled"]),
        ("4.5, 1,4 or 4.", "4", None, ("4", 12), []),
        ("bees", "bee", None, ("bee", 0), []),
        ("我在北京住。北京。", "北京", 1, ("北京", 2), ["moved"]),
        ("a red\r\nfox", "red fox", 2, ("red\r\nfox", 2), ["respelled"]),
        ("a cafe\u0301", "café", None, ("cafe\u0301", 2), ["respelled"]),
        ("a cat", "c.t", 2, None, ["dropped"]),
        # What word processors do.
        ("a “red” fox", '"red"', None, ("“red”", 2), ["respelled"]),
        ("it's 3-4", "it’s 3–4", 0, ("it's 3-4", 0), ["respelled"]),
        ("the ﬁrst co\xadop…", "first coop...", None, ("ﬁrst co\xadop…", 4), ["respelled"]),
        ("in der Straße", "STRASSE", None, ("Straße", 7), ["respelled"]),
        ("价格１００元", "100元", None, ("１００元", 2), ["respelled"]),
        ("add ½ cup", "1", None, None, ["dropped"]),
        # What tokenizers do.
        ("a well-known 1,000.5", "well - known 1 , 000 . 5", 2, ("well-known 1,000.5", 2), RE),
        ('say "no" (twice)', "`` no '' -LRB- twice -RRB-", 4, ('"no" (twice)', 4), RE),
        ("I cannot run 10km", "can not run 10 km", 2, ("cannot run 10km", 2), RE),
        ("he did n't , no", "didn't, no", 3, ("did n't , no", 3), RE),
        ("by Andre\u0301.", "and ##re", 3, ("Andre\u0301", 3), RE),
        ("at R&D—now", "R &amp; D -- now", 3, ("R&D—now", 3), RE),
        ("我在北京住", "北 京", 2, ("北京", 2), RE),
        ("a notable 12", "no table", None, None, ["dropped"]),
        ("a notable 12", "1 2", None, None, ["dropped"]),
        # Whole words and whole characters.
        ("रामा और राम", "राम", None, ("राम", 8), []),
        ("كَتَبَ تَبَ", "تَبَ", None, ("تَبَ", 7), []),
        ("a cafe\u0301", "cafe", 2, ("cafe\u0301", 2), ["widened"]),
        ("a 👩🏽\u200d🚀!", "🚀", 5, ("👩🏽\u200d🚀", 2), ["widened"]),
        ("🇫🇷🇩🇪", "🇩🇪", 2, ("🇩🇪", 2), []),
        ("🇫🇷🇩🇪", "🇩", 2, ("🇩🇪", 2), ["widened"]),
    ],
)
def test_alignment(
    context: str, text: str, start: int | None, found: tuple[str, int] | None, repairs: list[str]
) -> None:
    assert align(context, text, start) == (found and Answer(*found), repairs)


@given(TEXT, TEXT, TEXT, st.none() | st.integers(-5, 100))
def test_an_answer_in_its_passage_gets_a_true_offset(
    before: str, text: str, after: str, start: int | None
) -> None:
    assume(text.strip())
    context = before + text + after
    answer, _ = align(context, text, start)
    assert answer
    assert context[answer.start : answer.end] == answer.text
    assert answer.text.lower().split() == text.lower().split()
    assert align(context, answer.text, answer.start) == (answer, [])


@given(ODD, ODD.filter(str.strip), st.none() | st.integers(-1, 12))
def test_any_answer_is_whole_characters_of_the_passage_and_any_change_is_reported(
    context: str, text: str, start: int | None
) -> None:
    answer, repairs = align(context + text[1:], text, start)
    context += text[1:]
    assert (answer is None) == (repairs == ["dropped"])
    if answer:
        assert context[answer.start : answer.end] == answer.text == answer.text.strip() != ""
        assert not context.startswith(("\u0301", "ा", "🏽"), answer.end)
        assert repairs or (answer.text == text and start in (None, answer.start))


@settings(max_examples=50)
@given(WORDS, st.sampled_from(["NFC", "NFD"]), st.booleans(), st.booleans())
def test_what_tools_do_to_an_answer_is_forgiven(
    words: list[str], form: str, tokenised: bool, curled: bool
) -> None:
    text = true = " ".join(words)
    text = " ".join(re.findall(r"\w+|\S", text.lower())) if tokenised else text
    text = text.translate(str.maketrans("'\"-", "’”–")) if curled else text
    answer, _ = align(f"Then {true} ends", unicodedata.normalize(form, text), None)
    assert answer == Answer(true, 5)


@given(st.text("ab", max_size=40), st.text("ab", min_size=1, max_size=6))
def test_every_overlapping_occurrence_is_found(context: str, text: str) -> None:
    starts = [at for at in range(len(context)) if context.startswith(text, at)]
    assert [start for start, _ in exact_matches(context, text)] == starts
