import re
from itertools import pairwise

import docx
import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from metaqa import Documents, Prediction, Reader, UserError
from metaqa.data.sentences import sentence_around
from metaqa.documents import reading
from metaqa.documents.chunking import CHUNK_CHARS, chunk_spans
from metaqa.inference.document_answers import ask_documents

FILLER = "Nothing happens in this part. " * 100


def write_pdf(path, *pages):
    with rc_context({"pdf.fonttype": 42}), PdfPages(path) as pdf:
        for text in pages:
            (figure := Figure()).text(0.1, 0.5, text)
            pdf.savefig(figure)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a.txt").write_bytes(f"\ufeff{FILLER}\r\nThe rent is €10. It is due.".encode())
    (tmp_path / "sub/README.MD").write_text("# Terms\n\nThe deposit is €20.", "utf-8")
    page = "<meta charset=cp1252><script>€99</script><p>The <b>fe</b>e is €30.<p>Caf&eacute;"
    (tmp_path / "c.html").write_bytes(page.encode("cp1252"))
    word = docx.Document()
    word.add_paragraph("Prices")
    for cell, text in zip(word.add_table(1, 2).rows[0].cells, ["Postage", "€40"], strict=True):
        cell.text = text
    word.save(tmp_path / "d.docx")
    write_pdf(tmp_path / "e.pdf", "A cover.", "", "The toll\nis €50.")
    return tmp_path


def read(examples, _runners_up):
    """Answers with a sum of money. It is always confident, and its margin tells the truth."""
    for example in examples:
        found = re.search(r"€\d+", example.context) or re.search(r"\w+", example.context)
        yield Prediction(found[0], *found.span(), 0.99, -10.0 * found[0].startswith("€"))


@pytest.mark.parametrize(
    ("word", "text", "document", "page", "sentence"),
    [
        ("rents", "€10", "a.txt", None, "The rent is €10."),
        ("deposit", "€20", "sub/README.MD", None, "The deposit is €20."),
        ("fee", "€30", "c.html", None, "The fee is €30."),
        ("postage", "€40", "d.docx", None, "Postage €40"),
        ("toll", "€50", "e.pdf", 3, "The toll is €50."),
    ],
)
def test_each_format_gives_its_answer_with_its_place(folder, word, text, document, page, sentence):
    index = Documents.load(folder)
    [best] = ask_documents(read, f"How high is the {word}?", index, 1, None, False)
    assert (best.text, best.document, best.page, best.sentence) == (text, document, page, sentence)
    assert index.texts[document][best.start : best.end] == text
    assert index.texts[document].startswith(best.context, best.context_start)


def test_offsets_hold_for_a_text_file_itself(folder):
    assert Documents.load(folder / "a.txt").texts == {
        "a.txt": (folder / "a.txt").read_bytes().decode("utf-8-sig")
    }


def test_files_that_cannot_be_read_are_named_and_passed_over(folder, caplog, monkeypatch):
    write_pdf(folder / "scan.pdf", "")
    locked = pypdf.PdfWriter(clone_from=folder / "e.pdf")
    locked.encrypt("secret")
    locked.write(folder / "locked.pdf")
    files = {
        "torn.pdf": b"%PDF-1.4 torn",
        "torn.docx": (folder / "d.docx").read_bytes()[:999],
        "locked.docx": b"\xd0\xcf\x11\xe0" + bytes(99),
        "latin.txt": "café".encode("cp1252"),
        "empty.html": b"",
        "huge.txt": b"a " * 3000,
        "photo.gif": b"",
        "~$d.docx": b"",
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    monkeypatch.setattr(reading, "MAX_CHARS", 5000)
    index = Documents.load(folder)
    reasons = {"scan.pdf": "OCR", "locked.pdf": "locked", "locked.docx": "locked"}
    reasons |= {"torn.pdf": "damaged", "torn.docx": "damaged", "latin.txt": "cp1252"}
    reasons |= {"empty.html": "no text", "huge.txt": "limit", "photo.gif": "is not .txt"}
    assert len(index.texts) == 5 and index.passed_over.keys() == reasons.keys()
    assert all(why in index.passed_over[name] for name, why in reasons.items())
    assert all(name in caplog.text for name in reasons)
    assert "e.pdf: pages with no text, which may be scans: 2" in caplog.text
    assert Documents.load(folder / "latin.txt", encoding="cp1252").texts["latin.txt"] == "café"
    with pytest.raises(UserError, match="no document that can be read"):
        Documents.load(folder / "scan.pdf")


def test_the_margin_outranks_a_better_match_with_no_answer():
    index = Documents({"a": "The rent, the rent, the rent.", "b": "The rent of it is €5."})
    assert [a.text for a in ask_documents(read, "rent?", index, 3, None, False)] == ["€5", "The"]


def test_overlapping_stretches_give_an_answer_once():
    index = Documents({"a": FILLER[:1050] + "The rent is €5. " + FILLER})
    assert sum("€5" in chunk.text for chunk, _ in index.search("rent?", 9)) == 2
    assert [a.text for a in ask_documents(read, "rent?", index, 9, 2, False)] == ["€5"]


def test_each_gives_one_answer_for_each_document_in_order(folder):
    found = ask_documents(read, "How high is the rent?", Documents.load(folder), 1, 1, True)
    assert [answer.text for answer in found] == ["€10", "€30", "€40", "€50", "€20"]


def test_a_question_with_no_known_word_gets_no_answer(caplog):
    index = Documents({str(n): "The rent is €5." for n in range(9)})
    assert ask_documents(read, "What is a quince?", index, 3, None, False) == []
    assert "No word of" in caplog.text


def test_a_script_without_spaces_is_searched_by_character():
    index = Documents({"a": "磨坊在河边。", "b": "租金是€5。", "c": "塔很高。"})
    assert ask_documents(read, "租金多少？", index, 1, 1, False)[0].document == "b"


def test_a_reader_takes_a_folder_or_an_index(folder, tiny_model):
    reader, index = Reader.load(tiny_model, device="cpu"), Documents.load(folder)
    found = reader.ask("What is the toll?", folder)
    assert found == reader.ask("What is the toll?", index) and len(found) > 1
    assert all(index.texts[a.document][a.start : a.end] == a.text for a in found)
    assert [a.score for a in found] == sorted((a.score for a in found), reverse=True)
    with pytest.raises(UserError, match="one question as text"):
        reader.ask(folder, "What is the toll?")


@given(
    st.lists(st.sampled_from(["One. ", "word ", "x" * 700, "\n\n", " " * 500, "so " * 150, "。"]))
)
def test_stretches_are_short_and_leave_nothing_out(parts):
    text = "".join(parts)
    places = list(chunk_spans(text))
    assert all(0 < end - start <= CHUNK_CHARS for start, end in places)
    for (_, end), (start, _) in pairwise([(0, 0), *places, (len(text), 0)]):
        assert not text[end:start].strip()


def test_a_sentence_does_not_end_at_a_title_or_a_decimal_point():
    text = "It rained. Dr. J. Mill paid 1.50\nfor it, e.g. in coins. Then she left."
    assert sentence_around(text, 28, 32) == "Dr. J. Mill paid 1.50 for it, e.g. in coins."
