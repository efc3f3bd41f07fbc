"""Refreshing a pipeline on its schedule."""

import logging
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from annot.errors import AnnotError, UsageError
from annot.pipeline.definition import Pipeline, read_pipeline
from annot.pipeline.schedule import Schedule

logger = logging.getLogger(__name__)

# Polling detects a suspended machine, a change of the system clock and an edited file.
POLL_INTERVAL_SECONDS = 5.0


class Watcher:
    """Starts each refresh as a new process, which loads the current code and may crash alone.

    Args:
        pipeline_file: The file, which is reread while waiting.
        refresh_arguments: The command line of one refresh.
    """

    def __init__(self, pipeline_file: Path, refresh_arguments: Sequence[str]) -> None:
        self._pipeline_file = pipeline_file
        self._refresh_arguments = refresh_arguments
        self._schedule = _require_schedule(read_pipeline(pipeline_file))
        self._last_error: str | None = None
        self._is_file_invalid = False

    def refresh_forever(self) -> None:
        """Refresh now and at each scheduled time, until a KeyboardInterrupt."""
        while True:
            if self._is_file_invalid:
                logger.error("the refresh is skipped until %s is fixed", self._pipeline_file)
            else:
                self._run_refresh()
            self.wait_until_due()

    def wait_until_due(self) -> None:
        """Sleep until the next scheduled time, following any edits to the schedule."""
        announced_time = None
        while True:
            self._reload_schedule()
            now = time.time()
            if announced_time is not None and now >= announced_time:
                return
            if (due_time := self._schedule.find_next_time(now)) != announced_time:
                logger.info("next refresh at %s", self._schedule.format_time(due_time))
                announced_time = due_time
            time.sleep(min(due_time - now, POLL_INTERVAL_SECONDS))

    def _run_refresh(self) -> None:
        process = subprocess.Popen(self._refresh_arguments, stdin=subprocess.DEVNULL)
        try:
            if (exit_code := process.wait()) < 0:
                logger.error("the refresh was killed: %s", signal.strsignal(-exit_code))
        finally:
            process.terminate()
            process.wait()

    def _reload_schedule(self) -> None:
        """Reread the file. On an error, log it once and keep the last schedule."""
        pipeline = None
        try:
            pipeline = read_pipeline(self._pipeline_file)
            self._schedule, self._last_error = _require_schedule(pipeline), None
        except AnnotError as error:
            if str(error) != self._last_error:
                logger.error("%s; keeping the last schedule", error)
            self._last_error = str(error)
        self._is_file_invalid = pipeline is None


def _require_schedule(pipeline: Pipeline) -> Schedule:
    if pipeline.schedule is None:
        raise UsageError(
            f'--watch needs a line such as schedule = "30 2 * * *" at the top of {pipeline.file}'
        )
    return pipeline.schedule
