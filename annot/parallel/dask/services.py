"""The scheduler and worker processes."""

import asyncio
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler

from annot.errors import ClusterError, UsageError, format_count
from annot.parallel.dask.certificates import load_security
from annot.parallel.dask.connection import (
    check_scheduler_build,
    fetch_scheduler_build,
    get_wait_timeout,
    parse_host,
)
from annot.parallel.dask.internals import Worker
from annot.parallel.dask.plugins import (
    FIREWALL_ADVICE,
    AdmissionPlugin,
    AdmissionRequestPlugin,
    PeerMonitorPlugin,
    stop_http_server,
)
from annot.parallel.executor import ThreadExecutor, limit_blas_threads

logger = logging.getLogger(__name__)

# Dask's configuration files and environment variables override these.
_DASK_DEFAULTS = {
    "distributed": {
        "scheduler": {
            # It would delete the replicas of a matrix between two maps.
            "active-memory-manager": {"start": False},
            "worker-ttl": "30s",
            "allowed-failures": 5,
            "work-stealing-interval": "100ms",
        },
        # The profiler and frequent ticks only feed the dashboard, and use a few percent of a core.
        "worker": {"profile": {"enabled": False}},
        # Each connection would retain its last 1,000 messages, including their data.
        "admin": {"tick": {"interval": "500ms"}, "low-level-log-length": 10},
    }
}
# Dask has no setting that disables its HTTP server. It gets no routes and a loopback port, which
# `stop_http_server` closes during start-up.
_NO_HTTP_ROUTES: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
_NODE_OPTIONS = {"protocol": "tls", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
_SHUTDOWN_TIMEOUT_SECONDS = 20
_THREAD_COUNT_VARIABLES = (
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def run_scheduler(
    host: str, port: int, tls_directory: Path, on_listening: Callable[[str], None]
) -> None:
    """Run a scheduler until SIGTERM or SIGINT.

    Args:
        host: The name or address to listen on.
        port: The port to listen on; 0 selects a free one.
        tls_directory: The directory of the certificates.
        on_listening: Called with the scheduler's address once it accepts connections.

    Raises:
        UsageError: If `host` is a wildcard or cannot be resolved.
        ClusterError: If the scheduler cannot listen on `host` and `port`.
    """
    security, listen_host = load_security("scheduler", tls_directory), _resolve_listen_host(host)

    async def serve() -> None:
        plugins = [AdmissionPlugin(security)]
        scheduler = Scheduler(
            host=listen_host, port=port, security=security, plugins=plugins, **_NODE_OPTIONS
        )
        stop_http_server(scheduler)
        async with await _start_node(scheduler, host, port):
            on_listening(scheduler.address)
            await scheduler.finished()

    _run_until_signal(serve)


def run_worker(
    address: str, host: str | None, port: int, jobs: int | None, tls_directory: Path
) -> None:
    """Run a worker until SIGTERM, SIGINT or the scheduler's shutdown. It rejoins if disconnected.

    Args:
        address: The scheduler, as tls://HOST:PORT.
        host: The name or address to listen on. The default is on the route to the scheduler.
        port: The port to listen on; 0 selects a free one.
        jobs: The number of threads. The default is one for each core.
        tls_directory: The directory of the certificates.

    Raises:
        UsageError: If `address`, `host` or `jobs` is invalid.
        ClusterError: If the scheduler does not answer or refuses the worker, or if another worker
            is unreachable.
    """
    scheduler_host = parse_host(address)
    thread_count, timeout = ThreadExecutor(jobs).jobs, get_wait_timeout()
    security = load_security("worker", tls_directory)
    host = host and _resolve_listen_host(host)
    # Each library reads its variable when it is loaded. A partition uses one thread.
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))
    os.environ["POLARS_MAX_THREADS"] = str(thread_count)

    async def join_cluster(peer_monitor: PeerMonitorPlugin) -> Worker:
        connection_args = security.get_connection_args("worker")
        build_id = await fetch_scheduler_build(address, connection_args, tls_directory, timeout)
        check_scheduler_build({"build": build_id}, address)
        listen_host = host or _resolve_listen_host(_find_source_address(scheduler_host))
        worker = Worker(
            address,
            host=listen_host,
            port=port,
            security=security,
            nthreads=thread_count,
            # All data on a worker is in use, so spilling or pausing would only stall the run.
            memory_limit=0,
            death_timeout=timeout,
            plugins=(AdmissionRequestPlugin(), peer_monitor),
            **_NODE_OPTIONS,
        )
        return await _start_node(worker, listen_host, port)

    async def serve() -> None:
        while True:
            async with await join_cluster(peer_monitor := PeerMonitorPlugin()) as worker:
                logger.info("working for %s with %s", address, format_count(thread_count, "thread"))
                await worker.finished()
            if worker.is_closed_by_scheduler_shutdown:
                logger.info("the scheduler has stopped")
                return
            if peer := peer_monitor.unreachable_address:
                raise ClusterError(f"cannot reach the worker at {peer}; {FIREWALL_ADVICE}")
            logger.warning("lost the scheduler; trying to reconnect for %g s", timeout)

    with limit_blas_threads():
        _run_until_signal(serve)


