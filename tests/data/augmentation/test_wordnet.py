import os
import subprocess
import zipfile
from pathlib import Path

import nltk
import pytest

from metaqa.data.augmentation import wordnet
from metaqa.data.augmentation.copies import augment
from metaqa.errors import UserError
from metaqa.examples import Example
from metaqa.settings import AugmentSettings

SCRIPT = Path(__file__).parents[3] / "scripts" / "wordnet.sh"


class Downloader:
    """Stands in for `nltk.download`, and lays packages out as it does."""

    def __init__(self, folder):
        self.folder = folder
        self.offered = {"wordnet", wordnet.TAGGER}
        self.calls = []

    def __call__(self, package, quiet, raise_on_error):
        self.calls.append(package)
        if package not in self.offered:
            raise ValueError("no route to the server")
        if package == "wordnet":
            (self.folder / "corpora").mkdir()
            with zipfile.ZipFile(self.folder / "corpora" / "wordnet.zip", "w") as archive:
                archive.writestr("wordnet/lexnames", "")
        else:
            (self.folder / "taggers" / package).mkdir(parents=True)


@pytest.fixture
def downloader(tmp_path, monkeypatch):
    """A machine with no NLTK data."""
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path)])
    monkeypatch.setattr(nltk, "download", Downloader(tmp_path))
    return nltk.download


@pytest.mark.parametrize("method", ["synonym", "eda"])
def test_missing_wordnet_names_the_command_and_downloads_nothing(downloader, method):
    with pytest.raises(UserError, match="metaqa data download --only wordnet"):
        augment([Example("1", "a big car", "?")], AugmentSettings(augment=method), 0)
    assert downloader.calls == []


def test_repeat_needs_no_wordnet(downloader):
    assert len(augment([Example("1", "a car", "?")], AugmentSettings(augment="repeat"), 0)) == 20


def test_install_fetches_each_package_once(downloader):
    assert not wordnet.has_tagger()
    wordnet.install()
    wordnet.install()
    assert downloader.calls == ["wordnet", "averaged_perceptron_tagger_eng"]
    assert wordnet.has_wordnet()
    assert wordnet.has_tagger()


def test_a_failed_download_is_a_user_error(downloader):
    downloader.offered.clear()
    with pytest.raises(UserError, match=r"wordnet \(no route to the server\)"):
        wordnet.install()


def test_the_tagger_is_optional(downloader, caplog):
    downloader.offered.remove(wordnet.TAGGER)
    wordnet.install()
    assert wordnet.has_wordnet()
    assert "not filtered by part of speech" in caplog.text


def run_script(folder, downloader):
    """Run the script with an apt that fails and a shell command as NLTK's downloader."""
    tools = folder / "bin"
    tools.mkdir(exist_ok=True)
    for name, body in {"apt-get": "exit 100", "python": downloader}.items():
        (tools / name).write_text(f"#!/bin/sh\n{body}\n")
        (tools / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run(
        [SCRIPT, "nltk data"], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_the_script_falls_back_on_nltk_and_then_has_nothing_to_do(tmp_path):
    for _ in range(2):
        result = run_script(tmp_path, 'echo "$@" >>calls; touch "nltk data/corpora/wordnet.zip"')
        assert result.returncode == 0
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert call.endswith(f"wordnet {wordnet.TAGGER}")


def test_the_script_fails_cleanly_when_nothing_arrives(tmp_path):
    result = run_script(tmp_path, "echo no route")
    assert result.returncode == 1
    assert "no route" in result.stderr
    assert [path.name for path in (tmp_path / "nltk data").rglob("*")] == ["corpora"]
