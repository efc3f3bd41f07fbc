"""The Typer application: the registered commands, plus `sql`, `refresh` and `cluster`."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from annot.cli import cluster, refresh, sql
from annot.cli.declared_commands import MethodGroup, add_declared_command
from annot.cli.parsing import CommandGroup
from annot.registry import REGISTRY
from annot.selectors.declarations import Select
from annot.version import __version__

_FIRST_COMMANDS_IN_HELP = ("load", "sites", "select", "evaluate", "predict")


class _RootGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        """Return the commands in the order of their use, where Typer would put groups last."""
        return list(dict.fromkeys([*_FIRST_COMMANDS_IN_HELP, *self.commands]))


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"annot {__version__}")
        raise typer.Exit


def _handle_global_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Find the features that mark splice sites and sample classes, and estimate their accuracy.

    For a signature, run load genome and sites, or load expression; then select, evaluate, predict
    and sql. For a whole genome, run load genome and train, then scan, audit or variants; or starts.
    """


def _build_app() -> CommandGroup:
    root = CommandGroup(
        cls=_RootGroup,
        callback=_handle_global_options,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    groups = {
        "": root,
        "load": CommandGroup(no_args_is_help=True, help="Read files into the store."),
    }
    for command_class in REGISTRY.commands.values():
        group_name, _, name = command_class.command_name.rpartition(" ")
        if command_class is Select:
            methods = CommandGroup(cls=MethodGroup, no_args_is_help=True, help=Select.__doc__)
            root.add_typer(methods, name=name)
        else:
            add_declared_command(groups[group_name], name, command_class)
    root.add_typer(groups["load"], name="load")
    root.add_typer(sql.commands)
    root.add_typer(refresh.commands)
    root.add_typer(cluster.commands, name="cluster")
    return root


app = _build_app()
