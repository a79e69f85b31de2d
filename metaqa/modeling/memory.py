"""Running out of memory, as a message that names the cure."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from metaqa.errors import UserError

# Torch's words on Linux and macOS, on Windows, on a GPU, and those of C and C++.
_WORDINGS = (
    "can't allocate memory",
    "not enough memory",
    "out of memory",
    "cannot allocate memory",
    "bad_alloc",
    "bad allocation",
)


@contextmanager
def out_of_memory_names(flag: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if _is_out_of_memory(error):
            raise UserError(f"out of memory; pass a smaller {flag}, such as 4") from error
        raise


def _is_out_of_memory(error: Exception) -> bool:
    said = str(error).lower()
    kinds = torch.OutOfMemoryError | MemoryError
    return isinstance(error, kinds) or any(wording in said for wording in _WORDINGS)
