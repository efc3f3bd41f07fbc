"""Commands give the tables of a local run on a cluster, despite failures, and after resuming."""

import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import annot
from annot import ClusterError
from annot.evaluation import splits
from annot.parallel import ThreadExecutor, checkpointing
from annot.parallel.dask.executor import _RemoteBufferCache
from annot.store.staging import Staging
from tests.support.all_commands import assert_same_tables, create_input_store, iter_commands
from tests.support.clusters import IN_NAMESPACES, invoke_cli
from tests.support.tools import require_program, skip_or_fail
from tests.support.waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.slow

# Makes NumPy and OpenBLAS behave as on an x86 CPU without AVX.
NO_AVX_ENVIRONMENT = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
}


@pytest.fixture(scope="module")
def input_store(tmp_path_factory):
    return create_input_store(tmp_path_factory.mktemp("inputs")).path


@pytest.fixture(scope="module")
def expected_store(input_store):
    """Return a store with the results of every command on one local thread."""
    workspace = copy_store(input_store, input_store.with_name("local"))
    for run_command in iter_commands(input_store.parent):
        run_command(workspace, jobs=1)
    return workspace.path


def copy_store(store, destination="copy", progress=None):
    return annot.open(shutil.copytree(store, destination, symlinks=True), progress)


def test_cluster_matches_local_tables(
    three_worker_cluster, input_store, expected_store, monkeypatch
):
    workspace = copy_store(input_store)
    monkeypatch.setattr(ThreadExecutor, "map", None)
    for run_command in iter_commands(input_store.parent):
        run_command(workspace, **three_worker_cluster.execution_options)
    nonempty_tables = assert_same_tables(expected_store, workspace.path)
    assert {"evaluations", "gene_starts", "site_scores", "intron_doubts"} <= nonempty_tables


def test_every_command_resumes_without_recomputing(input_store, expected_store, monkeypatch):
    """Interrupt each command at its commit. This shares `expected_store`, but uses no cluster."""
    monkeypatch.setattr(checkpointing, "MIN_RUN_SECONDS", 0)
    monkeypatch.setattr(checkpointing, "MAX_TIME_FRACTION", np.inf)
    monkeypatch.setattr(checkpointing, "MAX_BYTES_PER_SECOND", np.inf)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    workspace = copy_store(input_store)
    for run_command in iter_commands(input_store.parent):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Staging, "commit", interrupt)
            run_command(workspace, jobs=2)
        with monkeypatch.context() as patch:
            patch.setattr(ThreadExecutor, "map", None)
            run_command(workspace, jobs=2)
    assert "variant_effects" in assert_same_tables(expected_store, workspace.path)
    assert not list(workspace.path.glob("unfinished/*"))


def kill_one_worker(cluster):
    cluster.kill_workers(1)


def replace_all_workers(cluster):
    cluster.kill_workers(3)
    for _ in range(3):
        cluster.add_worker()


def cut_one_link(cluster):
    cluster.cut_link(cluster.workers[0])


@pytest.mark.parametrize(
    "inject_fault",
    [
        kill_one_worker,
        pytest.param(replace_all_workers, marks=pytest.mark.slow),
        pytest.param(cut_one_link, marks=pytest.mark.slow),
    ],
)
def test_select_survives_fault(three_worker_cluster, input_store, inject_fault):
    cluster, first_worker = three_worker_cluster, three_worker_cluster.workers[0]
    is_fault_injected = False

    def on_progress(completed_count, _total_count):
        nonlocal is_fault_injected
        if completed_count == 3 and not is_fault_injected:
            is_fault_injected = True
            inject_fault(cluster)

    local, remote = copy_store(input_store, "local"), copy_store(input_store, "remote", on_progress)
    # With this many trees, each round after the fault has a task for every worker.
    options = {"name": "s", "trees": 3000, "rounds": 20}
    expected = local.select("boruta", "cohort", **options)
    actual = remote.select("boruta", "cohort", **options, **cluster.execution_options)
    assert is_fault_injected
    assert actual.drop("run").equals(expected.drop("run"))
    assert remote.sql("from boruta_importances").equals(local.sql("from boruta_importances"))
    if inject_fault is cut_one_link:
        assert "2 workers" in invoke_cli("cluster", "status", cluster.address, "--tls", cluster.tls)
        cluster.restore_link(first_worker)
        cluster.scale(3)
        assert first_worker in cluster.workers


