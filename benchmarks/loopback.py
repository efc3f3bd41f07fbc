"""Run a scheduler and one-thread workers on the loopback address, for the cluster benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from annot.parallel.dask.certificates import create_certificates
from annot.parallel.dask.session import open_session

LOOPBACK_HOST = "127.0.0.1"
TIMEOUT_SECONDS = 120


class LoopbackCluster(NamedTuple):
    """The scheduler's address, the directory of the certificates, and the running processes."""

    address: str
    tls_directory: Path
    scheduler: psutil.Popen
    workers: list[psutil.Popen]


@contextmanager
def _run_service(*arguments: str) -> Iterator[psutil.Popen]:
    """Run `annot cluster` with `arguments` until the context exits."""
    command = [sys.executable, "-m", "annot", "cluster", *arguments, "--host", LOOPBACK_HOST]
    process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        yield process
    finally:
        if process.poll() is None:
            process.terminate()
            process.wait(TIMEOUT_SECONDS)


@contextmanager
def start_cluster(directory: Path, worker_count: int) -> Iterator[LoopbackCluster]:
    """Start a cluster, wait for its workers to join, and stop it when the context exits.

    Args:
        directory: The parent of the certificate directory, which `$ANNOT_TLS` is set to.
        worker_count: The number of one-thread workers.
    """
    tls_directory = directory / "tls"
    if not tls_directory.exists():
        create_certificates(tls_directory)
    os.environ["ANNOT_TLS"] = str(tls_directory)
    with ExitStack() as stack:
        scheduler = stack.enter_context(_run_service("scheduler", "--port", "0"))
        if not (address := scheduler.stdout.readline().strip()):
            raise RuntimeError("the scheduler exited without printing its address")
        workers = [
            stack.enter_context(_run_service("worker", address, "--jobs", "1"))
            for _ in range(worker_count)
        ]
        deadline = time.monotonic() + TIMEOUT_SECONDS
        with open_session(address, tls_directory) as session:
            while session.fetch_identity()["n_workers"] < worker_count:
                if time.monotonic() > deadline:
                    raise TimeoutError(
                        f"{worker_count} workers did not join in {TIMEOUT_SECONDS} s"
                    )
                time.sleep(0.1)
        yield LoopbackCluster(address, tls_directory, scheduler, workers)


def get_cpu_seconds(*processes: psutil.Process) -> float:
    """Return the total user and system CPU time that `processes` have used so far."""
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def run_timed_partition(job: tuple[Callable, Any], partition: Any) -> tuple[Any, float]:
    """Apply `job`, a function and its shared argument, to `partition`, and add the CPU seconds.

    It is defined here because workers must import it, which they cannot do from `__main__`.
    """
    function, shared = job
    start_time = time.thread_time()
    return function(shared, partition), time.thread_time() - start_time
