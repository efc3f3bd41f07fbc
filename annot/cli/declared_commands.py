"""Typer commands that are built from command declarations."""

import inspect
import sys
from collections.abc import Callable, Iterable
from typing import Any

import typer
from typer.core import TyperGroup

from annot.cli.command_wrapper import set_parameters, wrap_command
from annot.cli.options import build_parameter, parse_cli_value
from annot.cli.parsing import CommandGroup
from annot.commands.base import Command
from annot.commands.execution import run_command
from annot.commands.options import Option, get_options
from annot.selectors.declarations import Select
from annot.selectors.registry import METHODS, load_algorithm_class
from annot.workspace import Workspace


def add_declared_command(group: CommandGroup, name: str, command_class: type[Command]) -> None:
    """Add `command_class` to `group` as the subcommand `name`."""
    epilog = f"Example: annot {command_class.command_name} {command_class.example}".rstrip()
    callback = _build_callback(command_class, get_options(command_class).values())
    group.command(name, help=inspect.getdoc(command_class), epilog=epilog)(callback)


class MethodGroup(TyperGroup):
    """`annot select`. A method's subcommand is built on demand, since that imports its kernels."""

    def list_commands(self, ctx: Any) -> list[str]:
        """Return the names of the methods."""
        return list(METHODS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Return the subcommand of the method `cmd_name`, or fail with the list of methods."""
        if cmd_name in METHODS:
            return _build_method_command(cmd_name)
        if not ctx.resilient_parsing:
            ctx.fail(f"METHOD must be one of {', '.join(METHODS)}, not {cmd_name!r}")
        return None


def _build_method_command(method: str) -> Any:
    """Return the Click command with the options of `Select` and those of `method`."""
    algorithm_class = load_algorithm_class(method)
    method_options = get_options(algorithm_class)

    def create_command(**values: Any) -> Select:
        method_values = {name: values.pop(name) for name in method_options}
        return Select(method=method, method_options=method_values, **values)

    options = get_options(Select) | method_options
    del options["method"]
    if algorithm_class().feature_set:
        del options["features"]
    group = CommandGroup(add_completion=False, rich_markup_mode=None)
    epilog = f"Example: annot select {method} {algorithm_class.example}"
    callback = _build_callback(create_command, options.values())
    group.command(method, help=inspect.getdoc(algorithm_class), epilog=epilog)(callback)
    return typer.main.get_command(group)


def _build_callback(
    create_command: Callable[..., Command], options: Iterable[Option]
) -> Callable[..., None]:
    """Return a Typer callback that runs `create_command(**values)` and prints the result."""
    options = sorted(options, key=lambda option: not option.affects_result)

    def run_and_print(workspace: Workspace, **cli_values: Any) -> None:
        command = create_command(
            **{option.name: parse_cli_value(option, cli_values[option.name]) for option in options}
        )
        result = run_command(command, workspace.context)
        sys.stdout.writelines(command.format_result(result, workspace.context))

    workspace_parameter = inspect.signature(run_and_print).parameters["workspace"]
    set_parameters(run_and_print, [workspace_parameter, *map(build_parameter, options)])
    return wrap_command(run_and_print)
