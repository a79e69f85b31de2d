"""Cutting questions into tasks, and restyling their answers by rule."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metaqa.data.tasks import builders, styles
from metaqa.examples import Answer, Example
from tests import toy

TEXT = (
    "Dr. Vale came in May. When it rained, she sold 1,200 sacks to the old river mill, "
    "but kept the rest (rye) for winter. Nobody knows why."
)


def asked(*questions):
    return [Example(str(i), "text", question) for i, question in enumerate(questions)]


def test_clusters_find_topics_keep_passages_whole_and_repeat():
    examples = [example for domain in toy.DOMAINS for example in toy.examples(domain, 40)]
    names = builders.by_cluster(examples, 3)
    agreeing = Counter(zip(names, (example.domain for example in examples), strict=True))
    assert sum(count for _, count in agreeing.most_common(3)) > 0.9 * len(examples)
    assert names[::2] == names[1::2]
    assert builders.by_cluster(examples, 3) == names
    assert len(set(builders.by_cluster(examples, 20))) == 20


@pytest.mark.parametrize("passages", [["a"], ["a", "b", "?"], ["one two", "two one", "three"]])
def test_few_passages_or_no_words_give_fewer_clusters(passages):
    names = builders.by_cluster([Example(text, text, "?") for text in passages], 200)
    assert len(names) == len(passages) and len(set(names)) <= 2


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        (None, "how how how who what other"),
        (2, "how how how other other other"),
        (5, "how-many how-many how who what other"),
    ],
)
def test_question_types_merge_and_split_to_the_number_asked(tasks, expected):
    examples = asked("How many?", "So HOW many?", "How so?", "Who?", "In what year?", "Somehow?")
    assert builders.by_question_type(examples, tasks) == expected.split()


def test_lengths_fall_in_bands_that_never_split_a_length():
    lengths = [0, 1, 1, 1, 1, 2, 3, 9]
    examples = [Example("", "", "", (Answer("x " * n, 0),) * bool(n)) for n in lengths]
    assert builders.by_answer_length(examples, 2) == ["0-1-words"] * 5 + ["2-9-words"] * 3
    assert len(set(builders.by_answer_length(examples, 50))) == 5


@pytest.mark.parametrize(
    ("style", "answer", "expected"),
    [
        ("trimmed", "to the old river mill, but kept", "old river mill"),
        ("trimmed", "1,200 sacks", "1,200 sacks"),
        ("trimmed", "the rest (rye)", "rest"),
        ("trimmed", "1,200 sacks to the old", "1,200 sacks"),
        ("trimmed", "the", "the"),
        ("clause", "1,200", "she sold 1,200 sacks to the old river mill"),
        ("clause", "rye", "rye"),
        ("clause", "the rest", "kept the rest"),
        ("clause", "May", "Dr. Vale came in May"),
        ("sentence", "Vale", "Dr. Vale came in May."),
        ("sentence", "winter. Nobody", TEXT[TEXT.index("When") :]),
    ],
)
def test_each_style(style, answer, expected):
    start = TEXT.index(answer)
    assert TEXT[slice(*getattr(styles, style)(TEXT, start, start + len(answer)))] == expected


def test_text_in_lower_case_tokens_has_sentences():
    text = "she left . he stayed , alone . it rained"
    assert text[slice(*styles.sentence(text, 14, 20))] == "he stayed , alone ."


@given(st.lists(st.sampled_from(["a", "The", "mill", "but", *" ,.(—\n"]), min_size=1), st.data())
def test_the_styles_nest_and_are_never_blank(pieces, data):
    text = "".join(pieces) + "x"
    marks = [i for i, character in enumerate(text) if not character.isspace()]
    start, last = sorted(data.draw(st.sampled_from(marks)) for _ in range(2))
    short, middle, wide = (
        rule(text, start, last + 1) for rule in (styles.trimmed, styles.clause, styles.sentence)
    )
    assert wide[0] <= middle[0] <= start <= short[0] < short[1] <= last + 1 <= middle[1] <= wide[1]
    assert text[slice(*short)].strip()
