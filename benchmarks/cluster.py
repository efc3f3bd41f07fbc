"""Time a command on one worker, on two workers and on two local threads.

    python benchmarks/cluster.py boruta

The input is the example's acceptor sites. The command, the scheduler and the workers share two
cores and communicate over loopback. Each time is that of the whole command.
"""

import os
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from loopback import LoopbackCluster, get_cpu_seconds, start_cluster
from timing import EXAMPLES_DIRECTORY, create_parser, parse_and_pin, run_annot


class Case(NamedTuple):
    """A command, with its options for a short run that loads the kernels and for the timed run."""

    command: str
    warmup_options: str
    timed_options: str


class Timing(NamedTuple):
    """The wall time of a command, and the CPU time of each kind of process, in seconds."""

    wall: float
    command_cpu: float
    scheduler_cpu: float
    workers_cpu: float


CASES = {
    "boruta": Case(
        "select boruta acceptors --name ranking",
        "--trees 50 --rounds 10",
        "--trees 700 --rounds 99",
    ),
    "eda": Case(
        "select eda acceptors --name ranking",
        "--iterations 1",
        "--population 20000 --iterations 100",
    ),
    "evaluate": Case("evaluate eda", "--folds 2 --repeats 1", "--folds 10 --repeats 10"),
}


def time_command(*arguments: object, cluster: LoopbackCluster | None = None) -> Timing:
    """Run `annot` with `arguments`, and measure it and the processes of `cluster`, if any."""

    def read_cpu_seconds() -> tuple[float, float, float]:
        times = os.times()
        command_seconds = times.children_user + times.children_system
        if cluster is None:
            return command_seconds, 0, 0
        scheduler_seconds = get_cpu_seconds(cluster.scheduler)
        return command_seconds, scheduler_seconds, get_cpu_seconds(*cluster.workers)

    cpu_before = read_cpu_seconds()
    wall_seconds = run_annot(*arguments).seconds
    cpu_pairs = zip(cpu_before, read_cpu_seconds(), strict=True)
    return Timing(wall_seconds, *(after - before for before, after in cpu_pairs))


def print_timings(timings: dict[str, list[Timing]]) -> None:
    """Print the medians of `timings` for each configuration, and the two ratios of wall time."""
    print(f"{'':12}{'seconds':>10}{'command':>10}{'scheduler':>10}{'workers':>10}  (CPU seconds)")
    medians = {
        label: Timing(*map(median, zip(*runs, strict=True))) for label, runs in timings.items()
    }
    for label, timing in medians.items():
        print(f"{label:12}" + "".join(f"{seconds:10.1f}" for seconds in timing))
    two_worker_seconds = medians["two workers"].wall
    speedup = medians["one worker"].wall / two_worker_seconds
    time_ratio = two_worker_seconds / medians["two threads"].wall
    print(f"two workers are {speedup:.2f}x as fast as one")
    print(f"two workers take {time_ratio:.2f}x the time of two threads")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("case", choices=CASES)
    parser.add_argument(
        "--timed-options",
        help="replace the options of the timed command, as in --timed-options='--trees 100'",
    )
    parser.set_defaults(threads=2, repeats=1)
    options = parse_and_pin(parser)
    case = CASES[options.case]
    warmup_arguments = f"{case.command} {case.warmup_options}".split()
    timed_arguments = f"{case.command} {options.timed_options or case.timed_options}".split()
    timings: dict[str, list[Timing]] = {"two threads": [], "two workers": [], "one worker": []}
    with tempfile.TemporaryDirectory() as directory:
        os.environ["ANNOT_STORE"] = f"{directory}/store"
        run_annot("load", "genome", "genome", *EXAMPLES_DIRECTORY.glob("arabidopsis.*"))
        run_annot("sites", "acceptors", "--genome", "genome", "--kind", "acceptor")
        run_annot("select", "eda", "acceptors", "--name", "eda")
        run_annot(*warmup_arguments)
        for _ in range(options.repeats):
            timings["two threads"].append(time_command(*timed_arguments, "--jobs", 2))
            for label, worker_count in (("two workers", 2), ("one worker", 1)):
                with start_cluster(Path(directory), worker_count) as cluster:
                    cluster_option = "--cluster", cluster.address
                    run_annot(*warmup_arguments, *cluster_option)
                    timing = time_command(*timed_arguments, *cluster_option, cluster=cluster)
                    timings[label].append(timing)
    print_timings(timings)


if __name__ == "__main__":
    main()
