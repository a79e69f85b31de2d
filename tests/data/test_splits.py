from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaqa.data.splits import draw_shots, split_by_passage
from metaqa.errors import UserError
from metaqa.examples import Example


def questions(domain: str, passages: int, each: int = 2) -> list[Example]:
    return [
        Example(f"{domain}{i}", f"{domain} {i % passages}", "Who?", domain=domain)
        for i in range(passages * each)
    ]


BOTH = questions("a", 50) + questions("b", 10)


def test_each_domain_gives_its_share() -> None:
    rest, held = split_by_passage(BOTH, 0.2, seed=0)
    assert Counter(e.domain for e in held) == {"a": 20, "b": 4}
    assert (rest, held) == split_by_passage(BOTH, 0.2, seed=0) != split_by_passage(BOTH, 0.2, 1)
    assert split_by_passage(questions("b", 10), 0.2, seed=0)[1] == held[20:]


@given(
    st.lists(st.tuples(st.sampled_from("xy"), st.sampled_from(["p", "P ", "q", "r", "s"]))),
    st.floats(0, 0.99),
    st.integers(0, 9),
)
def test_no_passage_is_on_both_sides(rows: list[tuple[str, str]], share: float, seed: int) -> None:
    examples = [Example(str(i), text, "Who?", domain=name) for i, (name, text) in enumerate(rows)]
    rest, held = split_by_passage(examples, share, seed)
    assert rest == [example for example in examples if example not in held]
    assert not {e.context.lower()[0] for e in rest} & {e.context.lower()[0] for e in held}


@pytest.mark.parametrize("share", [0.01, 0.99])
def test_both_sides_get_a_passage(share: float) -> None:
    assert [len(side) for side in split_by_passage(questions("a", 2), share, 0)] == [2, 2]


def test_a_lone_passage_stays_aloud(caplog: pytest.LogCaptureFixture) -> None:
    assert split_by_passage(questions("a", 1), 0.5, 0) == (questions("a", 1), [])
    assert "a: too few passages" in caplog.text


def test_shots_are_nested_and_in_order(caplog: pytest.LogCaptureFixture) -> None:
    few, more = draw_shots(BOTH, 4, seed=3), draw_shots(BOTH, 32, seed=3)
    assert Counter(e.domain for e in few) == {"a": 4, "b": 4}
    assert Counter(e.domain for e in more) == {"a": 32, "b": 20}
    assert few == [e for e in more if e in few] == [e for e in BOTH if e in few]
    assert few != draw_shots(BOTH, 4, seed=4)
    assert caplog.messages == ["b: has only 20 questions, not 32; using all"]


def test_impossible_sizes_are_refused() -> None:
    with pytest.raises(UserError, match="share of 1"):
        split_by_passage(BOTH, 1, 0)
    with pytest.raises(UserError, match="-1 questions"):
        draw_shots(BOTH, -1, 0)


def asked(question: str, answers: dict[int, str], domain: str = "a") -> list[Example]:
    """One question, with its answer on each of these passages of `questions(domain, ...)`."""
    return [
        Example(f"{question}{i}", f"{domain} {i}", question, (), (text,) * bool(text), domain)
        for i, text in answers.items()
    ]


@pytest.mark.parametrize("seed", range(8))
def test_one_question_with_one_answer_stays_on_one_side(seed: int) -> None:
    chained = asked("Who built it?", {0: "Ada", 1: "ada.", 2: "Ada"})
    chained += asked("When?", dict.fromkeys(range(2, 8), "1901"))
    chained += asked("when", {0: "1901"}, "b")
    rest, held = split_by_passage(BOTH + chained, 0.3, seed)
    assert len({example in held for example in chained}) == 1
    assert 0.25 < len(held) / len(rest + held) < 0.4


@pytest.mark.parametrize("answers", [["May", "June", "July"], [""]])
def test_a_question_for_every_passage_binds_none(answers: list[str]) -> None:
    rows = asked("What is the date?", {i: answers[i % len(answers)] for i in range(30)})
    unique = [replace(row, question=row.id) for row in rows]
    held, wanted = ([e.id for e in split_by_passage(x, 0.2, 0)[1]] for x in (rows, unique))
    assert held == wanted != []


@pytest.mark.parametrize("seed", range(8))
def test_a_large_group_is_not_held_out_for_a_small_share(seed: int) -> None:
    rows = asked("Who?", dict.fromkeys(range(30), "Ada")) + asked("When?", {30: "May", 31: "June"})
    assert [e.question for e in split_by_passage(rows, 0.1, seed)[1]] == ["When?"] * 2


def test_a_forms_constant_field_is_split_aloud(caplog: pytest.LogCaptureFixture) -> None:
    constant = asked("Who lets it?", dict.fromkeys(range(10), "Ada"))
    assert split_by_passage(constant, 0.2, 0)[1] == []
    rows = constant + asked("What is the rent?", {i: str(i) for i in range(10)})
    assert len(split_by_passage(rows, 0.2, 0)[1]) == 4
    assert "10 of them may be on both sides" in caplog.text
