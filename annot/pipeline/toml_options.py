"""Parsing the values of declared options from a table of the pipeline file."""

import operator
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from annot.commands.options import REQUIRED, Option
from annot.errors import UsageError

_TYPE_DESCRIPTIONS = {str: "text", int: "an integer", float: "a number", bool: "true or false"}


def parse_options(
    table: Mapping[str, Any], options: Mapping[str, Option], other_names: Collection[str] = ()
) -> dict[str, Any]:
    """Check the keys and the values of a TOML table.

    Args:
        table: The values as written.
        options: The options that the table may hold.
        other_names: Further names to suggest for a misspelled key.

    Returns:
        The values, converted to their options' types. Paths stay as written.

    Raises:
        UsageError: A key is unknown, a required option is missing, or a value is invalid.
    """
    for name in table:
        require_known_name(name, [*options, *other_names], "option")
    if missing_names := list_missing_options(table, options):
        raise UsageError(f"missing required option {' and '.join(map(repr, missing_names))}")
    return {name: _parse_value(options[name], value) for name, value in table.items()}


def list_missing_options(table: Mapping[str, Any], options: Mapping[str, Option]) -> list[str]:
    """Return the names of the required `options` that `table` lacks."""
    return [name for name in options if options[name].default is REQUIRED and name not in table]


def require_known_name(name: str, known_names: Sequence[str], noun: str) -> None:
    """Raise `UsageError`, with a suggestion, if the `noun` `name` is not in `known_names`."""
    if name not in known_names:
        matches = get_close_matches(name, known_names, 1)
        remedy = (
            f"did you mean {matches[0]!r}?" if matches else f"there are {', '.join(known_names)}"
        )
        raise UsageError(f"there is no {noun} {name!r}; {remedy}")


def get_toml_types(option: Option) -> tuple[Any, ...]:
    """Return the types that TOML can give for the value of `option`."""
    equivalents = {Path: str, Sequence[str]: list[str]}
    types = tuple(equivalents.get(value_type, value_type) for value_type in option.value_types)
    return (*types, list[str]) if option.is_repeated else types


def accepts_integer_as_text(option: Option) -> bool:
    """Return whether `option` is text that may be unquoted, since `k = 3` means `--k 3`."""
    return str in option.value_types and int not in option.value_types


@cache
def create_type_adapter(types: tuple[Any, ...]) -> TypeAdapter:
    """Return pydantic's validator for the union of `types`."""
    return TypeAdapter(reduce(operator.or_, types))


def _parse_value(option: Option, value: Any) -> Any:
    if accepts_integer_as_text(option) and type(value) is int:
        value = str(value)
    types = get_toml_types(option)
    try:
        value = create_type_adapter(types).validate_python(value, strict=True)
    except ValidationError:
        expected = " or ".join(map(_describe_type, types))
        is_quoted = isinstance(value, str) and {int, float, bool} & set(types)
        actual = f"the text {value!r}" if is_quoted else repr(value)
        raise UsageError(f"{option.name} must be {expected}, not {actual}") from None
    option.validate_value(value)
    return value


def _describe_type(value_type: Any) -> str:
    if get_origin(value_type) is Literal:
        return " or ".join(map(repr, get_args(value_type)))
    return "a list of text" if get_origin(value_type) is list else _TYPE_DESCRIPTIONS[value_type]
