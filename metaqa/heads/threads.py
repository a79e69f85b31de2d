"""A head's products are thin, so more threads gain nothing.

They also cost: NumPy, SciPy and torch each have a pool, whose idle threads keep spinning on the
cores that the others need.
"""

import sys
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


def one_blas_thread() -> AbstractContextManager[Any]:
    limited: AbstractContextManager[Any] = _pools("scipy.linalg" in sys.modules).limit(limits=1)
    return limited


@cache
def _pools(_has_scipy: bool) -> Any:
    """A controller knows only the libraries that were loaded when it was made."""
    return ThreadpoolController().select(user_api="blas")
