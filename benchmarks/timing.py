"""Command-line options, timers and result printing that the benchmark scripts share.

This module imports no large library, because a child process's peak memory is reported as at
least the resident size of its parent.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple

from threadpoolctl import threadpool_limits

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
EXAMPLE_CONTIG = "NC_003070.9"


class ResourceUsage(NamedTuple):
    """The wall time and peak resident memory of a process."""

    seconds: float
    peak_megabytes: float


def create_parser(description: str | None, *path_arguments: str) -> argparse.ArgumentParser:
    """Return a parser with `--threads`, `--repeats` and the positional `path_arguments`."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in path_arguments:
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--threads", type=int, default=1, help="the number of cores to run on")
    parser.add_argument(
        "--repeats", type=int, default=3, help="the number of runs of a repeated measurement"
    )
    return parser


def parse_and_pin(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Parse the command line, and pin this process and its children to `--threads` cores."""
    options = parser.parse_args()
    threadpool_limits(options.threads)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    return options


def run_process(*command: object) -> ResourceUsage:
    """Run `command` and return its resource usage. If it fails, exit with its output."""
    with tempfile.TemporaryFile("w+") as log:
        start_time = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        if status:
            log.seek(0)
            sys.exit(log.read())
    return ResourceUsage(seconds, usage.ru_maxrss / 1024)


def run_annot(*arguments: object) -> ResourceUsage:
    """Run `annot` with the command-line `arguments`, and return its resource usage."""
    return run_process(sys.executable, "-m", "annot", *arguments)


def call_in_subprocess(function: Callable, *args) -> None:
    """Call `function(*args)` in a new process, so that this one's resident size stays small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(function, *args).result()


def time_call(function: Callable, *args, **kwargs) -> float:
    """Return the wall time of `function(*args, **kwargs)`, in seconds."""
    start_time = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start_time


def print_comparison(
    annot_timings: dict[str, list[float]], peer_timings: dict[str, list[float]]
) -> None:
    """Print the median and range of each timing, then each speedup of annot over each peer.

    Args:
        annot_timings: The seconds of each run, by the label of annot's interface.
        peer_timings: The seconds of each run, by the peer's label.
    """
    for label, seconds in (peer_timings | annot_timings).items():
        print(f"{label:30}{median(seconds):9.3f} s  ({min(seconds):.3f} to {max(seconds):.3f})")
    for label, seconds in annot_timings.items():
        for peer, peer_seconds in peer_timings.items():
            print(f"{label} against {peer}: {median(peer_seconds) / median(seconds):.1f}x")
