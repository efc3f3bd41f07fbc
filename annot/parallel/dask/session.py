"""A command's connection to a scheduler, with a timeout on every wait."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, KilledWorker

from annot.errors import ClusterError, ClusterUnavailableError
from annot.parallel.dask.certificates import load_security
from annot.parallel.dask.connection import (
    fetch_scheduler_build,
    get_connect_timeout,
    get_wait_timeout,
    parse_host,
)
from annot.parallel.dask.internals import disable_message_batching

logger = logging.getLogger(__name__)

_POLL_INTERVAL_SECONDS = 0.5
# A scheduler that is receiving a large matrix answers late.
_MIN_RESPONSE_TIMEOUT_SECONDS = 10.0
# Tasks contain large data by design, and no log may retain it.
_DASK_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1PB",
    "distributed.admin.low-level-log-length": 10,
}


class ClusterSession:
    """An open connection to a scheduler; see `open_session`.

    Every method raises `ClusterError` if the scheduler is lost.

    Attributes:
        client: The Dask client.
        address: The scheduler's address.
        thread_count: The total number of worker threads, when last polled.
    """

    def __init__(self, client: Any, address: str, scheduler_build_id: str) -> None:
        self.client, self.address, self.thread_count = client, address, 0
        self._scheduler_build_id = scheduler_build_id
        self._timeout = get_wait_timeout()
        self._last_poll_time = 0.0

    def fetch_identity(self, n_workers: int = 0) -> dict[str, Any]:
        """Return the result of `Scheduler.identity`, with the build id under "build".

        Args:
            n_workers: The number of workers to describe; -1 is all of them.
        """
        return self._run_sync(self._fetch_identity, n_workers) | {"build": self._scheduler_build_id}

    def wait_for_worker(self) -> None:
        """Return once the cluster has a worker; raise `ClusterUnavailableError` on a timeout."""
        self._run_sync(self._wait_for_worker)

    def gather(self, futures: Sequence[Any]) -> list[Any]:
        """Return the results of `futures`, waiting as long as the cluster has workers."""
        return self._run_sync(self._gather, futures)

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert Dask's exceptions for a lost scheduler or worker into `ClusterError`."""
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                f"{error.allowed_failures + 1} consecutive workers died on one partition, probably "
                "for lack of memory; give them more memory, or fewer --jobs"
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise _create_lost_scheduler_error(self.address) from error
            raise

    def _run_sync(self, coroutine_function: Callable, *arguments: Any) -> Any:
        with self.translate_errors():
            return self.client.sync(coroutine_function, *arguments)

    async def _fetch_identity(self, n_workers: int = 0) -> dict[str, Any]:
        timeout = max(self._timeout, _MIN_RESPONSE_TIMEOUT_SECONDS)
        request = self.client.scheduler.identity(n_workers=n_workers)
        try:
            return await asyncio.wait_for(request, timeout)
        except OSError as error:
            raise _create_lost_scheduler_error(self.address) from error

    async def _wait_for_worker(self) -> None:
        deadline = None
        while not (thread_count := (await self._fetch_identity())["total_threads"]):
            if deadline is None:
                deadline = time.monotonic() + self._timeout
                logger.info("the cluster has no workers; waiting up to %g s for one", self._timeout)
            elif time.monotonic() > deadline:
                raise ClusterUnavailableError(
                    f"the cluster has had no workers for {self._timeout:g} s; start one with "
                    f"`annot cluster worker {self.address}`, or increase ANNOT_WAIT"
                )
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
        self.thread_count = thread_count

    async def _monitor_cluster(self) -> None:
        """Poll the scheduler until it is lost or has no workers, and then raise."""
        while True:
            await asyncio.sleep(self._last_poll_time + _POLL_INTERVAL_SECONDS - time.monotonic())
            self._last_poll_time = time.monotonic()
            await self._wait_for_worker()

    async def _gather(self, futures: Sequence[Any]) -> list[Any]:
        awaitables = self.client.gather(futures, asynchronous=True), self._monitor_cluster()
        tasks: list[asyncio.Future] = [asyncio.ensure_future(item) for item in awaitables]
        try:
            completed, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return completed.pop().result()
        except OSError as error:
            raise _create_lost_scheduler_error(self.address) from error
        finally:
            for task in tasks:
                task.cancel()


class _Client(Client):  # type: ignore[misc]
    def __del__(self) -> None:
        """Do not retry a `close` that timed out: the event loop has stopped by now."""


@contextmanager
def open_session(address: str, tls_directory: Path) -> Iterator[ClusterSession]:
    """Connect to a scheduler for the duration of the block.

    Args:
        address: The scheduler, as tls://HOST:PORT.
        tls_directory: The directory of the certificates.

    Raises:
        UsageError: If `address` is malformed.
        InputError: If the certificates are missing or invalid.
        ClusterError: If no scheduler answers, or the TLS handshake fails.
    """
    parse_host(address)
    security, timeout = load_security("client", tls_directory), get_connect_timeout()

    def close_client(client: Any) -> None:
        with suppress(OSError):
            client.close(timeout=timeout)

    async def connect() -> ClusterSession:
        connection_args = security.get_connection_args("client")
        build_id = await fetch_scheduler_build(address, connection_args, tls_directory, timeout)
        # An asynchronous client runs on the current loop. Other threads call it synchronously.
        client = _Client(
            address,
            security=security,
            timeout=timeout,
            asynchronous=True,
            set_as_default=False,
            direct_to_workers=False,
        )
        try:
            await client
        except OSError as error:
            raise _create_lost_scheduler_error(address) from error
        disable_message_batching(client)
        return ClusterSession(client, address, build_id)

    with ExitStack() as stack:
        stack.enter_context(dask.config.set(_DASK_SETTINGS))
        # These loggers would print a traceback for each failure that is reported here.
        for name in ("distributed", "distributed.client", "tornado"):
            library_logger = logging.getLogger(name)
            stack.callback(library_logger.setLevel, library_logger.level)
            library_logger.setLevel(logging.CRITICAL)
        loop = stack.enter_context(_run_event_loop_thread(timeout))
        session = asyncio.run_coroutine_threadsafe(connect(), loop).result()
        stack.callback(close_client, session.client)
        yield session


@contextmanager
def _run_event_loop_thread(join_timeout: float) -> Iterator[asyncio.AbstractEventLoop]:
    """Run an event loop in a thread, and cancel its remaining tasks at the end of the block.

    Dask's own thread would outlive a failed connection, and block the next one.
    """
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    loop = runner.get_loop()
    loop.set_exception_handler(lambda *_: None)

    def run_loop() -> None:
        with runner:
            loop.run_forever()

    thread = threading.Thread(target=run_loop, name="annot-cluster-client", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join(join_timeout)


def _create_lost_scheduler_error(address: str) -> ClusterError:
    return ClusterError(f"lost the scheduler at {address}")
