"""The syntax of `--where`. Commands validate it without importing Polars."""

from collections import defaultdict
from collections.abc import Sequence

from annot.errors import UsageError


def parse_where_conditions(where: Sequence[str]) -> dict[str, list[str]]:
    """Group `COLUMN=VALUE` conditions by column.

    Args:
        where: The conditions. Column names that differ only in case refer to the same column.

    Returns:
        The accepted values of each column, under the first spelling of its name.

    Raises:
        UsageError: If a condition is malformed, or uses an operator other than `=`.
    """
    values_by_column = defaultdict(list)
    first_spellings: dict[str, str] = {}
    for condition in where:
        column, separator, value = str(condition).partition("=")
        column = column.strip()
        if not (separator and column):
            raise UsageError(f"--where takes COLUMN=VALUE, not {condition!r}")
        if column.endswith(("!", "<", ">", "~", "^")) or column.startswith("!"):
            raise UsageError(
                f"--where supports only equality, not {condition!r}; give one COLUMN=VALUE for "
                "each value to keep"
            )
        values_by_column[first_spellings.setdefault(column.casefold(), column)].append(value)
    return values_by_column
