"""`annot sql`, which streams its result and may read its query from standard input."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from annot.cli.command_wrapper import wrap_command
from annot.cli.parsing import CommandGroup
from annot.errors import UsageError
from annot.workspace import Workspace

commands = CommandGroup()


@commands.command("sql", epilog='Example: annot sql "select * from signatures where rank <= 10"')
@wrap_command
def run_sql(
    workspace: Workspace,
    query: Annotated[
        str | None,
        typer.Argument(
            metavar="QUERY",
            help="DuckDB SQL, or the name of a ready-made query. By default the query is read from "
            "standard input; on a terminal, the views and the ready-made queries are listed.",
        ),
    ] = None,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="VALUE", help="The arguments of a ready-made query."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            help="table, csv, tsv, json or parquet. Default: the suffix of --output, else table.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write to this file instead of standard output."),
    ] = None,
) -> None:
    """Run a read-only query on the store.

    Ready-made queries run by name, as in `annot sql top_features acc 10`.
    """
    from annot.store_commands.named_queries import build_named_query, build_overview_query

    output = None if output == Path("-") else output
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise UsageError("Parquet is binary; name a file with --output")
    if query is None:
        query = build_overview_query() if sys.stdin.isatty() else sys.stdin.read()
    if arguments:
        query = build_named_query(query, arguments)
    workspace.write_sql(query, output or sys.stdout.buffer, format)
