"""The `annot cluster` commands. Each imports Dask only when it runs."""

import logging
import sys
from functools import partial
from typing import Annotated

import typer

from annot.cli.command_wrapper import wrap_command
from annot.cli.options import Jobs, Tls
from annot.cli.parsing import CommandGroup
from annot.errors import format_count
from annot.io.results import format_table_lines
from annot.parallel.executor import MAX_JOBS

logger = logging.getLogger(__name__)

commands = CommandGroup(no_args_is_help=True, help="Set up and run the hosts that --cluster uses.")

Address = Annotated[str, typer.Argument(metavar="ADDRESS", help="The scheduler: tls://HOST:PORT.")]
Port = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="The port to listen on; 0 picks a free one."),
]


@commands.command("init", epilog="Example: annot cluster init")
@wrap_command
def initialize_cluster(tls: Tls = None) -> None:
    """Create the TLS certificates of a new cluster."""
    from annot.parallel.dask.certificates import create_certificates, resolve_tls_directory

    create_certificates(tls_directory := resolve_tls_directory(tls))
    logger.info(
        "created the certificates in %s; copy that directory to each host, and keep it private: "
        "its keys let anyone run code on the cluster",
        tls_directory,
    )


@commands.command("scheduler", epilog="Example: annot cluster scheduler --host head.example.org")
@wrap_command
def start_scheduler(
    host: Annotated[
        str, typer.Option(metavar="HOST", help="This host's name or address, as workers reach it.")
    ] = "127.0.0.1",
    port: Port = 8786,
    tls: Tls = None,
) -> None:
    """Print the cluster's address, and assign tasks to workers until stopped."""
    from annot.parallel.dask.certificates import resolve_tls_directory
    from annot.parallel.dask.services import run_scheduler

    run_scheduler(host, port, resolve_tls_directory(tls), on_listening=partial(print, flush=True))


@commands.command("worker", epilog="Example: annot cluster worker tls://head.example.org:8786")
@wrap_command
def start_worker(
    address: Address,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="HOST",
            help="This host's name or address, as the scheduler and other workers reach it. "
            "Default: the address on the route to the scheduler.",
        ),
    ] = None,
    port: Port = 0,
    jobs: Jobs = None,
    tls: Tls = None,
) -> None:
    """Run a scheduler's tasks, until the scheduler or this worker is stopped."""
    from annot.parallel.dask.certificates import resolve_tls_directory
    from annot.parallel.dask.services import run_worker

    run_worker(address, host, port, jobs, resolve_tls_directory(tls))


@commands.command("status", epilog="Example: annot cluster status tls://head.example.org:8786")
@wrap_command
def print_status(address: Address, tls: Tls = None) -> None:
    """List a cluster's workers."""
    from annot.parallel.dask.certificates import resolve_tls_directory
    from annot.parallel.dask.session import open_session

    with open_session(address, resolve_tls_directory(tls)) as session:
        identity = session.fetch_identity(n_workers=-1)
    rows = [
        (
            worker_address,
            worker["nthreads"],
            worker["metrics"]["task_counts"].get("executing", 0),
            round(worker["metrics"]["memory"] / 1e6),
        )
        for worker_address, worker in identity["workers"].items()
    ]
    sys.stdout.writelines(format_table_lines(["worker", "threads", "busy", "memory_mb"], rows))
    logger.info(
        "%s with %s, running %s",
        format_count(len(rows), "worker"),
        format_count(identity["total_threads"], "thread"),
        identity["build"],
    )


@commands.command(
    "slurm", epilog="Example: annot cluster slurm tls://head.example.org:8786 --count 10"
)
@wrap_command
def submit_slurm_workers(
    address: Address,
    count: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Number of workers, one job each.")
    ],
    jobs: Annotated[
        int, typer.Option(min=1, max=MAX_JOBS, metavar="N", help="Cores and threads per worker.")
    ] = 4,
    memory: Annotated[str, typer.Option(metavar="SIZE", help="Memory per worker.")] = "8G",
    time: Annotated[str, typer.Option(metavar="TIME", help="Time limit per job.")] = "04:00:00",
    partition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The SLURM partition.")
    ] = None,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="The SLURM account to charge.")
    ] = None,
    tls: Tls = None,
) -> None:
    """Submit workers for a running scheduler as SLURM jobs, and print the job ids."""
    from annot.parallel.dask.certificates import load_security, resolve_tls_directory
    from annot.parallel.dask.connection import check_scheduler_build
    from annot.parallel.dask.session import open_session
    from annot.parallel.dask.slurm import JobResources, submit_workers

    resources = JobResources(jobs, memory, time, partition, account)
    tls_directory = resolve_tls_directory(tls)
    # Report the errors that would stop every worker before any job waits in the queue.
    load_security("worker", tls_directory)
    with open_session(address, tls_directory) as session:
        check_scheduler_build(session.fetch_identity(), address)
    for job_id in submit_workers(address, tls_directory, count, resources):
        print(job_id, flush=True)
