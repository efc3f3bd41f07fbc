"""`annot refresh`."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from annot.cli.command_wrapper import wrap_command
from annot.cli.options import Cluster, Jobs, Tls
from annot.cli.output import ProgressBar
from annot.cli.parsing import CommandGroup
from annot.errors import AnnotError, UsageError
from annot.io.results import format_table_lines
from annot.workspace import Workspace

if TYPE_CHECKING:
    from annot.pipeline.definition import Pipeline
    from annot.pipeline.outcomes import RefreshResult
    from annot.pipeline.steps import ExecutionOptions

logger = logging.getLogger(__name__)
commands = CommandGroup()


@commands.command("refresh", epilog="Example: annot refresh examples/annot.toml")
@wrap_command
def run_refresh(
    workspace: Workspace,
    context: typer.Context,
    file: Annotated[
        Path,
        typer.Argument(metavar="PIPELINE.toml", help="The pipeline file, with one table per step."),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report what would run and why, and change nothing.")
    ] = False,
    watch: Annotated[
        bool,
        typer.Option("--watch", help="Refresh now, then on the file's schedule until stopped."),
    ] = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print the summary as one line of JSON.")
    ] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", help="Log failures only, and print no table.")
    ] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    tls: Tls = None,
) -> None:
    """Run the steps of a pipeline file whose inputs, options or algorithms have changed."""
    from annot.pipeline.definition import read_pipeline
    from annot.pipeline.runner import refresh_pipeline
    from annot.pipeline.steps import ExecutionOptions

    if dry_run and watch:
        raise UsageError("give --dry-run or --watch, not both")
    store, debug = context.params["store"], context.params["debug"]
    execution = ExecutionOptions(jobs, cluster, tls)
    level = logging.DEBUG if debug else logging.ERROR if quiet else logging.INFO
    with _log_with_timestamps(level), closing(ProgressBar()) as progress_bar:
        pipeline = read_pipeline(file)
        workspace = Workspace(store or pipeline.store or workspace.path, progress_bar.update)
        if watch:
            flags = {"--json": json, "--quiet": quiet, "--debug": debug}
            values = {**asdict(execution), "store": store}
            arguments = [flag for flag, is_set in flags.items() if is_set]
            arguments += [
                f"--{name}={value}" for name, value in values.items() if value is not None
            ]
            _watch_pipeline(pipeline, workspace, execution, arguments)
            return
        result = refresh_pipeline(pipeline, workspace.context, execution, dry_run)
        progress_bar.close()
        if json:
            print(result.to_json(), flush=True)
        elif not quiet:
            _print_outcomes(result)
        if result.failures:
            raise AnnotError(result.describe_failures())


def _watch_pipeline(
    pipeline: "Pipeline",
    workspace: Workspace,
    execution: "ExecutionOptions",
    arguments: Sequence[str],
) -> None:
    """Run `annot refresh` with `arguments` on the pipeline's schedule, until interrupted."""
    from annot.pipeline.validation import validate_pipeline
    from annot.pipeline.watch import Watcher

    program = [sys.executable, "-P", "-m", "annot"]
    watcher = Watcher(pipeline.file, [*program, "refresh", str(pipeline.file), *arguments])
    with suppress(KeyboardInterrupt):
        validate_pipeline(pipeline, workspace.context, execution)
        watcher.refresh_forever()
    logger.info("stopped")


def _print_outcomes(result: "RefreshResult") -> None:
    """Print the status of each step, then the changes to the signatures."""
    statuses = [(outcome.step, outcome.status, outcome.reason) for outcome in result.outcomes]
    sys.stdout.writelines(format_table_lines(["step", "status", "reason"], statuses))
    changes = [
        (outcome.step, description)
        for outcome in result.outcomes
        if (description := outcome.describe_signature_changes())
    ]
    if changes:
        sys.stdout.writelines(["\n", *format_table_lines(["step", "selected features"], changes)])
    sys.stdout.flush()


def _format_timestamp() -> str:
    """Return the time with which a log line starts, or nothing on a terminal."""
    now = datetime.now().astimezone().isoformat(timespec="seconds")
    return "" if sys.stderr.isatty() else f"{now} "


class _TimestampLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "note: ", logging.ERROR: "error: "}.get(record.levelno, "")
        print(_format_timestamp() + prefix + self.format(record), file=sys.stderr)


@contextmanager
def _log_with_timestamps(level: int) -> Iterator[None]:
    root_logger = logging.getLogger("annot")
    previous_handlers, previous_level = root_logger.handlers, root_logger.level
    root_logger.handlers = [_TimestampLogHandler()]
    root_logger.setLevel(level)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        # `wrap_command` completes this line with the error.
        print(_format_timestamp(), end="", file=sys.stderr)
        raise
    finally:
        root_logger.handlers = previous_handlers
        root_logger.setLevel(previous_level)
