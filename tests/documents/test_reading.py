import configparser
import re
from pathlib import Path

import pytest

from metaqa import Documents, UserError


def test_following_the_advice_on_encodings_garbles_no_file(tmp_path):
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]
    for encoding in encodings:
        (tmp_path / f"{encoding}.txt").write_text("The café’s fee.", encoding)
    [(name, why)] = Documents.load(tmp_path).passed_over.items()
    assert name == "cp1252.txt" and "encoding='cp1252'" in why
    texts = Documents.load(tmp_path, encoding="cp1252").texts
    assert list(texts.values()) == ["The café’s fee."] * len(encodings)


@pytest.mark.parametrize("encoding", ["utf-16-le", "iso2022_jp"])
def test_an_encoding_that_passes_for_utf8_is_read_as_named(tmp_path, encoding):
    (tmp_path / "a.txt").write_text("Rent あ", encoding)
    assert Documents.load(tmp_path, encoding=encoding).texts == {"a.txt": "Rent あ"}


def test_a_missing_library_gets_a_command_that_installs_the_extra(tmp_path, monkeypatch):
    (tmp_path / "a.pdf").touch()
    (tmp_path / "pypdfium2.py").write_text("raise ImportError")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("metaqa.documents.isolation.parse_apart._child", None)  # a new one
    with pytest.raises(UserError) as refusal:
        Documents.load(tmp_path)
    (setup := configparser.ConfigParser()).read(Path(__file__).parents[2] / "setup.cfg")
    extra = re.findall(r"^[\w-]+", setup["options.extras_require"]["documents"], re.MULTILINE)
    assert f"-m pip install --upgrade {' '.join(extra)}`" in str(refusal.value)


def test_names_cannot_steer_the_terminal(tmp_path, caplog):
    for name in ("a\x1b[2J.txt", "b\x1b[2J.png"):
        (tmp_path / name).touch()
    with pytest.raises(UserError) as refusal:
        Documents.load(tmp_path)
    messages = [*caplog.messages, str(refusal.value)]
    assert len(messages) == 3 and all(m.isprintable() and r"\x1b[2J" in m for m in messages)
