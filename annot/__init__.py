"""annot: find the features that mark a biological signal, and query them with SQL."""

import os
from collections.abc import Callable

from annot.errors import (
    AnnotError,
    ClusterError,
    InputError,
    RefreshError,
    StoreError,
    UsageError,
)
from annot.version import __version__
from annot.workspace import Workspace

__all__ = [
    "AnnotError",
    "ClusterError",
    "InputError",
    "RefreshError",
    "StoreError",
    "UsageError",
    "Workspace",
    "__version__",
    "open",
]


def open(
    path: str | os.PathLike[str] | None = None, progress: Callable[[int, int], None] | None = None
) -> Workspace:
    """Return the workspace of a store. The first load creates the store.

    Args:
        path: The store's directory. Default: `$ANNOT_STORE`, else `./annot-store`.
        progress: Called during long commands with the completed and the total number of steps.
    """
    return Workspace(path, progress)
