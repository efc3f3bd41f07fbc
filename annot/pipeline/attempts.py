"""Marker files that keep a step that kills the process from blocking the other steps forever."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from annot.pipeline.definition import Pipeline
from annot.pipeline.steps import Step
from annot.store.checkpoints import get_attempt_marker_path
from annot.store.layout import StoreLayout

logger = logging.getLogger(__name__)


def postpone_interrupted_steps(pipeline: Pipeline, layout: StoreLayout) -> list[Step]:
    """Return the steps of `pipeline`, with those interrupted on the store `layout` last.

    A step's dependents move with it. Among several interrupted steps, the most recent is last.
    """
    interruption_times: dict[Step, int] = {}
    for step, prerequisites in pipeline.steps.items():
        latest_time = max((interruption_times[other] for other in prerequisites), default=0)
        with suppress(OSError):
            marker_time = get_attempt_marker_path(layout, str(step)).lstat().st_mtime_ns
            latest_time = max(latest_time, marker_time)
            logger.warning("an earlier refresh ended during %s, so other steps go first", step)
        interruption_times[step] = latest_time
    return sorted(pipeline.steps, key=interruption_times.__getitem__)


@contextmanager
def mark_attempt(step: Step, layout: StoreLayout) -> Iterator[bool]:
    """Keep a marker for `step` in the store `layout` until the body returns normally.

    Yields:
        Whether the previous attempt left its marker, and so was interrupted.
    """
    marker = get_attempt_marker_path(layout, str(step))
    was_interrupted = marker.exists()
    # The step itself reports a full disk.
    with suppress(OSError):
        marker.parent.mkdir(exist_ok=True)
        marker.unlink(missing_ok=True)
        marker.touch(exist_ok=False)
    yield was_interrupted
    with suppress(OSError):
        marker.unlink()
