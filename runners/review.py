"""`metaqa review`: a local page on which to check and correct a table."""

import logging
import secrets
import sys
import threading
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field
from pydantic.dataclasses import dataclass

from metaqa.errors import UserError, printable
from metaqa.extras import naming_extras
from metaqa.files import refuse_inputs_as_outputs, sole_writer
from metaqa.settings import STRICT
from runners.answering import parse
from runners.cli import guarded
from runners.extract import ExtractorFlags

_OF_THE_PAGE = ("documents", "fields", "labels", "port", "browser")


@dataclass(frozen=True, config=STRICT, kw_only=True)
class _Flags(ExtractorFlags):
    """Check and correct a table on a local page, while its columns learn from each row."""

    documents: Path
    """A folder with its subfolders, or a file."""
    fields: Path
    """A TOML file of fields. If there is none yet, add the fields on the page."""
    labels: Path
    """The .xlsx or .csv sheet that keeps your corrections. It is made if there is none."""
    port: Annotated[int, Field(ge=0, lt=2**16)] = 0
    """0: any that is free."""
    browser: bool = True
    """Open the page."""


def main(argv: Sequence[str]) -> None:
    flags = parse(_Flags, "review", argv)
    with naming_extras("the review page"):
        from waitress.server import create_server

        from metaqa.review.server import HOST, application
        from metaqa.review.session import Review
        from metaqa.review.sheet import SUFFIXES

    if flags.labels.suffix.lower() not in SUFFIXES:
        raise UserError(f"{flags.labels}: name a sheet that ends in {' or '.join(SUFFIXES)}")
    if not flags.fields.exists() and flags.fields.suffix.lower() != ".toml":
        raise UserError(f"{flags.fields}: no such file; to start one, give it the suffix .toml")
    refuse_inputs_as_outputs([flags.labels], [flags.documents, flags.fields], "labels")
    options = {key: value for key, value in vars(flags).items() if key not in _OF_THE_PAGE}
    logging.getLogger("metaqa").setLevel(logging.WARNING)  # the page shows the progress
    logging.getLogger("waitress").setLevel(logging.ERROR)
    with sole_writer(flags.labels):
        review = Review(flags.documents, flags.fields, flags.labels.resolve(), options)
        token = secrets.token_urlsafe(24)
        server = create_server(application(review, token), host=HOST, port=flags.port, threads=6)
        address = f"http://{HOST}:{server.effective_port}/{token}/"  # type: ignore[union-attr]
        print(printable(f"Your corrections are kept in {flags.labels}. Ctrl-C stops. The page is"))
        print(address, flush=True)
        review.learner.start()
        try:
            if flags.browser:
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            server.run()
        finally:
            review.learner.close()


if __name__ == "__main__":
    sys.exit(guarded(main))
