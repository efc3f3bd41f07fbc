"""What all commands share: `--store`, `--debug`, logging, the progress bar and exit codes."""

import functools
import inspect
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import typer

from annot.cli.interrupts import InterruptHandler
from annot.cli.options import Debug, Store
from annot.cli.output import ProgressBar, StderrLogHandler
from annot.errors import UsageError, describe_error, require_integer
from annot.parallel.executor import MAX_JOBS
from annot.workspace import Workspace

EXIT_FAILURE, EXIT_USAGE, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 1, 2, 130, 141


def wrap_command(function: Callable[..., None]) -> Callable[..., None]:
    """Turn `function` into a Typer callback that takes `--debug` and maps errors to exit codes.

    If `function` has a parameter `workspace`, the callback takes `--store` and opens that store.
    """
    parameters = dict(inspect.signature(function).parameters)
    takes_workspace = parameters.pop("workspace", None) is not None

    @functools.wraps(function)
    def run_wrapped(*, store: Path | None = None, debug: bool, **arguments: Any) -> None:
        with _exit_on_error(debug), closing(ProgressBar()) as progress_bar, _log_to_stderr():
            _limit_polars_threads(arguments.get("jobs"))
            if takes_workspace:
                arguments["workspace"] = Workspace(store, progress_bar.update)
            function(**arguments)
            sys.stdout.flush()

    keyword = inspect.Parameter.KEYWORD_ONLY
    if takes_workspace:
        parameters["store"] = inspect.Parameter("store", keyword, default=None, annotation=Store)
    parameters["debug"] = inspect.Parameter("debug", keyword, default=False, annotation=Debug)
    set_parameters(run_wrapped, list(parameters.values()))
    return run_wrapped


def set_parameters(function: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    """Give `function` the signature `parameters`, from which Typer reads a command's options."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}


def _limit_polars_threads(jobs: int | None) -> None:
    """Apply `jobs` to Polars, which sizes its thread pool when it is first imported."""
    if jobs is not None:
        require_integer("jobs", jobs, 1, MAX_JOBS)
        if "polars" not in sys.modules:
            os.environ["POLARS_MAX_THREADS"] = str(jobs)


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("annot"), StderrLogHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _exit_on_error(debug: bool) -> Iterator[None]:
    """Print an error as one line and exit with its code; with `debug`, let it propagate."""
    with InterruptHandler() as interrupt_handler:
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(EXIT_BROKEN_PIPE) from None
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            if debug:
                raise
            # DuckDB, Polars and numba each turn an interrupt into an error of their own.
            if interrupt_handler.was_interrupted:
                print("interrupted", file=sys.stderr)
                raise typer.Exit(EXIT_INTERRUPTED) from None
            print(f"error: {describe_error(error)}", file=sys.stderr)
            raise typer.Exit(
                EXIT_USAGE if isinstance(error, UsageError) else EXIT_FAILURE
            ) from None