def _resolve_listen_host(host: str) -> str:
    """Return the IP address of `host`, in brackets if it is IPv6.

    A wildcard is refused, because Dask would look up the route to an internet address and
    advertise that interface.
    """
    try:
        candidates = socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise UsageError(f"--host {host!r} is not a name or address of this machine") from error
    address = ipaddress.ip_address(min(candidates)[4][0])
    if address.is_unspecified:
        raise UsageError(f"--host must be the address at which others reach this host, not {host}")
    return f"[{address}]" if address.version == 6 else str(address)


def _find_source_address(remote_host: str) -> str:
    """Return the local IP address on the route to `remote_host`. No packet is sent."""
    family, *_, destination = min(socket.getaddrinfo(remote_host, 1, type=socket.SOCK_DGRAM))
    with socket.socket(family, socket.SOCK_DGRAM) as udp_socket:
        udp_socket.connect(destination)
        return udp_socket.getsockname()[0]


async def _start_node(node: Any, host: str, port: int) -> Any:
    """Start and return a scheduler or worker; raise `ClusterError` with the cause of a failure."""
    try:
        return await node
    except RuntimeError as error:
        if isinstance(cause := error.__cause__, OSError):
            message = f"cannot listen on port {port} of {host}: {cause.strerror}"
            raise ClusterError(message) from error
        raise ClusterError(str(cause or error)) from error
    except TimeoutError as error:
        raise ClusterError("the scheduler stopped answering") from error


def _run_until_signal(serve: Callable[[], Coroutine]) -> None:
    """Run `serve()` on a new event loop, and cancel it on SIGTERM or SIGINT."""
    dask.config.update_defaults(_DASK_DEFAULTS)
    dask.config.set(_NO_HTTP_ROUTES)
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    previous_sigint_handler, received_signals = signal.getsignal(signal.SIGINT), set[int]()

    async def run_server_task() -> None:
        server_task = asyncio.create_task(serve())

        def handle_signal(signal_number: int) -> None:
            if not received_signals:
                server_task.cancel()
                # Dask's shutdown can wait for a dead peer, and there is no state to save.
                signal.alarm(_SHUTDOWN_TIMEOUT_SECONDS)
            received_signals.add(signal_number)

        # A KeyboardInterrupt would cancel all of Dask's tasks, which its shutdown needs.
        loop = asyncio.get_running_loop()
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(signal_number, handle_signal, signal_number)
        await asyncio.wait([server_task])
        if not server_task.cancelled():
            server_task.result()

    asyncio.run(run_server_task())
    if signal.SIGINT in received_signals and callable(previous_sigint_handler):
        previous_sigint_handler(signal.SIGINT, None)