@pytest.mark.parametrize(
    ("environment", "tolerance"), [({}, 0), (NO_AVX_ENVIRONMENT, 1e-4)], ids=["numba", "all"]
)
def test_worker_for_generic_cpu_gives_same_tables(
    cluster, input_store, expected_store, environment, tolerance
):
    cluster.add_worker(NUMBA_CPU_NAME="generic", **environment)
    # As the only worker, it computes every partition.
    cluster.scale(1)
    workspace = copy_store(input_store)
    for run_command in iter_commands(input_store.parent):
        run_command(workspace, **cluster.execution_options)
    cluster.kill_workers(1)
    nonempty_tables = assert_same_tables(expected_store, workspace.path, tolerance=tolerance)
    assert "model_parameters" in nonempty_tables


def test_evaluate_uploads_large_matrix_for_all_splits(
    three_worker_cluster, input_store, monkeypatch
):
    workspace, uploads, upload_job = copy_store(input_store), [], _RemoteBufferCache.upload_job

    def record_upload(*arguments):
        uploads.append(arguments)
        return upload_job(*arguments)

    workspace.select("fisher", "cohort", name="s")
    monkeypatch.setattr(splits, "_BYTES_FOR_PARALLEL_SPLITS", 0)
    monkeypatch.setattr(_RemoteBufferCache, "upload_job", record_upload)
    expected = workspace.evaluate("s", repeats=1)
    actual = workspace.evaluate("s", repeats=1, **three_worker_cluster.execution_options)
    assert len(uploads) == 1
    assert actual.drop("run", strict=False).equals(expected.drop("run", strict=False))


def test_select_times_out_without_workers_and_resumes(
    three_worker_cluster, input_store, monkeypatch, caplog
):
    cluster = three_worker_cluster
    monkeypatch.setenv("ANNOT_WAIT", "0.5")
    monkeypatch.setattr(checkpointing, "MIN_RUN_SECONDS", 0)
    caplog.set_level(logging.INFO, "annot")

    def on_progress(completed_count, _total_count):
        if completed_count == 2:
            cluster.kill_workers(len(cluster.workers))

    workspace = copy_store(input_store, progress=on_progress)
    options = {"name": "s", "iterations": 5}
    for _ in ("during the run", "at its start"):
        with pytest.raises(ClusterError, match=r"no workers for 0\.5 s"):
            workspace.select("irelief", "cohort", **options, **cluster.execution_options)
    monkeypatch.delenv("ANNOT_WAIT")
    cluster.add_worker()
    workspace = annot.open(workspace.path)
    resumed = workspace.select("irelief", "cohort", **options, **cluster.execution_options)
    assert "reused" in caplog.text
    assert resumed["score"].equals(workspace.select("irelief", "cohort", **options)["score"])


@pytest.mark.root
@pytest.mark.skipif(IN_NAMESPACES, reason="this is the run that the test starts")
def test_cluster_works_across_network_namespaces(tmp_path):
    """Rerun the main tests with a host for each process, and the store hidden from the cluster."""
    for program in ("unshare", "nsenter", "ip"):
        require_program(program)
    unshare = ["unshare", "--map-root-user", "--net"]
    probe = "ip link add name hub type bridge && ip link add type veth && unshare -nm nsenter -V"
    if subprocess.run([*unshare, "sh", "-c", probe], timeout=TIMEOUT_SECONDS).returncode:
        skip_or_fail("cannot create network namespaces")
    expected_tests = [
        "matches_local_tables",
        "survives_fault[kill_one_worker]",
        "survives_fault[replace_all_workers]",
        "survives_fault[cut_one_link]",
        "to_each_worker_once",
        "listen_on_one_port",
        "accept_only_cluster_certificates[cluster]",
        "exits_if_peer_is_unreachable",
    ]
    keywords = " or ".join(name.partition("[")[0] for name in expected_tests)
    command = [*unshare, sys.executable, "-m", "pytest", "-n0", "-m", "", "-rp", "-k", keywords]
    command += [Path(__file__).parent, "--basetemp", tmp_path / "stores"]
    environment = os.environ | {"ANNOT_TEST_NAMESPACES": "1"}
    result = subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, text=True, timeout=850
    )
    assert result.returncode == 0, result.stdout
    for name in expected_tests:
        assert f"{name}\n" in result.stdout
