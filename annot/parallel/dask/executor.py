"""The `Executor` protocol on the workers of a Dask cluster."""

import math
import uuid
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice, pairwise
from typing import Any, NamedTuple

from dask.task_spec import TaskRef

from annot.parallel.dask.internals import create_queued_task
from annot.parallel.dask.session import ClusterSession
from annot.parallel.dask.tasks import BatchResult, SharedBuffer, load_buffer, run_batch
from annot.parallel.executor import Partition, Result, Shared
from annot.parallel.serialization import SerializedValue, deserialize

# The serial cost of one task, in this process and the scheduler.
_TASK_OVERHEAD_SECONDS = 0.003
# To amortize that cost, short partitions are grouped into batches, up to these limits.
MAX_BATCH_SECONDS = 0.25
_MAX_BATCH_BYTES = 8 << 20
_MAX_BATCH_PARTITIONS = 1024
# A buffer of at least this size is uploaded as a separate task, which later maps can reuse.
_MIN_CACHED_BUFFER_BYTES = 64 << 10


class _PartitionCost(NamedTuple):
    """The run time and traffic of one partition. Until one is measured, it is assumed long."""

    seconds: float = 3600
    byte_count: float = 0

    @property
    def batch_size(self) -> int:
        """The number of such partitions that fit in a batch."""
        batch_fraction = max(self.seconds / MAX_BATCH_SECONDS, self.byte_count / _MAX_BATCH_BYTES)
        return max(1, min(int(1 / batch_fraction), _MAX_BATCH_PARTITIONS))


class _Job(NamedTuple):
    """The futures of a map's function and shared argument, and of their buffers by digest."""

    future: Any
    buffer_futures: dict[str, Any]


class _PendingBatch(NamedTuple):
    future: Any
    partition_count: int
    sent_bytes: int


def compute_optimal_task_count(work_seconds: float) -> int:
    """Return the n that minimizes `n * _TASK_OVERHEAD_SECONDS + work_seconds / n`."""
    return 1 + int(math.sqrt(work_seconds / _TASK_OVERHEAD_SECONDS))


