import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from metaqa.data.alignment import align
from metaqa.examples import Answer

TEXT = st.text("aAbé1., \r\n🎉", max_size=30)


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
