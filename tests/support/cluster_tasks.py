"""Functions that the tests run on a scheduler or a worker, which import this module."""

import asyncio
import os
import time

from annot.errors import require_integer


def list_worker_pids(dask_scheduler):
    return [worker.pid for worker in dask_scheduler.workers.values()]


def list_fetched_keys(dask_worker):
    return [key for transfer in dask_worker.transfer_incoming_log for key in transfer["keys"]]


def get_task_state(key, dask_worker):
    task = dask_worker.state.tasks.get(key)
    return task and task.state


def get_worker_message_interval(dask_worker):
    return dask_worker.batched_stream.interval


def list_scheduler_message_intervals(dask_scheduler):
    return [stream.interval for stream in dask_scheduler.stream_comms.values()]


def pause_transfers(dask_worker):
    """Keep the worker's incoming transfers in flight until `resume_transfers`."""
    dask_worker.resume_event, original_gather_dep = asyncio.Event(), dask_worker.gather_dep

    async def gather_dep(*arguments, **options):
        event = await original_gather_dep(*arguments, **options)
        await asyncio.wait_for(dask_worker.resume_event.wait(), 300)
        return event

    dask_worker.gather_dep = gather_dep


def resume_transfers(dask_worker):
    del dask_worker.gather_dep
    dask_worker.resume_event.set()


def fail_transfers():
    """Make every transfer from another worker to this one fail with a network error."""
    import distributed.worker

    async def refuse_connection(*_, **__):
        raise ConnectionRefusedError

    distributed.worker.get_data_from_worker = refuse_connection


def get_pid(_):
    return os.getpid()


def sleep_and_sum(arrays, partition):
    time.sleep(0.05)
    return os.getpid(), sum(array.sum() for array in (*arrays, partition))


def sleep_unless_first(seconds, partition):
    time.sleep(seconds * (partition > 0))


def count_library_threads(*_):
    import numba
    import polars
    import scipy.linalg  # noqa: F401
    from threadpoolctl import threadpool_info

    blas_thread_counts = [pool["num_threads"] for pool in threadpool_info()]
    return [*blas_thread_counts, polars.thread_pool_size(), numba.config.NUMBA_NUM_THREADS]


def validate_integer(max_value, value):
    require_integer("value", value, 0, max_value)
    return value
