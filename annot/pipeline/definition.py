"""Reading a pipeline file, and sorting its steps by their dependencies."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from annot.commands.base import CreateCommand
from annot.commands.options import declare_option, get_options
from annot.errors import InputError, UsageError
from annot.pipeline.schedule import Schedule
from annot.pipeline.steps import STEP_COMMANDS, Step, get_step_options, resolve_path
from annot.pipeline.toml_options import parse_options, require_known_name
from annot.registry import REGISTRY
from annot.report.declaration import ObjectNode


@dataclass(frozen=True)
class Settings:
    """The keys at the top of a pipeline file."""

    store: Path | None = declare_option(None, "The store's directory, relative to this file.")
    schedule: str | None = declare_option(None, "A cron expression, for --watch.")
    timezone: str | None = declare_option(
        None, "The schedule's time zone, such as Europe/Berlin. Default: local time."
    )


@dataclass(frozen=True)
class Pipeline:
    """A parsed pipeline file.

    Attributes:
        file: Its absolute path.
        store: The store that it names, if any.
        schedule: Its schedule, if any.
        steps: Each step, in topological order, with the steps that must run before it.
    """

    file: Path
    store: Path | None
    schedule: Schedule | None
    steps: dict[Step, list[Step]]

    @cached_property
    def object_names(self) -> set[str]:
        """The stored objects that the steps create."""
        return {step.name for step in self.steps if step.creates_object}


def read_pipeline(file: Path) -> Pipeline:
    """Parse the pipeline `file`, or raise `UsageError` if it is malformed or has a cycle."""
    # Only the directory is resolved: the paths in a symlinked file are relative to the link.
    file = file.expanduser().parent.resolve() / file.name
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{file} is not TOML in UTF-8: {error}") from error
    try:
        setting_options = get_options(Settings)
        values = {name: tables.pop(name) for name in setting_options if name in tables}
        settings = parse_options(values, setting_options)
        schedule = Schedule.from_settings(settings.get("schedule"), settings.get("timezone"))
        _validate_step_tables(tables)
    except UsageError as error:
        raise UsageError(f"{file}: {error}") from None
    steps = [
        Step.from_table(file, table_name, name, table)
        for table_name, tables_by_name in tables.items()
        for name, table in tables_by_name.items()
    ]
    store = resolve_path(file, settings["store"]).resolve() if "store" in settings else None
    return Pipeline(file, store, schedule, _sort_steps(file, steps))


def _validate_step_tables(tables: dict[str, Any]) -> None:
    """Check that `tables` holds at least one step, and only tables of the form [command.NAME]."""
    for table_name, steps in tables.items():
        require_known_name(
            table_name, [*STEP_COMMANDS, *get_options(Settings)], "command or setting"
        )
        if not (isinstance(steps, dict) and all(isinstance(step, dict) for step in steps.values())):
            raise UsageError(f"a step's header is its command and its name: [{table_name}.NAME]")
        for name, table in steps.items():
            if nested_keys := [key for key, value in table.items() if isinstance(value, dict)]:
                key = nested_keys[0]
                if key in get_step_options(STEP_COMMANDS[table_name]):
                    raise UsageError(f"[{table_name}.{name}]: {key} cannot be a table")
                raise UsageError(f'quote a name that has a dot: [{table_name}."{name}.{key}"]')
    if not any(tables.values()):
        raise UsageError("the file has no steps")


def _sort_steps(file: Path, steps: list[Step]) -> dict[Step, list[Step]]:
    producers = _index_producers(file, steps)
    nodes = {
        step.name: _build_node(step.command)
        for step in steps
        if isinstance(step.command, CreateCommand)
    }
    graph = {step: _find_prerequisites(step, producers, nodes) for step in steps}
    try:
        return {step: graph[step] for step in TopologicalSorter(graph).static_order()}
    except CycleError as error:
        cycle = " needs ".join(f"[{step}]" for step in reversed(error.args[1]))
        raise UsageError(f"{file}: the steps form a cycle: {cycle}") from None


def _index_producers(file: Path, steps: list[Step]) -> dict[str | Path, Step]:
    """Return the step that produces each stored object, by name, and each output, by path."""
    producers: dict[str | Path, Step] = {}
    for step in steps:
        products: list[str | Path] = [step.name] if step.creates_object else [*step.output_paths]
        for product in products:
            if product == file.resolve():
                raise UsageError(f"{file}: [{step}] would overwrite this file")
            if (other_step := producers.setdefault(product, step)) is not step:
                raise UsageError(
                    f"{file}: [{other_step}] and [{step}] both create {str(product)!r}; "
                    "each result needs its own name or file"
                )
    return producers


def _build_node(command: CreateCommand) -> ObjectNode:
    sources = {name: kind for _, name, kind in command.iter_references() if kind is not None}
    return ObjectNode(command.result_kind, command.command_name, sources)


def _find_prerequisites(
    step: Step, producers: Mapping[str | Path, Step], nodes: Mapping[str, ObjectNode]
) -> list[Step]:
    """Return the steps that create the objects, and write the files, that `step` reads."""
    names = step.command.list_dependencies(nodes, REGISTRY)
    prerequisites = [producers[name] for name in names if name in producers]
    if input_paths := {path.resolve() for path in step.input_paths.values()}:
        prerequisites += [
            producer
            for product, producer in producers.items()
            if isinstance(product, Path) and input_paths & {product, product.parent}
        ]
    return list(dict.fromkeys(prerequisites))
