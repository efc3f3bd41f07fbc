"""The tasks that run on workers, and the data that they share."""

import time
import traceback
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from annot.parallel.serialization import SerializedValue, deserialize

_CACHE_LINE_BYTES = 64


class SharedBuffer:
    """A copy of bytes that several batches need, aligned to a cache line on every host.

    Attributes:
        data: The bytes, as a uint8 array.
        cached_value: The value that the bytes encode, once a batch has deserialized it.
    """

    def __init__(self, data: Any) -> None:
        data = np.frombuffer(data, np.uint8)
        allocation = np.empty(len(data) + _CACHE_LINE_BYTES, np.uint8)
        self.data = allocation[-allocation.ctypes.data % _CACHE_LINE_BYTES :][: len(data)]
        self.data[:] = data
        self.cached_value: Any = None

    def __reduce__(self) -> tuple:
        return SharedBuffer, (self.data,)

    def __sizeof__(self) -> int:
        return len(self.data)

    def __dask_tokenize__(self) -> str:
        """Return a random token, so that Dask does not hash the bytes."""
        return uuid.uuid4().hex


class BatchResult(NamedTuple):
    """The results of a batch up to its first failed partition, that error, and the run time."""

    results: list
    error: Exception | None
    seconds: float


def load_buffer(buffer: SharedBuffer) -> SharedBuffer:
    """Return `buffer`. Dask can recompute a task's result, but not lost scattered data."""
    return buffer


def run_batch(
    job: SharedBuffer, batch: bytes, digests: Sequence[str], *buffers: SharedBuffer
) -> bytes:
    """Apply a map's function to a batch of partitions, and return a serialized `BatchResult`.

    Args:
        job: The serialized pair of the function and its shared argument.
        batch: The serialized list of partitions.
        digests: The digest of each of `buffers`.
        *buffers: The large buffers that were excluded from `job` and `batch`.
    """
    data_by_digest = {digest: buffer.data for digest, buffer in zip(digests, buffers, strict=True)}
    if job.cached_value is None:
        job.cached_value = deserialize(job.data, data_by_digest, is_trusted=True)
    (function, shared), start_time = job.cached_value, time.perf_counter()
    results, error = [], None
    try:
        for partition in deserialize(batch, data_by_digest, is_trusted=True):
            results.append(function(shared, partition))
    except Exception as raised:
        error = raised
        error.add_note("On a worker:\n" + "".join(traceback.format_tb(error.__traceback__)))
    return SerializedValue(BatchResult(results, error, time.perf_counter() - start_time)).to_bytes()
