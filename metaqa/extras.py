"""The optional parts of the package, and what to say when one is not installed."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from metaqa.errors import UserError

# The top-level modules that each extra of setup.cfg brings.
_MODULES = {
    "train": "higher matplotlib nlpaug nltk onnxscript pooch requests sklearn tensorboard torch "
    "transformers",
    "documents": "pypdfium2 selectolax spellchecker webencodings",
    "ocr": "rapidocr",
    "review": "flask PIL waitress",
    "dask": "dask distributed",
    "parquet": "pyarrow",
}


def how_to_install(extra: str) -> str:
    pip = f"{shlex.quote(sys.executable)} -m pip install '.[{extra}]'"
    return f"the `{extra}` extra (in metaqa's source folder, run `{pip}`)"


@contextmanager
def naming_extras(use: str = "this") -> Iterator[None]:
    """A module that an extra would have brought is the user's to install, and no fault of ours."""
    try:
        yield
    except ImportError as error:
        module = (error.name or "").partition(".")[0]
        for extra in (extra for extra, modules in _MODULES.items() if module in modules.split()):
            raise UserError(f"{use} needs {how_to_install(extra)}: {error}") from error
        raise
