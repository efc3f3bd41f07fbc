"""Run work as a list of pure partitions, with results that do not depend on the worker count."""

from annot.parallel.executor import (
    Executor,
    ProgressCallback,
    ThreadExecutor,
    ignore_progress,
    limit_blas_threads,
)

__all__ = [
    "Executor",
    "ProgressCallback",
    "ThreadExecutor",
    "ignore_progress",
    "limit_blas_threads",
]
