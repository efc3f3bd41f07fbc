"""Options that the commands of several subjects share."""

from typing import Any

from annot.commands.options import declare_argument, declare_option
from annot.parallel.executor import MAX_JOBS
from annot.parallel.seeds import MAX_SEED

SEED_BOUNDS = (0, MAX_SEED)


def declare_name(noun: str) -> Any:
    """Declare the positional name of the result, which the help calls a `noun`."""
    return declare_argument(f"Name of the {noun} to create.", "NAME")


def declare_seed() -> Any:
    """Declare `--seed`."""
    return declare_option(0, "Random seed.", bounds=SEED_BOUNDS)


def declare_jobs() -> Any:
    """Declare `--jobs`."""
    return declare_option(
        None,
        "Number of threads, which does not change the result. Default: all cores.",
        bounds=(1, MAX_JOBS),
        affects_result=False,
    )


def declare_where() -> Any:
    """Declare `--where`."""
    return declare_option(
        (),
        "Keep only the rows with this value. May repeat: a row must then have one of the values "
        "given for each column.",
        "COLUMN=VALUE",
    )
