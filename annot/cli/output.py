"""Messages and the progress bar, on standard error."""

import logging
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class StderrLogHandler(logging.Handler):
    """Prints log records to whatever `sys.stderr` is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        """Print `record`, with the prefix `note:` if it is a warning."""
        prefix = "note: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr)


class ProgressBar:
    """A progress bar that is drawn only on a terminal, and erased when the work is complete."""

    def __init__(self) -> None:
        self._bar: Progress | None = None

    def update(self, completed: int, total: int) -> None:
        """Show that `completed` of `total` steps are done."""
        if completed >= total:
            self.close()
        elif sys.stderr.isatty():
            self._bar = self._bar or _start_bar()
            self._bar.update(self._bar.task_ids[0], completed=completed, total=total)

    def close(self) -> None:
        """Erase the bar, if it is shown."""
        if self._bar:
            self._bar.stop()
            self._bar = None


def _start_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("working")
    bar.start()
    return bar
