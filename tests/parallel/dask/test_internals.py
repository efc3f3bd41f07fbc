"""One test for each undocumented part of Dask that `annot.parallel.dask.internals` uses.

A failure here means that a release of Dask has changed the part that the test is named after.
"""

import signal
from types import SimpleNamespace

import distributed
import pytest
from dask.task_spec import TaskRef

from annot.parallel.dask import internals
from tests.support import cluster_tasks
from tests.support.waiting import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


def test_scheduler_handlers_accepts_new_request(session):
    request = session.client.scheduler.annot_request_admission
    reason = session.client.sync(
        request, address="new", build_id="annot 0.0.9", callback_timeout=TIMEOUT_SECONDS
    )
    assert "runs annot 0.0.9" in str(reason), "Scheduler.handlers no longer dispatches requests"


def test_batched_send_interval_is_zero(session):
    client = session.client
    intervals = [
        client.scheduler_comm.interval,
        *client.run(cluster_tasks.get_worker_message_interval).values(),
        *client.run_on_scheduler(cluster_tasks.list_scheduler_message_intervals),
    ]
    assert intervals == [0] * 7, "BatchedSend.interval, or the attribute of a stream, has changed"


def test_task_data_producer_runs_on_workers_without_its_data(session):
    data = session.client.submit(tuple, pure=False)
    tasks = {
        key: internals.create_queued_task(key, cluster_tasks.get_pid, TaskRef(data.key))
        for key in ("queued-0", "queued-1", "queued-2")
    }
    pids = session.gather(session.client.get(tasks, list(tasks), sync=False))
    assert len(set(pids)) == 3, "Task(_data_producer=True) no longer selects a free worker"


@pytest.mark.parametrize("is_still_needed", [True, False])
def test_worker_state_machine_keeps_cancelled_transfer_while_needed(session, is_still_needed):
    """Cancel a task during its transfer, as work stealing or an abandoned stream does."""
    client, (source, receiver, _) = session.client, session.fetch_identity(-1)["workers"]
    data = client.submit(bytes, 1000, workers=[source], pure=False)
    key = data.key

    def wait_for_state(*states):
        wait_until(lambda: client.run(cluster_tasks.get_task_state, key)[receiver] in states, 30)

    client.run(cluster_tasks.pause_transfers, workers=[receiver])
    try:
        task = client.submit(len, data, workers=[receiver], pure=False)
        wait_for_state("flight")
        task.cancel()
        if not is_still_needed:
            data.cancel()
        wait_for_state("cancelled")
    finally:
        client.run(cluster_tasks.resume_transfers, workers=[receiver])
    if is_still_needed:
        wait_for_state("memory", "released", None)
        task = client.submit(len, data, workers=[receiver], pure=False)
        assert task.result(TIMEOUT_SECONDS) == 1000
        fetch_count = client.run(cluster_tasks.list_fetched_keys)[receiver].count(key)
        assert fetch_count == 1, "Worker.handle_stimulus or AcquireReplicasEvent has changed"
        data.cancel()
    wait_for_state(None)


def test_worker_close_reason_identifies_scheduler_shutdown(cluster):
    cluster.scale(1)
    worker = cluster.workers.pop().process
    cluster.scheduler.send_signal(signal.SIGTERM)
    cluster.start_scheduler()
    exit_code = worker.wait(TIMEOUT_SECONDS)
    assert exit_code == 0, 'Worker.close no longer gets reason="scheduler-close"'


def test_changed_optimization_only_logs_warning(caplog):
    internals._warn_once.cache_clear()
    for _ in range(2):
        internals.disable_message_batching(SimpleNamespace())
    assert caplog.text.count(f"Dask {distributed.__version__} has changed BatchedSend") == 1
