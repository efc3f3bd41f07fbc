"""The scheduler and worker processes: network exposure, admission of workers, and shutdown."""

import asyncio
import logging
import signal
import socket
import ssl
import subprocess
import sys
from contextlib import closing

import pytest

import annot
from annot import ClusterError
from annot.parallel.build_id import get_build_id
from annot.parallel.dask.certificates import create_certificates, load_security
from annot.parallel.dask.executor import DaskExecutor
from annot.parallel.dask.plugins import AdmissionPlugin
from annot.parallel.dask.session import open_session
from tests.support import cluster_tasks
from tests.support.clusters import LoopbackCluster, invoke_cli, list_listening_addresses
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


def run_python(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


def test_worker_limits_libraries_to_one_thread(session):
    (thread_counts,) = DaskExecutor(session).map(cluster_tasks.count_library_threads, None, [0])
    assert len(thread_counts) > 2
    assert set(thread_counts) == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_services_listen_on_one_port(three_worker_cluster):
    cluster = three_worker_cluster
    status = invoke_cli("cluster", "status", cluster.address, "--tls", cluster.tls)
    assert "3 workers with 3 threads" in status
    for process, host in [(cluster.scheduler, cluster.scheduler_host), *cluster.workers]:
        addresses = list_listening_addresses(process)
        assert len(addresses) == 1, "Dask's HTTP server may no longer be in Server.services"
        assert addresses[0].startswith(f"tls://{host.ip}:")
        assert addresses[0] in [*status.split(), cluster.address]


@pytest.mark.parametrize("certificate", ["cluster", "foreign", "none", "no TLS"])
def test_services_accept_only_cluster_certificates(cluster, session, tmp_path, certificate):
    create_certificates(tmp_path / "foreign")
    context = ssl.create_default_context(cafile=cluster.tls / "ca.pem")
    context.check_hostname = False
    if directory := {"cluster": cluster.tls, "foreign": tmp_path / "foreign"}.get(certificate):
        context.load_cert_chain(directory / "client.pem", directory / "client.key")

    def read_handshake(address):
        """Return the server's first bytes; none if it ends the connection."""
        host, port = address.removeprefix("tls://").split(":")
        with socket.create_connection((host, int(port)), timeout=30) as tcp_socket:
            try:
                if certificate == "no TLS":
                    tcp_socket.sendall(b"GET /health HTTP/1.0\r\n\r\n")
                    return tcp_socket.recv(1000)
                with context.wrap_socket(tcp_socket) as tls_socket:
                    return tls_socket.recv(1000)
            except (ssl.SSLError, ConnectionResetError):
                return b""

    for address in [cluster.address, *session.fetch_identity(-1)["workers"]]:
        assert (b"pickle-protocol" in read_handshake(address)) == (certificate == "cluster")


def test_services_use_no_outside_address(tmp_path):
    """Dask finds its default address by connecting a UDP socket to a public DNS server."""
    # The audit hook records each address before the system call, and blocks any outside one.
    program = f"""if True:
        import sys, annot.cli
        def audit(event, arguments):
            if event in ("socket.bind", "socket.connect", "socket.sendto"):
                with open({str(tmp_path / "hosts")!r}, "a") as log:
                    print(host := arguments[1][0], file=log)
                if host not in ("127.0.0.1", "::1"):
                    raise PermissionError(host)
        sys.addaudithook(audit)
        annot.cli.main()"""
    with closing(LoopbackCluster(tmp_path, python_arguments=("-c", program))) as cluster:
        cluster.start_scheduler()
        cluster.scale(1)
        result = run_python(program, "cluster", "status", cluster.address, "--tls", cluster.tls)
    assert "1 worker" in result.stderr
    assert set((tmp_path / "hosts").read_text().split()) - {"::1"} == {"127.0.0.1"}


def test_scheduler_refuses_worker_of_another_build(cluster):
    program = """if True:
        import annot.version
        annot.version.__version__ = "0.0.9"
        import annot.cli, annot.parallel.dask.services
        # Disable the worker's own check, which would fail first.
        annot.parallel.dask.services.check_scheduler_build = lambda *_: None
        annot.cli.main()"""
    result = run_python(program, "cluster", "worker", cluster.address, "--tls", cluster.tls)
    assert result.returncode == 1
    assert "runs annot 0.0.9 (code" in result.stderr
    assert f"and the scheduler annot {annot.__version__} (code" in result.stderr


def test_scheduler_refuses_unreachable_worker(cluster, monkeypatch):
    monkeypatch.setenv("ANNOT_WAIT", "0.2")
    plugin = AdmissionPlugin(load_security("scheduler", cluster.tls))
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tls://127.0.0.1:{unused_socket.getsockname()[1]}"
        reason = asyncio.run(plugin._handle_request(address, get_build_id()))
    assert f"cannot reach the worker at {address}" in reason


def test_scheduler_gives_plain_dask_worker_no_task(cluster):
    program = """if True:
        import asyncio, pathlib, sys, distributed
        from annot.parallel.dask.certificates import load_security
        async def main():
            security = load_security("worker", pathlib.Path(sys.argv[2]))
            async with distributed.Worker(sys.argv[1], host="127.0.0.1", security=security) as node:
                await node.finished()
            print(node.state.executed_count)
        asyncio.run(main())"""
    cluster.scale(0)
    with open_session(cluster.address, cluster.tls) as session:
        task = session.client.submit(abs, -1, pure=False)
        assert run_python(program, cluster.address, cluster.tls).stdout == "0\n"
        assert session.fetch_identity()["n_workers"] == 0
        cluster.scale(1)
        assert task.result(TIMEOUT_SECONDS) == 1


def test_worker_exits_if_peer_is_unreachable(cluster):
    cluster.scale(1)
    with open_session(cluster.address, cluster.tls) as session:
        (source,) = session.fetch_identity(-1)["workers"]
        cluster.add_worker(stderr=subprocess.PIPE, DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL="1s")
        cluster.scale(2)
        (receiver,) = session.fetch_identity(-1)["workers"].keys() - {source}
        client = session.client
        cluster.isolate_from_peers(client, receiver)
        data = client.submit(bytes, 1000, workers=[source], pure=False)
        task = client.submit(len, data, workers=[receiver], allow_other_workers=False, pure=False)
        process = cluster.workers.pop().process
        wait_until(lambda: process.poll() is not None)
        assert not task.done()
    assert process.returncode == 1
    assert f"cannot reach the worker at {source}" in process.stderr.read()


def test_sigint_stops_busy_worker_and_scheduler_together(cluster):
    cluster.scale(1)
    processes = cluster.workers.pop().process, cluster.scheduler
    with open_session(cluster.address, cluster.tls) as session:
        results = DaskExecutor(session).map(cluster_tasks.sleep_unless_first, 600, [0, 1])
        next(results)
        for process in processes:
            process.send_signal(signal.SIGINT)
    cluster.start_scheduler()
    assert [process.wait(60) for process in processes] == [130, 130]


def test_scheduler_shutdown_stops_workers_and_commands(cluster, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed.client"), "propagate", True)
    caplog.set_level(logging.WARNING, "distributed.client")
    cluster.scale(1)
    scheduler, worker = cluster.scheduler, cluster.workers.pop().process
    with open_session(cluster.address, cluster.tls) as session:
        results = DaskExecutor(session).map(cluster_tasks.sleep_unless_first, 600, [0, 1])
        next(results)
        scheduler.send_signal(signal.SIGTERM)
        with pytest.raises(ClusterError, match="lost the scheduler"):
            next(results)
    cluster.start_scheduler()
    assert not [record for record in caplog.records if record.exc_info]
    assert scheduler.wait(60) == worker.wait(60) == 0
