"""Write the reference pages and the pipeline file's JSON Schema from the code's declarations."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import typer
from docstring_parser import DocstringStyle, parse

import annot
from annot import selectors
from annot.cli import app
from annot.pipeline.schema import build_json_schema
from annot.resources import SCHEMA_DIRECTORY
from annot.store.schema import load_table_definitions

DOCS_DIRECTORY = Path(__file__).parent
VIEWS_HEADING = "## Views and tables\n"
COMMANDS_INTRODUCTION = """# Commands

Every command except `cluster` takes `--store DIR`. The default is `$ANNOT_STORE`, or
`./annot-store` if that is not set. `--debug` shows a traceback on an error. Options follow the
command's name. Repeating an option that takes a single value is an error.

Results go to standard output. Messages go to standard error, as does a progress bar on a terminal.

| Exit code | Meaning |
|---|---|
| 0 | Success |
| 1 | Invalid data, or a failed run |
| 2 | Invalid arguments or options |
| 130 | Interrupted by Ctrl-C or SIGTERM |
| 141 | The program that read the output closed the pipe |
"""
PYTHON_INTRODUCTION = """# Python reference

This page lists annot's public Python interface. The [Python guide](python.md) has examples.
"""


def iter_command_sections(command, context) -> Iterator[str]:
    """Yield the Markdown for a Click command, or for each command of a group."""
    if isinstance(command, typer.core.TyperGroup):
        for name in command.list_commands(context):
            subcommand = command.get_command(context, name)
            yield from iter_command_sections(subcommand, typer.Context(subcommand, context, name))
        return
    yield f"\n## {context.command_path}\n\n{command.help}\n\n"
    yield f"```sh\n{command.epilog.removeprefix('Example: ')}\n```\n"
    parameters = [
        parameter for parameter in command.params if parameter.name not in ("store", "debug")
    ]
    if parameters:
        yield "\n| Argument | Meaning |\n|---|---|\n"
        yield from map(format_parameter_row, parameters)


def format_parameter_row(parameter) -> str:
    usage = (parameter.metavar or "").rstrip(".") + ("..." if parameter.nargs < 0 else "")
    if parameter.opts[0].startswith("--"):
        usage = parameter.opts[0] + ("" if parameter.is_flag else f" {usage}")
    meaning = parameter.help
    if parameter.required and usage.startswith("--"):
        meaning += " Required."
    elif parameter.default is not None and not parameter.is_flag:
        meaning += f" Default: {parameter.default}."
    return format_table_row(usage, meaning)


def format_table_row(code: str, meaning: str) -> str:
    cells = f"`{code}`", " ".join(meaning.split())
    return "| {} | {} |\n".format(*(cell.replace("|", "\\|") for cell in cells))


def iter_view_sections() -> Iterator[str]:
    """Yield the Markdown for each table, those of Parquet parts first."""
    for name, table in sorted(
        load_table_definitions().items(), key=lambda item: item[1].owner is None
    ):
        yield f"\n### {name}\n\n{table.description}"
        if table.history:
            yield f" `{table.history}` has the same columns, and also holds replaced rows."
        yield "\n\n| Column | Type | Meaning |\n|---|---|---|\n"
        for column_name, column in table.columns.items():
            yield f"| `{column_name}` | `{column.type}` | {column.meaning} |\n"


def iter_python_sections() -> Iterator[str]:
    yield "\n## The workspace\n"
    yield from iter_docstring_sections("annot.open", annot.open)
    yield from iter_docstring_sections("annot.Workspace", annot.Workspace)
    for name, method in vars(annot.Workspace).items():
        if not name.startswith("_"):
            yield from iter_docstring_sections(f"Workspace.{name}", method)
    yield "\n## Errors\n\n| Class | Meaning |\n|---|---|\n"
    for name in annot.__all__:
        if inspect.isclass(error := getattr(annot, name)) and issubclass(error, annot.AnnotError):
            yield format_table_row(f"annot.{name}", parse(error.__doc__).short_description)
    yield "\n## Estimators\n\nImport these from `annot.selectors`.\n"
    for name in selectors.__all__:
        yield from iter_docstring_sections(name, getattr(selectors, name))
    yield from iter_docstring_sections("Selector.fit", selectors.TTestSelector.fit)


def iter_docstring_sections(title: str, function) -> Iterator[str]:
    """Yield the Markdown for a function or a class. Its docstring must list every parameter."""
    docstring = parse(inspect.getdoc(function), DocstringStyle.GOOGLE)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    ]
    documented_names = {entry.arg_name.lstrip("*") for entry in docstring.params}
    if missing_names := {parameter.name for parameter in parameters} - documented_names:
        raise ValueError(f"the docstring of {title} lacks {sorted(missing_names)}")
    yield f"\n### {title}\n\n`{title.rpartition('.')[2]}{inspect.Signature(parameters)}`\n\n"
    yield re.sub(r"\n{3,}", "\n\n", docstring.description.strip()) + "\n"
    for section, heading in (("param", "Parameter"), ("attribute", "Attribute")):
        if entries := [entry for entry in docstring.params if entry.args[0] == section]:
            yield f"\n| {heading} | Meaning |\n|---|---|\n"
            yield from (format_table_row(entry.arg_name, entry.description) for entry in entries)
    if docstring.returns:
        yield f"\n**Returns:** {' '.join(docstring.returns.description.split())}\n"
    for entry in docstring.raises:
        yield f"\n**Raises `{entry.type_name}`:** {' '.join(entry.description.split())}\n"


def build_pages() -> dict[Path, str]:
    """Return the text of each generated file."""
    root_command = typer.main.get_command(app)
    command_sections = iter_command_sections(
        root_command, typer.Context(root_command, info_name="annot")
    )
    sql_guide = (DOCS_DIRECTORY / "sql.md").read_text().partition(VIEWS_HEADING)[0]
    return {
        DOCS_DIRECTORY / "commands.md": COMMANDS_INTRODUCTION + "".join(command_sections),
        DOCS_DIRECTORY / "python-reference.md": PYTHON_INTRODUCTION
        + "".join(iter_python_sections()),
        DOCS_DIRECTORY / "sql.md": sql_guide + VIEWS_HEADING + "".join(iter_view_sections()),
        SCHEMA_DIRECTORY / "pipeline.json": build_json_schema(),
    }


if __name__ == "__main__":
    for path, text in build_pages().items():
        path.write_text(text)
