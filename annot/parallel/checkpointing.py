"""Checkpoints of a long run's finished partitions, from which the same command can resume.

A result's key is a digest of the build id, the function and both of its arguments, so a result is
reused only for an identical computation.
"""

import logging
import math
import pickle
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from xxhash import xxh3_128_digest

from annot.errors import format_count
from annot.parallel.build_id import get_build_id
from annot.parallel.checkpoint_file import CheckpointFile
from annot.parallel.executor import Executor, Partition, Result, Shared
from annot.parallel.serialization import SerializedValue, deserialize

logger = logging.getLogger(__name__)

# No result is saved until the run has lasted this long.
MIN_RUN_SECONDS = 2.0
# Beyond these limits, a result is cheaper to recompute than to save.
MAX_TIME_FRACTION = 0.1
MAX_BYTES_PER_SECOND = 10e6

_MAX_FREE_DISK_FRACTION = 0.25
_MISSING: Any = object()

# Returns the checkpoint key of a partition, or None if the computation cannot be serialized.
_KeyFunction = Callable[[Any], bytes | None]


class CheckpointingExecutor:
    """An executor that saves the results of another one, and reuses those of an interrupted run.

    It is a context manager, which deletes the checkpoint when its block succeeds.

    Args:
        executor: Computes the results that the checkpoint does not have.
        path: The checkpoint file. If it cannot be opened, the run continues with a warning.
    """

    def __init__(self, executor: Executor, path: Path) -> None:
        self.is_local = executor.is_local
        self._executor, self._path = executor, path
        self._file: CheckpointFile | None = None
        self._start_time = time.monotonic()
        self._saving_seconds, self._saved_bytes, self._max_bytes = 0.0, 0, math.inf
        self._reused_count = 0
        if path.exists():
            self._open_file()
        self._is_resumed = bool(self._file and self._file.keys)
        if self._is_resumed:
            logger.info("resuming an interrupted run, where its inputs and options are unchanged")

    @property
    def jobs(self) -> int:
        """The number of partitions that run at once."""
        return self._executor.jobs

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if self._file is None:
            return
        is_resumable = bool(error_type and self._file.keys)
        self._file.close(delete=not is_resumable)
        if is_resumable:
            saved = format_count(len(self._file.keys), "finished partition")
            logger.info("%s saved; run the same command again to resume", saved)
        elif self._reused_count and not error_type:
            reused = format_count(self._reused_count, "partition")
            logger.info("reused %s of an interrupted run", reused)

    def map(
        self,
        function: Callable[[Shared, Partition], Result],
        shared: Shared,
        partitions: Iterable[Partition],
    ) -> Iterator[Result]:
        """Yield the saved or computed result of each partition, in order; see `Executor.map`."""
        compute_key, remaining = _create_key_function(function, shared), iter(partitions)
        # The caller may stop early, so nothing is computed before the first missing result.
        for first_missing in remaining:
            if (result := self._find_result(compute_key, first_missing)) is _MISSING:
                break
            self._reused_count += 1
            yield result
        else:
            return
        # The partitions that were read but not yet yielded: (key, None) if the result is saved,
        # else (None, partition). Saved results are read again in their turn, to bound memory.
        pending: deque[tuple[bytes | None, Any]] = deque([(None, first_missing)])

        def iter_missing_partitions() -> Iterator[Partition]:
            yield first_missing
            for partition in remaining:
                if self._find_result(compute_key, partition) is _MISSING:
                    pending.append((None, partition))
                    yield partition
                else:
                    pending.append((compute_key(partition), None))

        def pop_saved_results() -> Iterator[Result]:
            while self._file and pending and (key := pending[0][0]):
                pending.popleft()
                self._reused_count += 1
                yield deserialize(self._file.read(key), is_trusted=False)

        missing_partitions: Iterable[Partition] = iter_missing_partitions()
        if isinstance(partitions, Collection):
            missing_partitions = list(missing_partitions)
        for result in self._executor.map(function, shared, missing_partitions):
            yield from pop_saved_results()
            self._save_result(compute_key, pending.popleft()[1], result)
            yield result
        yield from pop_saved_results()

    def _find_result(self, compute_key: _KeyFunction, partition: object) -> Any:
        """Return the saved result of `partition`, or `_MISSING`."""
        key = compute_key(partition) if self._is_resumed else None
        if key and self._file and key in self._file.keys:
            # The file is untrusted: a result that fails to decode in any way is recomputed.
            with suppress(Exception):
                return deserialize(self._file.read(key), is_trusted=False)
        return _MISSING

    def _save_result(self, compute_key: _KeyFunction, partition: object, result: object) -> None:
        """Save `result` if it is plain data and the time and size limits allow it."""
        elapsed = time.monotonic() - self._start_time
        if elapsed < MIN_RUN_SECONDS or self._saving_seconds > MAX_TIME_FRACTION * elapsed:
            return
        if self._file is None and self._max_bytes:
            self._open_file()
        if self._file is None:
            return
        start_time = time.thread_time()
        available_bytes = min(MAX_BYTES_PER_SECOND * elapsed, self._max_bytes) - self._saved_bytes
        if (
            (serialized := _try_serialize(result))
            and serialized.is_plain_data
            and serialized.byte_count <= available_bytes
            and (key := compute_key(partition))
        ):
            self._file.write(key, serialized.to_bytes())
            self._saved_bytes += serialized.byte_count
        self._saving_seconds += time.thread_time() - start_time

    def _open_file(self) -> None:
        try:
            self._file = CheckpointFile(self._path)
            self._max_bytes = _MAX_FREE_DISK_FRACTION * shutil.disk_usage(self._path).free
        except (OSError, sqlite3.Error) as error:
            is_locked = isinstance(error, BlockingIOError)
            reason = "another run is computing the same object" if is_locked else error
            logger.warning("this run cannot be resumed: %s", reason)
            self._max_bytes = 0


def _create_key_function(function: object, shared: object) -> _KeyFunction:
    """Return the key function of one map. `shared` is hashed once, when a key is first needed."""

    @cache
    def compute_map_digest() -> str | None:
        serialized = _try_serialize((get_build_id(), function, shared))
        return serialized.digest if serialized else None

    def compute_key(partition: object) -> bytes | None:
        if (map_digest := compute_map_digest()) and (serialized := _try_serialize(partition)):
            return xxh3_128_digest(f"{map_digest}{serialized.digest}".encode())
        return None

    return compute_key


def _try_serialize(value: object) -> SerializedValue | None:
    """Return None for a value that only threads can use, such as a lambda."""
    try:
        return SerializedValue(value)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
