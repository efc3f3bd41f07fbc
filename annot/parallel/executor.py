"""The `Executor` protocol, and its implementation on local threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol, TypeVar

from annot.errors import require_integer

Shared = TypeVar("Shared")
Partition = TypeVar("Partition")
Result = TypeVar("Result")

# Called with the number of completed steps and the total number of steps.
ProgressCallback = Callable[[int, int], None]

MAX_JOBS = 1024


def ignore_progress(completed_count: int, total_count: int) -> None:
    """Discard a progress report; the `ProgressCallback` for work nested in a larger job."""


class Executor(Protocol):
    """Applies a pure function to partitions, in parallel."""

    @property
    def jobs(self) -> int:
        """The number of partitions that run at once. It may change; no result may depend on it."""
        ...

    @property
    def is_local(self) -> bool:
        """Whether partitions run in this process. No result may depend on it."""
        ...

    def map(
        self,
        function: Callable[[Shared, Partition], Result],
        shared: Shared,
        partitions: Iterable[Partition],
    ) -> Iterator[Result]:
        """Yield `function(shared, partition)` for each partition, in order.

        Args:
            function: A module-level function that modifies neither argument, and derives any
                random numbers from a seed in them. It may run on another host, more than once,
                or not at all if a checkpoint holds its result.
            shared: The first argument of every call. Its large arrays are sent to each host once,
                however many maps use them.
            partitions: The second argument of each call. The large arrays of a collection are
                also sent once. An iterator is read only a few partitions ahead of the results.

        Raises:
            Exception: Whatever `function` raises, after the results of all earlier partitions.
        """
        ...


class ThreadExecutor:
    """Runs partitions on threads of this process.

    Args:
        jobs: The number of threads. The default is one for each core this process may use.

    Raises:
        UsageError: If `jobs` is not an integer from 1 to `MAX_JOBS`.
    """

    is_local = True

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = _count_usable_cores() if jobs is None else jobs
        require_integer("jobs", self.jobs, 1, MAX_JOBS)

    def map(
        self,
        function: Callable[[Shared, Partition], Result],
        shared: Shared,
        partitions: Iterable[Partition],
    ) -> Iterator[Result]:
        """Yield the result of each partition, in order; see `Executor.map`."""
        if self.jobs == 1:
            yield from (function(shared, partition) for partition in partitions)
            return
        pool = ThreadPoolExecutor(self.jobs)
        pending: deque[Future[Result]] = deque()
        try:
            for partition in partitions:
                pending.append(pool.submit(function, shared, partition))
                # Partitions may be streamed from disk, so the read-ahead is bounded.
                if len(pending) > self.jobs + 1:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, so that it does not compete with parallel partitions."""
    with _get_blas_controller().limit(limits=1):
        yield


@cache
def _get_blas_controller() -> Any:
    import numpy  # noqa: F401  threadpoolctl finds only the libraries that are already loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _count_usable_cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, MAX_JOBS)
