"""Running out of memory, as a message that names the cure."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from metaqa.errors import UserError


@contextmanager
def out_of_memory_names(flag: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise UserError(f"out of memory; pass a smaller {flag}, such as 4") from error
        raise
