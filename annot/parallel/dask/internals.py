"""Every use of Dask that its documentation does not cover.

`tests/parallel/dask/test_internals.py` has one test for each, which names it. If a release of Dask
changes one that is only an optimization, annot logs a warning and continues without it.
"""

import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import distributed
from dask.task_spec import Task

logger = logging.getLogger(__name__)


class Worker(distributed.Worker):  # type: ignore[misc]
    """A worker that keeps the data of cancelled transfers, and records why it closed."""

    _first_close_reason = ""

    @property
    def is_closed_by_scheduler_shutdown(self) -> bool:
        """Whether the scheduler shut down normally, rather than the connection being lost."""
        return self._first_close_reason == "scheduler-close"

    async def close(self, *arguments: Any, reason: str = "", **options: Any) -> Any:
        """Close without waiting for running partitions, which the scheduler reruns elsewhere."""
        self._first_close_reason = self._first_close_reason or reason
        return await super().close(*arguments, reason=reason, **options | {"executor_wait": False})

    def handle_stimulus(self, *events: Any) -> None:
        """Pass `events` to the worker's state machine."""
        for event in events:
            with _tolerate_api_change("worker_state_machine"):
                self._keep_cancelled_transfers(event)
            super().handle_stimulus(event)

    def _keep_cancelled_transfers(self, event: Any) -> None:
        """Keep data that arrives after the task that needed it was stolen or cancelled.

        Dask would discard it, and fetch it again for the next task. If no client needs the data
        any more, the scheduler has it deleted.
        """
        from distributed.worker_state_machine import AcquireReplicasEvent, GatherDepSuccessEvent

        if not isinstance(event, GatherDepSuccessEvent):
            return
        tasks = (self.state.tasks[key] for key in event.data)
        if cancelled_tasks := [task for task in tasks if task.state == "cancelled"]:
            request = AcquireReplicasEvent(
                who_has={task.key: [event.worker] for task in cancelled_tasks},
                nbytes={task.key: task.nbytes for task in cancelled_tasks},
                stimulus_id=event.stimulus_id,
            )
            super().handle_stimulus(request)


def add_request_handler(scheduler: Any, name: str, handler: Callable) -> None:
    """Make `scheduler` answer the remote procedure call `name` with `handler`."""
    scheduler.handlers[name] = handler


def disable_message_batching(node: Any, worker_address: str | None = None) -> None:
    """Remove the delay of up to 10 ms that Dask adds to each message, which every map waits for.

    Args:
        node: A client or a worker, for its messages to the scheduler; or the scheduler.
        worker_address: If `node` is the scheduler, the worker to which it sends the messages.
    """
    with _tolerate_api_change("BatchedSend.interval"):
        if worker_address is not None:
            stream = node.stream_comms[worker_address]
        elif isinstance(node, distributed.Client):
            stream = node.scheduler_comm
        else:
            stream = node.batched_stream
        stream.interval *= 0


def create_queued_task(key: str, function: Callable, *arguments: Any) -> Any:
    """Return a task that the scheduler assigns to the first free thread.

    It would assign an ordinary task to a worker that already has its data, however busy.
    """
    return Task(key, function, *arguments, **_get_queued_task_options())


@cache
def _get_queued_task_options() -> dict[str, bool]:
    # `Task` would pass an unknown keyword on to the task's function.
    if "_data_producer" in inspect.signature(Task).parameters:
        return {"_data_producer": True}
    _warn_once("Task(_data_producer=)")
    return {}


@contextmanager
def _tolerate_api_change(api_name: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, ImportError, KeyError, TypeError):
        _warn_once(api_name)


@cache
def _warn_once(api_name: str) -> None:
    logger.warning(
        "Dask %s has changed %s; results are not affected, but the cluster may be slower",
        distributed.__version__,
        api_name,
    )
