"""A command reports a wrong address, wrong certificates or a missing scheduler, and never hangs."""

import gc
import shutil
import socket
import threading

import pytest

import annot
from annot import ClusterError
from annot.parallel.dask.session import open_session
from tests.support.clusters import invoke_cli

pytestmark = pytest.mark.slow


@pytest.fixture
def unused_socket():
    """Yield a socket that reserves a loopback port, but does not listen on it."""
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        yield unused_socket


def format_address(bound_socket):
    return f"tls://127.0.0.1:{bound_socket.getsockname()[1]}"


def test_status_explains_certificate_errors(cluster, tmp_path):
    other_tls = tmp_path / "other"
    invoke_cli("cluster", "init", "--tls", other_tls)
    assert {key.stat().st_mode & 0o777 for key in other_tls.glob("*.key")} == {0o600}
    assert "already contains" in invoke_cli("cluster", "init", "--tls", other_tls, code=1)
    arguments = "cluster", "status", cluster.address, "--tls", other_tls
    assert "another cluster's" in invoke_cli(*arguments, code=1)
    # Now the client accepts the scheduler, but the scheduler refuses the client.
    shutil.copy(cluster.tls / "ca.pem", other_tls)
    assert "another cluster's" in invoke_cli(*arguments, code=1)
    shutil.copy(other_tls / "worker.key", other_tls / "client.key")
    assert "do not match their keys" in invoke_cli(*arguments, code=1)
    (other_tls / "client.key").chmod(0o644)
    assert "chmod 600" in invoke_cli(*arguments, code=1)
    (other_tls / "client.key").unlink()
    assert "annot cluster init" in invoke_cli(*arguments, code=1)


def test_select_refuses_scheduler_of_another_build(cluster, workspace, monkeypatch):
    monkeypatch.setattr("annot.parallel.dask.connection.get_build_id", lambda: "annot 0.0.9")
    with pytest.raises(ClusterError, match=r"this is annot 0\.0\.9; install the same version"):
        workspace.select("eda", "d", name="s", **cluster.execution_options)


@pytest.mark.parametrize("is_listening", [False, True])
def test_train_reports_unresponsive_scheduler(cluster, unused_socket, monkeypatch, is_listening):
    monkeypatch.setenv("ANNOT_WAIT", "0.2")
    if is_listening:
        unused_socket.listen()
    address = format_address(unused_socket)
    options = "--genome", "g", "--cluster", address, "--tls", cluster.tls
    output = invoke_cli("train", "m", *options, code=1)
    assert f"no scheduler answered at {address} within 0.2 s" in output


def test_status_recognizes_worker_address(cluster, session):
    worker_address = next(iter(session.fetch_identity(-1)["workers"]))
    output = invoke_cli("cluster", "status", worker_address, "--tls", cluster.tls, code=1)
    assert f"is a worker; its scheduler is {cluster.address}" in output


def test_open_session_leaves_no_thread_after_failure(cluster, session, unused_socket, monkeypatch):
    """A leftover event loop, or its client's finalizer, could block the next connection."""
    worker_address = next(iter(session.fetch_identity(-1)["workers"]))
    threads_before = set(threading.enumerate())
    for address, timeout in ((worker_address, "10"), (format_address(unused_socket), "0.2")):
        monkeypatch.setenv("ANNOT_WAIT", timeout)
        with pytest.raises(ClusterError), open_session(address, cluster.tls):
            pass
        assert set(threading.enumerate()) <= threads_before
    monkeypatch.delenv("ANNOT_WAIT")
    with open_session(cluster.address, cluster.tls) as next_session:
        gc.collect()
        assert next_session.fetch_identity()["n_workers"] == 3


def test_refresh_waits_once_for_unavailable_cluster(
    cluster, workspace_with_genome, unused_socket, write_file, monkeypatch
):
    monkeypatch.setenv("ANNOT_WAIT", "0.2")
    steps = (f'[sites.s{index}]\ngenome = "toy"\nkind = "donor"\n' for index in (1, 2))
    path = write_file("pipeline.toml", "".join(steps))
    with pytest.raises(annot.UsageError, match="tls://HOST:PORT"):
        workspace_with_genome.refresh(path, dry_run=True, cluster="127.0.0.1:1", tls=cluster.tls)
    attempts = []
    monkeypatch.setattr("annot.parallel.dask.session.parse_host", attempts.append)
    with pytest.raises(annot.RefreshError) as raised:
        workspace_with_genome.refresh(path, cluster=format_address(unused_socket), tls=cluster.tls)
    assert raised.value.steps["reason"].str.contains("no scheduler answered").sum() == 2
    assert len(attempts) == 1


def test_cli_rejects_invalid_cluster_options(cluster, monkeypatch):
    monkeypatch.setenv("ANNOT_TLS", str(cluster.tls))
    train = "train", "m", "--genome", "g"
    for address in ("", "127.0.0.1:1", "tcp://127.0.0.1:1", "tls://127.0.0.1", "tls://:1"):
        assert "tls://HOST:PORT" in invoke_cli(*train, "--cluster", address, code=2)
    output = invoke_cli(*train, "--cluster", cluster.address, "--jobs", 1, code=2)
    assert "--jobs has no effect" in output
    assert "--tls has no effect" in invoke_cli(*train, "--tls", cluster.tls, code=2)
    assert "others reach" in invoke_cli("cluster", "scheduler", "--host", "0.0.0.0", code=2)


def test_select_reports_unknown_name_before_waiting_for_workers(cluster, workspace_with_genome):
    cluster.scale(0)
    with pytest.raises(annot.StoreError, match="nosuch"):
        workspace_with_genome.select("ttest", "nosuch", name="s", **cluster.execution_options)
