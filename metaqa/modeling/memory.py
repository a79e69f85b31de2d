"""Running out of memory, as a message that names the cure."""

from collections.abc import Iterator
from contextlib import contextmanager

from metaqa.errors import UserError

# Torch's words on Linux and macOS, on Windows, on a GPU; ONNX Runtime's; and those of C and C++.
_WORDINGS = (
    "can't allocate memory",
    "not enough memory",
    "out of memory",
    "cannot allocate memory",
    "failed to allocate memory",
    "bad_alloc",
    "bad allocation",
)


@contextmanager
def out_of_memory_names(flag: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise UserError(f"out of memory; pass a smaller {flag}, such as 4") from error
        raise


def is_out_of_memory(error: Exception) -> bool:
    said = str(error).lower()
    # By name, so as to know torch's OutOfMemoryError without importing it.
    named = any("MemoryError" in kind.__name__ for kind in type(error).__mro__)
    return named or any(wording in said for wording in _WORDINGS)
