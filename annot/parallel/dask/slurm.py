"""Submission of workers as SLURM jobs."""

import asyncio
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from annot.errors import ClusterError, InputError, UsageError

# Each value is written into the job script, where whitespace would start another option or command.
_OPTION_VALUE_PATTERN = re.compile(r"[\w.:,+@][\w.:,+@-]*")
_MEMORY_PATTERN = re.compile(r"[1-9]\d*[MGT]")


@dataclass(frozen=True)
class JobResources:
    """The resources that each job requests. The fields are named after the command's options.

    Attributes:
        jobs: The number of cores, and of worker threads.
        memory: The memory limit, such as "16G".
        time: The time limit, in the syntax of sbatch.
        partition: The SLURM partition, or None for that of dask-jobqueue's configuration.
        account: The account to charge, or None for that of dask-jobqueue's configuration.

    Raises:
        UsageError: If a value is malformed.
    """

    jobs: int
    memory: str
    time: str
    partition: str | None
    account: str | None

    def __post_init__(self) -> None:
        if not _MEMORY_PATTERN.fullmatch(self.memory):
            raise UsageError(f"--memory must be a size such as 500M or 16G, not {self.memory!r}")
        for name, value in asdict(self).items():
            if isinstance(value, str) and not _OPTION_VALUE_PATTERN.fullmatch(value):
                raise UsageError(f"--{name} must be one word, as sbatch takes it, not {value!r}")


def submit_workers(
    address: str, tls_directory: Path, worker_count: int, resources: JobResources
) -> Iterator[str]:
    """Submit one job for each worker, and yield the job ids.

    Args:
        address: The scheduler, as tls://HOST:PORT.
        tls_directory: The directory of the certificates. The nodes must see it, and this Python
            environment, under the same paths.
        worker_count: The number of jobs.
        resources: What each job requests.

    Raises:
        InputError: If dask-jobqueue is not installed.
        ClusterError: If sbatch is missing or refuses a job.
    """
    try:
        from dask_jobqueue.slurm import SLURMJob
    except ImportError as error:
        raise InputError(
            "install annot with its slurm extra (`pip install dask-jobqueue`)"
        ) from error

    command = ["exec", sys.executable, "-m", "annot", "cluster", "worker", address]
    command += ["--jobs", str(resources.jobs), "--tls", str(tls_directory)]

    async def submit_job() -> str:
        job = SLURMJob(
            address,
            cores=resources.jobs,
            processes=1,
            memory=f"{resources.memory}iB",
            job_mem=resources.memory,
            walltime=resources.time,
            queue=resources.partition,
            account=resources.account,
            job_name="annot-worker",
            # dask-jobqueue appends the arguments of a plain Dask worker, which the scheduler would
            # refuse. The "#" turns them into a shell comment.
            python=f"{shlex.join(command)} #",
        )
        await job.start()
        return job.job_id

    for _ in range(worker_count):
        try:
            yield asyncio.run(submit_job())
        except FileNotFoundError as error:
            raise ClusterError("sbatch was not found; run this on a SLURM login node") from error
        except RuntimeError as error:
            reason = str(error).partition("stderr:\n")[2].strip()
            raise ClusterError(f"SLURM refused the job: {reason}") from error
