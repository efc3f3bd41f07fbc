"""The paths of the files that uncommitted work leaves in a store for its next attempt."""

import hashlib
from pathlib import Path

from annot.store.layout import StoreLayout

_CHECKPOINT_SUFFIX = ".partitions"
_ATTEMPT_MARKER_SUFFIX = ".attempt"


def get_checkpoint_path(layout: StoreLayout, result_name: str) -> Path:
    """Return the path, in `layout`, of the checkpoint of the run that computes `result_name`."""
    return layout.unfinished_directory / (_compute_file_stem(result_name) + _CHECKPOINT_SUFFIX)


def list_checkpoints(layout: StoreLayout) -> list[Path]:
    """Return the sorted paths of the checkpoints in `layout`, whatever their format."""
    return sorted(layout.unfinished_directory.glob(f"*{_CHECKPOINT_SUFFIX}"))


def get_attempt_marker_path(layout: StoreLayout, step: str) -> Path:
    """Return the path, in `layout`, of an empty file that exists until pipeline `step` ends."""
    return layout.unfinished_directory / (_compute_file_stem(step) + _ATTEMPT_MARKER_SUFFIX)


def _compute_file_stem(key: str) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()[:32]