class DaskExecutor:
    """Runs partitions, in batches, on the workers of the cluster that `session` is connected to.

    Raises:
        ClusterUnavailableError: If no worker joins within the wait timeout.
    """

    is_local = False

    def __init__(self, session: ClusterSession) -> None:
        session.wait_for_worker()
        self._session = session
        self._buffer_cache = _RemoteBufferCache(session)
        # The latest measurement, by function name.
        self._costs: defaultdict[str, _PartitionCost] = defaultdict(_PartitionCost)
        self._sent_bytes = self._received_bytes = 0

    @property
    def jobs(self) -> int:
        """The total number of worker threads."""
        return self._session.thread_count

    @property
    def transferred_bytes(self) -> tuple[int, int]:
        """The bytes sent to the scheduler and received from it, excluding Dask's own messages."""
        return self._sent_bytes + self._buffer_cache.sent_bytes, self._received_bytes

    def map(
        self,
        function: Callable[[Shared, Partition], Result],
        shared: Shared,
        partitions: Iterable[Partition],
    ) -> Iterator[Result]:
        """Yield the result of each partition, in order; see `Executor.map`."""
        remaining = iter(partitions)
        name = getattr(getattr(function, "func", function), "__name__", "function").strip("_")
        job = self._buffer_cache.upload_job(SerializedValue((function, shared)))
        # A later map may reuse the partitions of a collection. Those of a stream are used once,
        # and its consumer may stop early, so its read-ahead starts small and grows.
        is_collection = isinstance(partitions, Collection)
        submitted_count = completed_count = 0
        pending: deque[_PendingBatch] = deque()
        try:
            while True:
                group_size = self._costs[name].batch_size * self.jobs
                if not is_collection:
                    group_size = min(group_size, self.jobs + completed_count)
                while submitted_count - completed_count <= 2 * group_size and (
                    group := list(islice(remaining, group_size))
                ):
                    pending += self._submit_batches(name, job, group, is_collection)
                    submitted_count += len(group)
                if not pending:
                    return
                for batch, reply in self._gather_next_batches(pending):
                    result: BatchResult = deserialize(reply, is_trusted=True)
                    self._received_bytes += len(reply)
                    completed_count += batch.partition_count
                    self._costs[name] = _PartitionCost(
                        result.seconds / batch.partition_count,
                        (batch.sent_bytes + len(reply)) / batch.partition_count,
                    )
                    yield from result.results
                    if result.error:
                        raise result.error
        finally:
            # Dask cancels a task when its future is released.
            pending.clear()

    def _submit_batches(
        self, name: str, job: _Job, partitions: list[Any], cache_buffers: bool
    ) -> list[_PendingBatch]:
        """Submit one batch for each thread, or fewer if the task overhead would dominate."""
        cost, partition_count = self._costs[name], len(partitions)
        min_batch_count = math.ceil(partition_count / cost.batch_size)
        optimal_count = compute_optimal_task_count(partition_count * cost.seconds)
        batch_count = min(self.jobs, partition_count, max(min_batch_count, optimal_count))
        bounds = (partition_count * index // batch_count for index in range(batch_count + 1))
        tasks, sizes, retained_futures = {}, [], []
        for start, end in pairwise(bounds):
            serialized, buffer_futures = SerializedValue(partitions[start:end]), job.buffer_futures
            if cache_buffers:
                buffer_futures = buffer_futures | self._buffer_cache.upload_buffers(serialized)
            batch, key = serialized.to_bytes(buffer_futures), f"{name}-{uuid.uuid4().hex}"
            buffer_refs = (TaskRef(future.key) for future in buffer_futures.values())
            tasks[key] = create_queued_task(
                key, run_batch, TaskRef(job.future.key), batch, list(buffer_futures), *buffer_refs
            )
            sizes.append((end - start, len(batch)))
            # Dask would delete a buffer whose future is released before the tasks are submitted.
            retained_futures.append(buffer_futures)
            self._sent_bytes += len(batch)
        with self._session.translate_errors():
            futures = self._session.client.get(tasks, list(tasks), sync=False, fifo_timeout=0)
        return [_PendingBatch(future, *size) for future, size in zip(futures, sizes, strict=True)]

    def _gather_next_batches(
        self, pending: deque[_PendingBatch]
    ) -> Iterable[tuple[_PendingBatch, bytes]]:
        """Pop the first batch and the finished ones that follow it, and fetch their replies."""
        batches = [pending.popleft()]
        while pending and pending[0].future.done():
            batches.append(pending.popleft())
        return zip(batches, self._session.gather([batch.future for batch in batches]), strict=True)


class _RemoteBufferCache:
    """The buffers on the cluster, by digest. Each stays while the array that it encodes exists."""

    def __init__(self, session: ClusterSession) -> None:
        self.sent_bytes = 0
        self._session = session
        self._futures: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        # By the id of an array or data frame: a reference to it, and its latest content's future.
        self._owners: dict[int, tuple[weakref.ref, Any]] = {}
        # Retained because the next map often has the same job.
        self._latest_job: _Job | None = None

    def upload_job(self, serialized: SerializedValue) -> _Job:
        """Upload a map's function and shared argument, and release the buffers of freed arrays."""
        buffer_futures = self.upload_buffers(serialized)
        future = self._upload(serialized.digest, serialized.to_bytes(buffer_futures))
        self._latest_job = _Job(future, buffer_futures)
        self._owners = {key: entry for key, entry in self._owners.items() if entry[0]() is not None}
        return self._latest_job

    def upload_buffers(self, serialized: SerializedValue) -> dict[str, Any]:
        """Upload the large buffers that the cluster lacks; return all futures by digest."""
        futures = {
            digest: self._upload(digest, data)
            for digest, data in serialized.buffers.items()
            if len(data) >= _MIN_CACHED_BUFFER_BYTES
        }
        for digest in futures.keys() & serialized.buffer_owners.keys():
            owner = serialized.buffer_owners[digest]
            self._owners[id(owner)] = weakref.ref(owner), futures[digest]
        return futures

    def _upload(self, digest: str, data: Any) -> Any:
        if (future := self._futures.get(digest)) is None:
            with self._session.translate_errors():
                future = self._session.client.submit(load_buffer, SharedBuffer(data), pure=False)
            self._futures[digest] = future
            self.sent_bytes += len(data)
        return future
