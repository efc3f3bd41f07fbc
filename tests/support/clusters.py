"""Test clusters: on loopback, or with each process in its own network namespace."""

import os
import select
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from annot.cli import app
from annot.parallel.dask.certificates import create_certificates
from annot.parallel.dask.session import open_session
from tests.support import cluster_tasks
from tests.support.paths import REPOSITORY_ROOT
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

# Set for the pytest process that `test_cluster_works_across_network_namespaces` starts.
IN_NAMESPACES = "ANNOT_TEST_NAMESPACES" in os.environ
DASK_ENVIRONMENT = {
    # An unresponsive worker is removed within seconds.
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s",
    # For `list_fetched_keys`.
    "DASK_DISTRIBUTED__ADMIN__LOW_LEVEL_LOG_LENGTH": "10000",
}
TCP_LISTEN_STATE = "0A"


class Host(NamedTuple):
    """An IP address, the prefix that runs a command there, and the bridge port it is on."""

    ip: str
    command_prefix: list[str]
    link: str | None = None


class Worker(NamedTuple):
    process: subprocess.Popen
    host: Host


class LoopbackCluster:
    """A scheduler and one-thread workers on 127.0.0.1, with certificates in `directory`."""

    def __init__(self, directory, python_arguments=("-m", "annot")):
        self.tls, self.processes, self.workers = directory / "tls", [], []
        self._python_arguments = python_arguments
        create_certificates(self.tls)

    def start_scheduler(self):
        self.scheduler_host = host = self.create_host()
        options = [] if host.link is None else ["--host", host.ip]
        self.scheduler = self.start_service(host, "scheduler", "--port", 0, *options)
        self.address = read_line(self.scheduler).strip()
        assert self.address.startswith(f"tls://{host.ip}:")
        self.execution_options = {"cluster": self.address, "tls": self.tls}

    def create_host(self):
        return Host("127.0.0.1", [])

    def start_service(self, host, *arguments, stderr=None, **variables):
        """Start `annot cluster ARGUMENTS` on `host`, with extra environment `variables`."""
        command = [*host.command_prefix, sys.executable, *self._python_arguments, "cluster"]
        command += [*map(str, arguments), "--tls", str(self.tls)]
        paths = [str(REPOSITORY_ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
        environment = os.environ | DASK_ENVIRONMENT | {"PYTHONPATH": ":".join(paths)} | variables
        return self.spawn(command, env=environment, cwd=self.tls, stderr=stderr)

    def spawn(self, command, **options):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.processes.append(process)
        return process

    def add_worker(self, **options):
        host = self.create_host()
        process = self.start_service(host, "worker", self.address, "--jobs", 1, **options)
        self.workers.append(Worker(process, host))

    def kill_workers(self, count):
        """Kill the `count` oldest workers."""
        for _ in range(count):
            process = self.workers.pop(0).process
            process.kill()
            process.wait(TIMEOUT_SECONDS)

    def scale(self, worker_count):
        """Start or kill workers, and wait until exactly `worker_count` are registered."""
        self.kill_workers(len(self.workers) - worker_count)
        while len(self.workers) < worker_count:
            self.add_worker()
        expected_pids = {worker.process.pid for worker in self.workers}
        with open_session(self.address, self.tls) as session:
            run_on_scheduler = session.client.run_on_scheduler
            wait_until(
                lambda: set(run_on_scheduler(cluster_tasks.list_worker_pids)) == expected_pids,
                timeout=120,
                poll_interval=0.05,
            )

    def cut_link(self, worker):
        """Suspend `worker`, which its peers cannot distinguish from a broken link."""
        worker.process.send_signal(signal.SIGSTOP)

    def restore_link(self, worker):
        worker.process.send_signal(signal.SIGCONT)

    def isolate_from_peers(self, client, worker_address):
        """Make a worker's transfers from other workers fail, but not those from the scheduler."""
        client.run(cluster_tasks.fail_transfers, workers=[worker_address])

    def close(self):
        for process in self.processes:
            process.kill()
            process.communicate(timeout=TIMEOUT_SECONDS)


class NamespaceCluster(LoopbackCluster):
    """A cluster on a bridge, whose hosts cannot see `hidden_directory`.

    The calling process must itself be in a new network namespace.
    """

    def __init__(self, directory, hidden_directory):
        super().__init__(directory)
        self._hidden_directory, self._host_count = hidden_directory, 0
        run_ip([], "link set lo up", "link add name hub type bridge", "link set hub up")
        run_ip([], "address add 10.77.0.1/24 dev hub")

    def create_host(self):
        self._host_count += 1
        ip, link = f"10.77.0.{self._host_count + 1}", f"link{self._host_count}"
        # The namespaces exist as long as `cat` runs.
        script = 'mount -t tmpfs none "$0" && echo ready && exec cat'
        command = ["unshare", "--net", "--mount", "sh", "-c", script, self._hidden_directory]
        owner = self.spawn(command, stdin=subprocess.PIPE)
        assert read_line(owner) == "ready\n"
        prefix = ["nsenter", "--target", str(owner.pid), "--net", "--mount"]
        run_ip([], f"link add name {link} type veth peer name eth0 netns {owner.pid}")
        run_ip([], f"link set {link} master hub up")
        run_ip(prefix, "link set lo up", f"address add {ip}/24 dev eth0", "link set eth0 up")
        return Host(ip, prefix, link)

    def cut_link(self, worker):
        run_ip([], f"link set {worker.host.link} nomaster")

    def restore_link(self, worker):
        run_ip([], f"link set {worker.host.link} master hub")

    def isolate_from_peers(self, client, worker_address):
        (host,) = (host for _, host in self.workers if f"//{host.ip}:" in worker_address)
        for _, peer in self.workers:
            if peer != host:
                run_ip(host.command_prefix, f"route add blackhole {peer.ip}")


def run_ip(command_prefix, *commands):
    command, script = [*command_prefix, "ip", "-batch", "-"], "\n".join(commands)
    subprocess.run(command, input=script, text=True, check=True, timeout=TIMEOUT_SECONDS)


def read_line(process):
    """Return the first line of the standard output of `process`."""
    readable, _, _ = select.select([process.stdout], [], [], TIMEOUT_SECONDS)
    assert readable, f"{process.args} printed nothing in {TIMEOUT_SECONDS} s"
    return process.stdout.readline()


def invoke_cli(*arguments, code=0):
    """Run annot in this process, check that it exits with `code`, and return all its output."""
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result.output


def list_listening_addresses(process):
    """Return the TCP addresses that `process` listens on. Only IPv4 is formatted correctly."""
    proc_directory, open_files, addresses = Path(f"/proc/{process.pid}"), set(), []
    for descriptor in (proc_directory / "fd").iterdir():
        with suppress(FileNotFoundError):
            open_files.add(descriptor.readlink().name)
    for table in proc_directory.glob("net/tcp*"):
        for line in table.read_text().splitlines():
            _, local_address, _, state, *_, inode = line.split()[:10]
            if state == TCP_LISTEN_STATE and f"socket:[{inode}]" in open_files:
                hex_ip, hex_port = local_address.split(":")
                ip = ".".join(map(str, bytes.fromhex(hex_ip)[::-1]))
                addresses.append(f"tls://{ip}:{int(hex_port, 16)}")
    return addresses
