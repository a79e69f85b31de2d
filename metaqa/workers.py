"""Work in other processes: this machine's, or a Dask cluster's. Both are plain `Executor`s."""

import logging
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from metaqa.errors import UserError, option

_log = logging.getLogger(__name__)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_AHEAD = 3  # batches for each worker
_TRIES_ALONE, _MOST_DEATHS_IN_A_ROW = 2, 8
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")


class Workers(NamedTuple):
    executor: Callable[[], Executor]  # one that takes work, even after a worker has died
    size: Callable[[], int]
    died: tuple[type[BaseException], ...] = ()  # what a future raises if its worker did

    def in_order(
        self,
        function: Callable[[Sequence[_Item]], list[_Result]],
        batches: Iterable[Sequence[_Item]],
        failed: Callable[[_Item], _Result],
    ) -> Generator[list[_Result]]:
        """Each batch's results. Only a few batches are under way at once, however many there are.

        If a batch's worker dies, its items are tried alone. One that kills its worker again and
        again gets the result `failed`.
        """
        waiting, pending, deaths = iter(batches), deque[tuple[Any, Future[Any]]](), 0

        def submit(batch: Sequence[_Item]) -> Future[list[_Result]]:
            try:
                return self.executor().submit(function, batch)
            except BrokenExecutor:  # a worker died just now
                return self.executor().submit(function, batch)

        def alone(item: _Item) -> _Result:
            nonlocal deaths
            for _ in range(_TRIES_ALONE):
                if not isinstance((future := submit([item])).exception(), self.died):
                    deaths = 0
                    return future.result()[0]
                if (deaths := deaths + 1) >= _MOST_DEATHS_IN_A_ROW:
                    raise UserError("the workers keep dying; give them more memory, or run fewer")
            return failed(item)

        try:
            while True:
                room = max(_AHEAD * self.size() - len(pending), not pending)
                pending += [(batch, submit(batch)) for batch in islice(waiting, room)]
                if not pending:
                    return
                batch, future = pending.popleft()
                if isinstance(future.exception(), self.died):
                    _log.warning("A worker has died, so its documents are tried again.")
                    wait([other for _, other in pending])  # so that none is blamed for another
                    yield [*map(alone, batch)]
                else:
                    yield future.result()
        finally:
            for _, future in pending:
                future.cancel()


@contextmanager
def local_workers(jobs: int) -> Iterator[Workers]:
    """So many processes, which share this machine's cores."""
    import loky

    limits = dict.fromkeys(_THREAD_LIMITS, str(max(cores() // jobs, 1)))

    def executor() -> Any:
        return loky.get_reusable_executor(jobs, timeout=None, env=limits)

    try:
        yield Workers(executor, lambda: jobs, (BrokenExecutor,))
    finally:
        executor().shutdown(kill_workers=True)


@contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    """Those of the scheduler at this address. They may come and go."""
    from distributed import Client, KilledWorker

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        cure = "start `dask scheduler`, and pass the address that it prints"
        raise UserError(f"{option('scheduler', address)}: {error}; {cure}") from error
    with client, client.get_executor(pure=False) as executor:
        if not client.nthreads():
            _log.warning("%s has no worker yet, so this waits for one.", address)
        yield Workers(lambda: executor, lambda: sum(client.nthreads().values()), (KilledWorker,))


def cores() -> int:
    """The number of cores to use: OMP_NUM_THREADS, as in torch, or else all that are allowed."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
