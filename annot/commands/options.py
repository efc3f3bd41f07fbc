"""Typed options: the dataclass fields from which the CLI, the schema and validation are built."""

import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from annot.errors import UsageError, require_integer, require_number, require_one_of
from annot.store.kinds import ObjectKind

# The default of an option that has none.
REQUIRED: Any = MISSING


def declare_option(
    default: Any,
    help: str,
    metavar: str | None = None,
    *,
    choices: Collection[str] | None = None,
    bounds: tuple[float, float] | None = None,
    kind: ObjectKind | None = None,
    is_reference: bool = False,
    affects_result: bool = True,
    is_positional: bool = False,
) -> Any:
    """Declare a dataclass field as an option of a command or of a selection method.

    The field's annotation gives the option's type: `str`, `int`, `float`, `bool` or `Path`, a
    union of these, or `Sequence[str]` or `Sequence[Path]` for an option that may repeat.

    Args:
        default: The value when the option is omitted, or `REQUIRED`.
        help: The description in `--help`, the manual and the pipeline file's schema.
        metavar: The placeholder in `--help`. By default it follows from the other parameters.
        choices: The permitted values.
        bounds: The inclusive minimum and maximum.
        kind: The kind of stored object that the value names, and that the command reads.
        is_reference: Whether the value names a stored object of any kind. Implied by `kind`.
        affects_result: False for an option that only says where or how fast the command runs.
        is_positional: Whether the command line takes the value without a flag.

    Returns:
        The dataclass field.
    """
    attributes = {
        "help": help,
        "metavar": metavar,
        "choices": choices,
        "bounds": bounds,
        "kind": kind,
        "is_reference": is_reference or kind is not None,
        "affects_result": affects_result,
        "is_positional": is_positional,
    }
    return field(default=default, metadata={"option": attributes})


def declare_argument(help: str, metavar: str | None = None, **attributes: Any) -> Any:
    """Declare a required positional option, with `help`, `metavar` and other `attributes`."""
    return declare_option(REQUIRED, help, metavar, is_positional=True, **attributes)


@dataclass(frozen=True)
class Option:
    """A declared option. The attributes not listed here are the parameters of `declare_option`.

    Attributes:
        name: The field's name.
        value_types: The types of one value, None aside.
        is_repeated: Whether the field holds a sequence of values.
    """

    name: str
    value_types: tuple[Any, ...]
    is_repeated: bool
    default: Any
    help: str
    metavar: str | None
    choices: Collection[str] | None
    bounds: tuple[float, float] | None
    kind: ObjectKind | None
    is_reference: bool
    affects_result: bool
    is_positional: bool

    @property
    def is_path(self) -> bool:
        """Whether the values are paths."""
        return self.value_types == (Path,)

    def convert_value(self, value: Any) -> Any:
        """Return `value` as the field holds it: a list if it may repeat, and paths as `Path`."""
        if not self.is_repeated:
            is_omitted = value is None and self.default is None
            return convert_path(value) if self.is_path and not is_omitted else value
        values = [] if value is None else ensure_list(value)
        if not all(isinstance(element, str | os.PathLike) for element in values):
            expected = "a path" if self.is_path else "text"
            raise UsageError(f"{self.name} must be {expected}, or a list of these, not {value!r}")
        return list(map(convert_path, values)) if self.is_path else values

    def validate_value(self, value: Any) -> None:
        """Raise `UsageError` if `value` is outside the option's `choices` or `bounds`."""
        if value is None and self.default is None:
            return
        if self.choices is not None:
            require_one_of(self.name, value, self.choices)
        if self.bounds is not None:
            minimum, maximum = self.bounds
            if float in self.value_types:
                require_number(self.name, value, minimum, maximum)
            else:
                require_integer(self.name, value, int(minimum), int(maximum))


@cache
def get_options(options_class: type) -> dict[str, Option]:
    """Return the options of the dataclass `options_class` by name, in declaration order.

    Those that do not affect the result come last.
    """
    annotations = get_type_hints(options_class)
    options = []
    for option_field in fields(options_class):
        if attributes := option_field.metadata.get("option"):
            annotation = annotations[option_field.name]
            is_repeated = get_origin(annotation) is Sequence
            value_types = _split_union(get_args(annotation)[0] if is_repeated else annotation)
            options.append(
                Option(
                    option_field.name, value_types, is_repeated, option_field.default, **attributes
                )
            )
    options.sort(key=lambda declared: not declared.affects_result)
    return {declared.name: declared for declared in options}


def _split_union(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) not in (Union, UnionType):
        return (annotation,)
    return tuple(member for member in get_args(annotation) if member is not NoneType)


def ensure_list(value: Any) -> list[Any]:
    """Return the elements of `value` if it is a collection, and otherwise `[value]`."""
    is_scalar = isinstance(value, str | os.PathLike) or not isinstance(value, Iterable)
    return [value] if is_scalar else list(value)


def convert_path(value: object) -> Path:
    """Return `value` as a `Path` with `~` expanded, or raise `UsageError` if it is not a path."""
    if not isinstance(value, str | os.PathLike):
        raise UsageError(f"expected the path of a file, not a {type(value).__name__}")
    return Path(value).expanduser()
