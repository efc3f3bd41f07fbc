"""Conversion of declared options to Typer parameters, and the options that all commands share."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from annot.commands import ObjectKind
from annot.commands.base import ParallelCommand
from annot.commands.options import REQUIRED, Option, get_options
from annot.errors import AnnotError
from annot.workspace import Workspace


def build_parameter(option: Option) -> inspect.Parameter:
    """Return the function parameter from which Typer builds `option`."""
    # Typer has no unions, so such a value arrives as text for `parse_cli_value`.
    value_type: Any = option.value_types[0] if len(option.value_types) == 1 else str
    default = option.default
    if option.is_repeated:
        value_type = list[value_type]
        default = default or None
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if default is REQUIRED else default,
        annotation=Annotated[value_type, _build_parameter_info(option)],
    )


def parse_cli_value(option: Option, value: Any) -> Any:
    """Return Typer's `value` for `option`, with digits as an integer if the type allows one."""
    is_integer = isinstance(value, str) and int in option.value_types and value.isdecimal()
    return int(value) if is_integer else value


def _build_parameter_info(option: Option) -> Any:
    settings: dict[str, Any] = {"help": option.help, "metavar": _choose_metavar(option)}
    if option.is_reference or option.name == "name":
        settings["autocompletion"] = _create_name_completer(option.kind)
    if option.is_positional:
        return typer.Argument(**settings)
    return typer.Option(f"--{option.name.replace('_', '-')}", **settings)


def _choose_metavar(option: Option) -> str:
    if option.metavar is not None:
        return option.metavar
    if option.choices is not None:
        return "|".join(option.choices)
    if option.kind is not None:
        return option.kind.name.upper()
    return "FILE" if option.is_path else "N"


def _create_name_completer(kind: ObjectKind | None) -> Callable[..., list[str]]:
    """Return a shell completion function for the stored objects of `kind`, or of any kind."""

    def list_names(ctx: typer.Context) -> list[str]:
        with suppress(AnnotError):
            query = "SELECT name FROM objects WHERE kind LIKE ? ORDER BY name"
            workspace = Workspace(ctx.params.get("store"))
            return workspace.sql(query, [kind.name if kind else "%"])["name"].to_list()
        return []

    return list_names


Store = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The store. Default: $ANNOT_STORE, else ./annot-store."),
]
Debug = Annotated[bool, typer.Option("--debug", help="Show a traceback on an error.")]
Jobs = Annotated[int | None, _build_parameter_info(get_options(ParallelCommand)["jobs"])]
Cluster = Annotated[str | None, _build_parameter_info(get_options(ParallelCommand)["cluster"])]
Tls = Annotated[Path | None, _build_parameter_info(get_options(ParallelCommand)["tls"])]
