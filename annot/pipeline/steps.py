"""A step: one table of the pipeline file, and the command that it stands for."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from annot.commands.base import CreateCommand, ParallelCommand, StepCommand
from annot.commands.options import Option, ensure_list, get_options
from annot.errors import UsageError
from annot.pipeline.toml_options import list_missing_options, parse_options
from annot.registry import REGISTRY
from annot.selectors.declarations import Select
from annot.selectors.registry import load_algorithm_class
from annot.store.runs import require_name

# By the name of their table in the file: `load genome` is `genome`, and a `-` becomes `_`.
STEP_COMMANDS: dict[str, type[StepCommand]] = {
    name.removeprefix("load ").replace("-", "_"): command_class
    for name, command_class in REGISTRY.commands.items()
    if issubclass(command_class, StepCommand)
}


@dataclass(frozen=True)
class ExecutionOptions:
    """The `--jobs`, `--cluster` and `--tls` of a refresh, which are defaults for its steps."""

    jobs: int | None = None
    cluster: str | None = None
    tls: Path | None = None


@dataclass(frozen=True, eq=False)
class Step:
    """The table `[table_name.name]` of a pipeline file.

    Attributes:
        pipeline_file: The file, to which the step's paths are relative.
        table_name: The key of the command in `STEP_COMMANDS`.
        name: The step's name. A `CreateCommand` gives it to its result.
        options: The table's values, with paths as written, and without a method's options.
        command: The command, with absolute paths. See `build_validated_command`.
    """

    pipeline_file: Path
    table_name: str
    name: str
    options: dict[str, Any]
    command: StepCommand

    @classmethod
    def from_table(
        cls, pipeline_file: Path, table_name: str, name: str, table: Mapping[str, Any]
    ) -> "Step":
        """Parse the `table` headed `[table_name.name]` in `pipeline_file`."""
        command_class = STEP_COMMANDS[table_name]
        declared_options = get_step_options(command_class)
        with add_step_context(pipeline_file, f"{table_name}.{name}"):
            require_name(name)
            values = {key.replace("-", "_"): value for key, value in table.items()}
            if len(values) < len(table):
                raise UsageError("an option is given twice, with - and with _")
            arguments = command_class.get_step_defaults(name)
            if command_class is Select:
                arguments["method_options"] = _pop_method_options(values, declared_options)
            defaults = {key: arguments[key] for key in arguments if key in declared_options}
            options = parse_options(defaults | values, declared_options)
            for key, value in options.items():
                arguments[key] = _resolve_value(pipeline_file, declared_options[key], value)
            return cls(pipeline_file, table_name, name, options, command_class(**arguments))

    def __str__(self) -> str:
        return f"{self.table_name}.{self.name}"

    @property
    def creates_object(self) -> bool:
        """Whether the step creates a stored object. Otherwise it writes files."""
        return isinstance(self.command, CreateCommand)

    @property
    def method_options(self) -> Mapping[str, Any]:
        """The options of a selection method, as written."""
        return self.command.method_options if isinstance(self.command, Select) else {}

    @cached_property
    def source_names(self) -> list[str]:
        """The distinct stored objects that the step reads."""
        references = self.command.iter_references()
        return list(dict.fromkeys(reference.object_name for reference in references))

    @property
    def input_paths(self) -> dict[str, Path]:
        """The files and directories that the step reads, by their paths as written."""
        if not self.creates_object:
            return {}
        return {
            written_path: resolve_path(self.pipeline_file, written_path)
            for name, option in get_options(type(self.command)).items()
            if option.is_path and option.affects_result
            for written_path in ensure_list(self.options.get(name, ()))
        }

    @property
    def output_paths(self) -> list[Path]:
        """The file that the step writes, followed by any directory."""
        return [] if self.creates_object else [path.resolve() for path in self.command.paths]

    def load_method_options(self) -> dict[str, Option]:
        """Return the declared options of the step's selection method, if any. It imports numba."""
        if not isinstance(self.command, Select):
            return {}
        return get_options(load_algorithm_class(self.command.method))

    def build_validated_command(self, execution: ExecutionOptions) -> StepCommand:
        """Return the command to run, after the checks that are too slow for an idle refresh.

        Args:
            execution: Applies unless the step sets `jobs` or `cluster` itself.
        """
        changes: dict[str, Any] = {}
        with add_step_context(self.pipeline_file, str(self)):
            if isinstance(self.command, Select):
                changes["method_options"] = parse_options(
                    self.method_options, self.load_method_options(), get_step_options(Select)
                )
            if address := self.get_cluster_address(execution):
                changes["cluster"] = address
                if "tls" not in self.options:
                    changes["tls"] = execution.tls
            elif "jobs" in get_options(type(self.command)):
                # With a cluster, the refresh's `jobs` still applies to the steps that run locally.
                changes["jobs"] = self.options.get("jobs", execution.jobs)
            command = replace(self.command, **changes)
            command.validate()
        return command

    def get_cluster_address(self, execution: ExecutionOptions) -> str | None:
        """Return the step's own cluster, else that of `execution`; None if it runs locally."""
        inherits = isinstance(self.command, ParallelCommand) and "jobs" not in self.options
        return self.options.get("cluster", execution.cluster if inherits else None)


def get_step_options(command_class: type[StepCommand]) -> dict[str, Option]:
    """Return the options of `command_class`, without a result's name, which is the step's."""
    options = dict(get_options(command_class))
    if issubclass(command_class, CreateCommand):
        del options["name"]
    return options


def resolve_path(pipeline_file: Path, written_path: str) -> Path:
    """Return `written_path`, which is relative to the directory of `pipeline_file`."""
    return pipeline_file.parent / Path(written_path).expanduser()


@contextmanager
def add_step_context(pipeline_file: Path, step_label: str) -> Iterator[None]:
    """Prefix the message of a `UsageError` with `pipeline_file` and `step_label`."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{pipeline_file}: [{step_label}]: {error}") from None


def _pop_method_options(values: dict[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Remove and return the `values` of a `select` step that are not among its `options`."""
    # A key that resembles a missing required option stays, to be reported as misspelled.
    missing_names = list_missing_options(values, options)
    return {
        name: values.pop(name)
        for name in list(values)
        if name not in options and not get_close_matches(name, missing_names)
    }


def _resolve_value(pipeline_file: Path, option: Option, value: Any) -> Any:
    """Return the command's argument for a parsed `value`, with any paths made absolute."""
    if value == [] and option.is_positional:
        raise UsageError(f"{option.name} is empty")
    if not option.is_path:
        return value
    if {"", "-"} & set(ensure_list(value)):
        raise UsageError(f"{option.name} must name a file, not {value!r}")
    paths = [resolve_path(pipeline_file, written_path) for written_path in ensure_list(value)]
    return paths if option.is_repeated else paths[0]
