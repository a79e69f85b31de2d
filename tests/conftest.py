"""Fixtures and settings for every test."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from runners import cli

# Before torch and transformers are imported, and for the commands that tests start.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # tiny models are quickest on one thread
os.environ["METAQA_MATMUL"] = "torch"  # so that no result depends on a timing
os.environ["TOKENIZERS_PARALLELISM"] = "false"

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a tiny random DistilBERT. Tests must not change it."""
    from tests import tiny

    return tiny.save_model(tmp_path_factory.mktemp("tiny") / "model")


@pytest.fixture(scope="session")
def site(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A folder outside the checkout, in which our wheel is unpacked."""
    from tests import wheel

    return wheel.unpack(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def real_reader():
    """The default reader, for what a random model's noise cannot show. It comes from the hub."""
    from metaqa import Reader
    from metaqa.settings import DEFAULT_READER

    fetch = f"import metaqa; metaqa.Reader.load({DEFAULT_READER!r})"
    online = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    try:
        return Reader.load(DEFAULT_READER, device="cpu")
    except ValueError:
        if subprocess.run([sys.executable, "-c", fetch], env=online, check=False).returncode:
            pytest.skip("the model hub is out of reach")
    return Reader.load(DEFAULT_READER, device="cpu")


@pytest.fixture(scope="session")
def real_data() -> Path:
    """A folder with robustqa/, wild/ and reference/, which the project may not redistribute."""
    if not (folder := os.environ.get("METAQA_TEST_DATA")):
        pytest.skip("METAQA_TEST_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def no_outside_folders(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Tests neither read the developer's data nor fill their cache."""
    os.environ.pop("METAQA_DATA", None)
    os.environ["METAQA_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def tiny_hub(tiny_model: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """The tiny model, in the place of each hub model that the manual names."""
    names = ["distilbert/distilbert-base-uncased", "deepset/roberta-base-squad2"]
    names += ["distilbert/distilbert-base-uncased-distilled-squad", "deepset/tinyroberta-squad2"]
    monkeypatch.chdir(tmp_path)
    for name in names:  # a folder of the same name comes first
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(tiny_model)


@pytest.fixture
def metaqa(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, checks its exit status and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*argv, status=0):
        capsys.readouterr()
        found = cli.main([str(argument) for argument in argv])
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run


@pytest.fixture
def smoke(metaqa, tiny_model, tmp_path, monkeypatch):
    """A short run of the tiny model into `out`, with no plots. Gives its results or its error."""
    monkeypatch.setattr("metaqa.runs.plots.plot_run", lambda *_: None)

    def run(command, *flags, out="run", status=0):
        common = ["--preset", "smoke", "--model", tiny_model, "--device", "cpu", "--out", out]
        printed = metaqa(command, *common, "--precision", "fp32", *flags, status=status)
        if status:
            return printed.err.splitlines()[-1]
        results = json.loads((tmp_path / out / "results.json").read_text("utf-8"))
        return results | {"stdout": printed.out, "stderr": printed.err}

    return run
