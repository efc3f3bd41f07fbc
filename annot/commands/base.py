"""Base classes of commands. A command is a frozen dataclass whose fields are its options."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

from annot.commands.common_options import declare_jobs
from annot.commands.options import declare_option, ensure_list, get_options
from annot.errors import UsageError
from annot.parallel import Executor, ProgressCallback, ThreadExecutor, ignore_progress
from annot.store.kinds import ObjectKind
from annot.store.layout import StoreLayout

if TYPE_CHECKING:
    import polars as pl  # noqa: F401  Named in the base class of CreateCommand.

    from annot.commands.subjects import Registry
    from annot.report.declaration import ObjectNode

ResultT = TypeVar("ResultT")

# The number of rows of a long result that the command line prints.
PREVIEW_ROW_COUNT = 20


@dataclass(frozen=True)
class CommandContext:
    """What a command runs with, besides its options.

    Attributes:
        layout: The paths of the store.
        registry: All commands, object kinds and reports.
        progress: Called with the completed and the total number of steps.
        executor: Runs partitions. For a `ParallelCommand` it follows `jobs` and `cluster`, and
            checkpoints them.
    """

    layout: StoreLayout
    registry: Registry
    progress: ProgressCallback = ignore_progress
    executor: Executor = field(default_factory=lambda: ThreadExecutor(1))


class Reference(NamedTuple):
    """An option's value that names a stored object; `kind` is None if any kind is accepted."""

    option_name: str
    object_name: str
    kind: ObjectKind | None


@dataclass(frozen=True, kw_only=True)
class Command(ABC, Generic[ResultT]):
    """A command with its options. A subclass's docstring is the command's help.

    Attributes:
        command_name: The words after `annot`, such as `load genome`.
        example: The arguments of the example in the help.
    """

    command_name: ClassVar[str]
    example: ClassVar[str]

    def __post_init__(self) -> None:
        for name, declared in get_options(type(self)).items():
            object.__setattr__(self, name, declared.convert_value(getattr(self, name)))

    def validate(self) -> None:
        """Raise `UsageError` for an invalid value or combination of options.

        An override adds the checks that need neither the store nor the input files' content.
        """
        for name, declared in get_options(type(self)).items():
            declared.validate_value(getattr(self, name))

    @abstractmethod
    def run(self, context: CommandContext) -> ResultT:
        """Import the implementation, run it in `context`, and return the Python API's result."""

    def format_result(self, result: ResultT, context: CommandContext) -> Iterable[str]:
        """Return the lines that the command line prints for the `result` of a run in `context`."""
        return ()

    def iter_references(self) -> Iterator[Reference]:
        """Yield the stored objects that the command reads."""
        for name, declared in get_options(type(self)).items():
            if declared.is_reference and (value := getattr(self, name)) is not None:
                for object_name in ensure_list(value):
                    yield Reference(name, object_name, declared.kind)


@dataclass(frozen=True, kw_only=True)
class StepCommand(Command[ResultT]):
    """A command that can be a step of a pipeline file.

    Attributes:
        algorithm_version: Increment it when the command gives another result for the same inputs
            and options. The next refresh then reruns the command's steps.
    """

    algorithm_version: ClassVar[int]

    @classmethod
    def get_step_defaults(cls, step_name: str) -> dict[str, Any]:
        """Return the options that a step named `step_name` implies."""
        return {"name": step_name}

    def list_dependencies(self, nodes: Mapping[str, ObjectNode], registry: Registry) -> list[str]:
        """Return the names of the stored objects that the result depends on.

        Args:
            nodes: The objects of a store, or those that a pipeline file creates.
            registry: All object kinds and reports.
        """
        return [reference.object_name for reference in self.iter_references()]

    @property
    def full_name(self) -> str:
        """The value of `runs.command`."""
        return self.command_name

    @property
    def algorithm_versions(self) -> dict[str, int]:
        """The version of each algorithm that decides the result, by role."""
        return {"command": self.algorithm_version}

    @property
    def paths(self) -> list[Path]:
        """The input paths of a `CreateCommand`, or the output paths of a `WriteCommand`."""
        return [
            path
            for name, declared in get_options(type(self)).items()
            if declared.is_path and declared.affects_result
            for path in ensure_list(getattr(self, name) or ())
        ]


@dataclass(frozen=True, kw_only=True)
class CreateCommand(StepCommand["pl.DataFrame"]):
    """A command that creates or replaces the stored object given by its `name` option.

    Attributes:
        result_kind: The kind of that object.
    """

    result_kind: ClassVar[ObjectKind]

    @property
    def result_name(self) -> str:
        """The name of the object to create."""
        return vars(self)["name"]

    def get_parameters(self) -> dict[str, Any]:
        """Return the value of `runs.parameters`: the options in declaration order.

        The name and the seed have their own columns. Paths are listed under `files`, which the
        object's fingerprint ignores.
        """
        parameters: dict[str, Any] = {}
        for name, declared in get_options(type(self)).items():
            if not declared.affects_result or name in ("name", "seed"):
                continue
            if declared.is_path:
                parameters["files"] = [str(path.absolute()) for path in self.paths]
            else:
                parameters[name] = getattr(self, name)
        return parameters


@dataclass(frozen=True, kw_only=True)
class ParallelCommand(CreateCommand):
    """A command whose partitions run on threads or on a cluster, and resume after an interrupt."""

    jobs: int | None = declare_jobs()
    cluster: str | None = declare_option(
        None,
        "Compute on the workers of the scheduler at this tls://HOST:PORT.",
        "ADDRESS",
        affects_result=False,
    )
    tls: Path | None = declare_option(
        None,
        "The cluster's certificates. Default: $ANNOT_TLS, else ~/.config/annot/tls.",
        "DIR",
        affects_result=False,
    )

    def validate(self) -> None:
        """Also reject the execution options that would be ignored."""
        super().validate()
        if self.cluster is None and self.tls is not None:
            raise UsageError("--tls has no effect without --cluster")
        if self.cluster is not None and self.jobs is not None:
            raise UsageError("--jobs has no effect with --cluster; set it on each worker")


@dataclass(frozen=True, kw_only=True)
class WriteCommand(StepCommand[ResultT]):
    """A command that writes stored objects to files. Its first path is the main output file."""

    @abstractmethod
    def validate_source_kinds(self, kinds: Mapping[str, ObjectKind], registry: Registry) -> None:
        """Raise `UsageError` if the command cannot write an object that it names.

        Args:
            kinds: The kind of each object, by name. The objects need not exist yet.
            registry: All object kinds and reports.
        """
