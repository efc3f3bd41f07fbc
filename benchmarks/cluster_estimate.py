"""Estimate the time of five commands on 100 one-thread workers, from measurements on one machine.

    python benchmarks/cluster_estimate.py FASTA GFF

Each command runs on a loopback cluster with one worker, which times every partition. The estimate
is the sum of the command's own CPU time, the simulated duration of each map, and the transfer time
on 1 Gbit/s links.
"""

import heapq
import math
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
from loopback import LoopbackCluster, get_cpu_seconds, run_timed_partition, start_cluster
from timing import create_parser, parse_and_pin, time_call

import annot
from annot.parallel.dask import executor as executor_module
from annot.parallel.dask.executor import MAX_BATCH_SECONDS, DaskExecutor, compute_optimal_task_count
from annot.parallel.dask.session import ClusterSession, open_session

WORKER_COUNT = 100
LINK_BYTES_PER_SECOND = 125e6
OVERHEAD_TASK_COUNT = 1000


class Overheads(NamedTuple):
    """The wall time of an empty map, and the CPU time of a task in the command and scheduler."""

    round_trip_seconds: float
    task_seconds: float


class RecordingExecutor:
    """An executor that claims `WORKER_COUNT` threads, and records each partition's CPU time.

    Attributes:
        executor: The executor that runs the partitions.
        partition_seconds: For each map, the CPU seconds of each partition.
    """

    is_local = False
    jobs = WORKER_COUNT

    def __init__(self, session: ClusterSession) -> None:
        self.executor = DaskExecutor(session)
        self.partition_seconds: list[list[float]] = []

    def map(self, function: Callable, shared: object, partitions: Iterable) -> Iterator:
        """Yield `function(shared, partition)` for each of `partitions`, in order."""
        self.partition_seconds.append(durations := [])
        job = function, shared
        for result, seconds in self.executor.map(run_timed_partition, job, partitions):
            durations.append(seconds)
            yield result


def estimate_map_seconds(partition_seconds: list[float], overheads: Overheads) -> float:
    """Return `overheads` plus the makespan of a map whose partitions take `partition_seconds`.

    Partitions are batched as `DaskExecutor` batches them, and each batch goes to the first idle
    worker.
    """
    total_seconds = sum(partition_seconds)
    task_count = max(
        min(WORKER_COUNT, compute_optimal_task_count(total_seconds)),
        int(total_seconds / MAX_BATCH_SECONDS),
    )
    batches = np.array_split(partition_seconds, min(task_count, len(partition_seconds)))
    finish_times = [0.0] * WORKER_COUNT
    for batch in batches:
        heapq.heapreplace(finish_times, finish_times[0] + batch.sum())
    return overheads.round_trip_seconds + len(batches) * overheads.task_seconds + max(finish_times)


def measure_overheads(cluster: LoopbackCluster) -> Overheads:
    """Measure the fixed costs of a map and of a task on `cluster`."""

    def read_cpu_seconds() -> float:
        return time.process_time() + get_cpu_seconds(cluster.scheduler)

    with open_session(cluster.address, cluster.tls_directory) as session:
        executor = DaskExecutor(session)
        round_trip_seconds = median(time_call(list, executor.map(max, 0, [0])) for _ in range(50))
        # Without batching, each partition is one task.
        with patch.object(executor_module, "_MAX_BATCH_PARTITIONS", 1):
            start_seconds = read_cpu_seconds()
            list(executor.map(max, 0, range(OVERHEAD_TASK_COUNT)))
        task_seconds = (read_cpu_seconds() - start_seconds) / OVERHEAD_TASK_COUNT
    return Overheads(round_trip_seconds, task_seconds)


def print_estimate(label: str, command: Callable[[], object], overheads: Overheads) -> None:
    """Run `command`, and print the table row `label`: its measurements and its estimate."""
    recorders = []

    def create_recorder(session: ClusterSession) -> RecordingExecutor:
        recorders.append(RecordingExecutor(session))
        return recorders[-1]

    start_time = time.process_time()
    with patch.object(executor_module, "DaskExecutor", create_recorder):
        command()
    serial_seconds = time.process_time() - start_time
    (recorder,) = recorders
    maps = [durations for durations in recorder.partition_seconds if durations]
    total_seconds = serial_seconds + sum(map(sum, maps))
    sent_bytes, received_bytes = recorder.executor.transferred_bytes
    # Workers forward data to each other, so a broadcast takes log2(WORKER_COUNT) transfers.
    transferred_bytes = math.log2(WORKER_COUNT) * sent_bytes + received_bytes
    estimated_seconds = (
        serial_seconds
        + sum(estimate_map_seconds(durations, overheads) for durations in maps)
        + transferred_bytes / LINK_BYTES_PER_SECOND
    )
    print(
        f"| `{label}` | {total_seconds:.0f} s | {serial_seconds / total_seconds:.1%} | "
        f"{len(maps)} | {sent_bytes / 1e6:.0f} MB | {received_bytes / 1e6:.0f} MB | "
        f"{estimated_seconds:.1f} s | {total_seconds / estimated_seconds:.0f}x |"
    )


def main() -> None:
    parser = create_parser(__doc__, "fasta", "gff")
    parser.add_argument("--positives", type=int, help="the number of true sites to sample")
    parser.add_argument("--flank", type=int, help="the number of bases on each side of a site")
    parser.add_argument("--population", type=int, default=20_000, help="for `select eda`")
    options = parse_and_pin(parser)
    # The worker must be able to import `run_timed_partition`.
    import_paths = [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, import_paths))
    with tempfile.TemporaryDirectory() as directory, start_cluster(Path(directory), 1) as cluster:
        workspace = annot.open(f"{directory}/store")
        workspace.load_genome("genome", options.fasta, options.gff)
        sizes = {"positives": options.positives, "flank": options.flank}
        workspace.sites("acceptors", genome="genome", kind="acceptor", **sizes)
        workspace.select("eda", "acceptors", name="eda")
        select = partial(workspace.select, dataset="acceptors", name="ranking")
        commands = {
            "select boruta": partial(select, "boruta"),
            f"select eda --population {options.population}": partial(
                select, "eda", population=options.population
            ),
            "evaluate --repeats 4": partial(workspace.evaluate, "eda", repeats=4),
            "train": partial(workspace.train, "model", genome="genome"),
            "scan": partial(workspace.scan, "scores", model="model", genome="genome"),
        }
        overheads = measure_overheads(cluster)
        print(
            f"round trip {overheads.round_trip_seconds * 1000:.0f} ms; "
            f"{overheads.task_seconds * 1000:.1f} ms for each task\n"
        )
        print("| Command | CPU | Serial | Maps | Sent | Received | Estimate | Speedup |")
        for label, command in commands.items():
            print_estimate(label, partial(command, cluster=cluster.address), overheads)


if __name__ == "__main__":
    main()
