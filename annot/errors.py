"""The errors that annot raises, and the checks and formatting that their messages share."""

from collections.abc import Collection, Iterable
from itertools import islice
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl


class AnnotError(Exception):
    """The base class of annot's errors. A message names the cause and, if any, the remedy."""


class InputError(AnnotError, ValueError):
    """The input data are invalid, or unsuitable for the command."""

    @classmethod
    def from_line(cls, path: Path, line: int, problem: str) -> "InputError":
        """Return an error that reports `problem` at the 1-based `line` of the file `path`."""
        return cls(f"{path}, line {line}: {problem}")


class UsageError(AnnotError, ValueError):
    """An argument or option is invalid, whatever the data."""


class StoreError(AnnotError):
    """The store is missing or damaged, or rejects the change."""


class ClusterError(AnnotError):
    """The cluster is unreachable, rejects this process, or cannot run the work."""


class ClusterUnavailableError(ClusterError):
    """The cluster's scheduler does not respond, or it has no workers."""


class RefreshError(AnnotError):
    """Some steps of a refresh failed. The steps that did not depend on them have run.

    Attributes:
        steps: The frame that `Workspace.refresh` would have returned.
    """

    steps: "pl.DataFrame"


def describe_error(error: BaseException) -> str:
    """Return the message to show the user for any `error`, expected or not."""
    if isinstance(error, AnnotError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"unexpected {type(error).__name__}: {error}; --debug shows the traceback"


def require_integer(name: str, value: object, low: int, high: int) -> None:
    """Raise `UsageError` unless `value`, of the option `name`, is an integer in [`low`, `high`]."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise UsageError(f"{name} must be an integer from {low:,} to {high:,}, not {value!r}")


def require_fraction(name: str, value: object) -> None:
    """Raise `UsageError` unless `value`, of the option `name`, is strictly between 0 and 1."""
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise UsageError(f"{name} must lie between 0 and 1, not {value!r}")


def require_number(name: str, value: object, low: float, high: float) -> None:
    """Raise `UsageError` unless `value`, of the option `name`, is a number in [`low`, `high`]."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise UsageError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")


def require_one_of(name: str, value: object, choices: Collection[str]) -> None:
    """Raise `UsageError` unless `value`, of the option `name`, is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise UsageError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def format_names(names: Iterable[str], max_count: int = 5) -> str:
    """Return the first `max_count` of `names`, quoted, followed by `...` if there are more."""
    quoted = [repr(name) for name in islice(names, max_count + 1)]
    return ", ".join([*quoted[:max_count], "..."] if len(quoted) > max_count else quoted)


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by the singular or plural of `noun`, as in `1,200 genes`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
