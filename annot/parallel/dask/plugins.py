"""Scheduler and worker plugins: admission of workers, and detection of unreachable peers."""

import logging
import time
from contextlib import suppress
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import SchedulerPlugin, WorkerPlugin, connect

from annot.errors import ClusterError, format_count
from annot.parallel.build_id import get_build_id
from annot.parallel.dask.connection import BUILD_METADATA_KEY, get_connect_timeout
from annot.parallel.dask.internals import add_request_handler, disable_message_batching

logger = logging.getLogger(__name__)

FIREWALL_ADVICE = "give each worker a --host and a --port that the firewall allows"


class AdmissionPlugin(SchedulerPlugin):  # type: ignore[misc]
    """Admits only the workers that run the scheduler's build and that it can connect to.

    A worker requests admission before it registers; see `AdmissionRequestPlugin`. One that
    registers without it, such as a plain `dask worker`, is removed before it receives a task.
    """

    def __init__(self, security: Any) -> None:
        self._connection_args = security.get_connection_args("scheduler")
        self._admitted_addresses: set[str] = set()

    async def start(self, scheduler: Any) -> None:
        """Publish the build id, and begin to answer admission requests."""
        scheduler.set_metadata(keys=[BUILD_METADATA_KEY], value=get_build_id())
        add_request_handler(scheduler, "annot_request_admission", self._handle_request)

    async def add_worker(self, scheduler: Any, worker: str) -> None:
        """Remove the worker at the address `worker` unless it was admitted."""
        if worker in self._admitted_addresses:
            self._admitted_addresses.remove(worker)
            disable_message_batching(scheduler, worker)
            thread_count = scheduler.workers[worker].nthreads
            logger.info("%s joined, with %s", worker, format_count(thread_count, "thread"))
        else:
            logger.warning("refused: %s is not an `annot cluster worker`", worker)
            await scheduler.remove_worker(worker, stimulus_id="annot-refusal", expected=True)

    def remove_worker(self, scheduler: Any, worker: str, **_: Any) -> None:
        """Log the departure of the worker at the address `worker`."""
        logger.info("%s left", worker)

    async def _handle_request(self, address: str, build_id: str) -> str | None:
        """Admit the worker at `address`, or return the reason for refusing it."""
        if reason := await self._find_refusal_reason(address, build_id):
            logger.warning("refused: %s", reason)
        else:
            self._admitted_addresses.add(address)
        return reason

    async def _find_refusal_reason(self, address: str, build_id: str) -> str | None:
        if build_id != get_build_id():
            return f"the worker at {address} runs {build_id}, and the scheduler {get_build_id()}"
        try:
            (await connect(address, get_connect_timeout(), **self._connection_args)).abort()
        except OSError:
            # Dask would retry the transfer of this worker's results indefinitely.
            return f"the scheduler cannot reach the worker at {address}; {FIREWALL_ADVICE}"
        return None


class AdmissionRequestPlugin(WorkerPlugin):  # type: ignore[misc]
    """Requests admission when the worker is listening, but has not yet registered."""

    async def setup(self, worker: Any) -> None:
        """Raise `ClusterError`, which aborts the worker's start, if the scheduler refuses it."""
        stop_http_server(worker)
        disable_message_batching(worker)
        request = worker.scheduler.annot_request_admission
        try:
            reason = await request(address=worker.address, build_id=get_build_id())
        except OSError as error:
            raise ClusterError("the scheduler stopped answering") from error
        if reason:
            raise ClusterError(f"refused: {reason}")


class PeerMonitorPlugin(WorkerPlugin):  # type: ignore[misc]
    """Closes a worker whose transfers from a live peer keep failing, as behind a firewall.

    Dask would retry them indefinitely.

    Attributes:
        unreachable_address: The address of that peer, once the worker has been closed for it.
    """

    def __init__(self) -> None:
        self.unreachable_address: str | None = None
        # The scheduler removes a dead peer well within this time.
        self._timeout = 3 * parse_timedelta(dask.config.get("distributed.scheduler.worker-ttl"))
        # Failures count as consecutive within this time, which allows for a slow failed attempt.
        self._max_failure_gap = self._timeout + parse_timedelta(
            dask.config.get("distributed.comm.timeouts.connect")
        )
        self._missing_keys: set[Any] = set()
        # By peer address, the times of the first and the latest of its consecutive failures.
        self._failure_times: dict[str, tuple[float, float]] = {}

    def setup(self, worker: Any) -> None:
        """Attach the plugin to `worker`."""
        self._worker = worker

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        """Track the transfers of `key`. It becomes "missing" when all its holders have failed."""
        if finish == "missing":
            self._missing_keys.add(key)
            self._worker.loop.add_callback(self._record_failure, key)
        elif finish in ("memory", "forgotten") and key in self._missing_keys:
            self._missing_keys.remove(key)
            if finish == "memory":
                self._failure_times.clear()

    async def _record_failure(self, key: Any) -> None:
        with suppress(OSError):
            holders = await self._worker.scheduler.who_has(keys=[key])
            now = time.monotonic()
            for address in holders[key]:
                first_time, latest_time = self._failure_times.get(address, (now, now))
                if now - latest_time >= self._max_failure_gap:
                    first_time = now
                self._failure_times[address] = first_time, now
                if now - first_time > self._timeout:
                    self.unreachable_address = address
                    await self._worker.close(reason="annot-unreachable-peer")


def stop_http_server(node: Any) -> None:
    """Close the HTTP port that Dask opens for a scheduler or worker even without a dashboard."""
    while node.services:
        node.services.popitem()[1].stop()
