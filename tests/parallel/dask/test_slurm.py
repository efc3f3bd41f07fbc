"""`annot cluster slurm`, with a mock `sbatch` that saves the job script."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from annot.parallel.dask.executor import DaskExecutor
from annot.parallel.dask.session import open_session
from tests.support.clusters import invoke_cli
from tests.support.tools import skip_or_fail

pytestmark = pytest.mark.slow


def test_slurm_job_script_starts_worker(cluster, write_file, tmp_path, monkeypatch):
    if not find_spec("dask_jobqueue"):
        skip_or_fail("dask-jobqueue is not installed")
    cluster.scale(0)
    tls = shutil.copytree(cluster.tls, tmp_path / "it's $HOME")
    slurm = "cluster", "slurm", cluster.address, "--tls", tls, "--count", 1, "--jobs", 2
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    sbatch = write_file("sbatch", "#!/bin/sh\necho invalid partition >&2; exit 1\n")
    sbatch.chmod(0o755)
    assert "SLURM refused the job: invalid partition" in invoke_cli(*slurm, code=1)
    assert "one word" in invoke_cli(*slurm, "--account", "a\necho", code=2)
    sbatch.write_text('#!/bin/sh\ncp "$1" job.sh; echo Submitted batch job 42\n')
    assert invoke_cli(*slurm, "--partition", "short", "--memory", "3G") == "42\n"
    for directive in ("-p short", "--cpus-per-task=2", "--mem=3G", "-t 04:00:00"):
        assert f"#SBATCH {directive}\n" in Path("job.sh").read_text()
    job = cluster.spawn(["bash", "job.sh"])
    with open_session(cluster.address, cluster.tls) as session:
        executor = DaskExecutor(session)
        assert executor.jobs == 2
        assert list(executor.map(max, 1, [0, 2])) == [1, 2]
    job.terminate()
    assert job.wait(60) == 0
