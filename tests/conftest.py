"""Fixtures and settings for every test."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

# Before torch and transformers are imported, and for the commands that tests start.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def one_thread() -> None:
    """Tiny models are quickest on one thread."""
    import torch

    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The folder of a tiny random DistilBERT. Tests must not change it."""
    from tests import tiny

    return tiny.save_model(tmp_path_factory.mktemp("tiny") / "model")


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
