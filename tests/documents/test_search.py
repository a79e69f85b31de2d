import subprocess
import sys
from pathlib import Path

import pytest

from metaqa import Documents, UserError

ROOT = Path(__file__).parents[2]
OTHERS = {f"note{n}": f"The van is washed on day {n}." for n in range(11, 18)}


def best(text, question):
    found = Documents(OTHERS | {"z": text}).search(question, 1)
    return [chunk.document.name for chunk, score in found if score > 0]


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Marta Quill won.", "Who won?"),
        ("Will keeps bees.", "Who is Will?"),
        ("The mill supplies rye.", "Who is the supplier?"),
        ("The employer is Quill.", "Who employs them?"),
        ("All mainte-\r\nnance is free.", "maintenance?"),
        ("All mainte\xad\nnance is free.", "maintenance?"),
        ("All main\u200bte\u2060nance is free.", "maintenance?"),
        ("Send an e\u2011mail.", "email?"),
        ("Send an email.", "e-mail?"),
        ("It costs 2,400.", "2400?"),
        ("The café shuts.", "cafe?"),
        ("The cafe shuts.", "CAFE\u0301?"),
        ("Die Straße.", "STRASSE?"),
        ("ＲＥＮＴ is due.", "rent?"),
        ("Thornfield¹ pays.", "Thornfield?"),
        ("We get 400¹ sacks.", "400?"),
        ("It has 40 m².", "m2?"),
        ("الْإِيجَار مرتفع", "الإيجار؟"),
        ("السعر ٤٥٠", "450?"),
    ],
)
def test_a_word_is_found_however_it_is_written(text, question):
    assert best(text, question) == ["z"]


@pytest.mark.parametrize(
    ("text", "question"),
    [("We get 400¹ sacks.", "4001?"), ("It won’t rain.", "Who won?"), ("दादा धीरे", "दूध?")],
)
def test_another_word_is_not_found(text, question):
    assert best(text, question) == []


def test_the_manuals_question_finds_the_supplier():
    documents = Documents.load(ROOT / "docs/example/contracts")
    found = documents.search("Who is the supplier?", 5)
    assert found[0][0].document.name == "flour.md"


@pytest.mark.parametrize("texts", [{"a": "Half \ud83d of it."}, {"a\udc80": "Whole."}])
def test_a_lone_surrogate_is_refused(texts):
    with pytest.raises(UserError, match="surrogate") as refusal:
        Documents(texts)
    assert str(refusal.value).isascii()


def test_only_documents_without_any_word_are_refused():
    assert Documents({"it": "It is."}).search("Is it?", 1)[0][1] > 0
    with pytest.raises(UserError, match="no words"):
        Documents({"-": "..."})


def test_indexing_logs_nothing():
    program = "import logging, metaqa; logging.basicConfig(); metaqa.Documents({'a': 'Bees.'})"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, capture_output=True, check=True
    )
    assert done.stderr == b""
