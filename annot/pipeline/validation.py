"""The checks of a pipeline that run before any of its steps."""

from annot.commands import CommandContext, CreateCommand, ObjectKind, WriteCommand
from annot.errors import UsageError, require_integer
from annot.parallel.executor import MAX_JOBS
from annot.pipeline.definition import Pipeline
from annot.pipeline.state import StoreState, read_store_state
from annot.pipeline.steps import ExecutionOptions, Step, add_step_context
from annot.pipeline.toml_options import require_known_name
from annot.registry import REGISTRY


def validate_pipeline(
    pipeline: Pipeline, context: CommandContext, execution: ExecutionOptions
) -> None:
    """Run all checks on every step of `pipeline`, for the store of `context` and `execution`."""
    validate_execution_options(pipeline, execution)
    state = read_store_state(context.layout)
    validate_references(pipeline, state)
    for step in pipeline.steps:
        validate_step(step, pipeline, state, execution)


def validate_execution_options(pipeline: Pipeline, execution: ExecutionOptions) -> None:
    """Raise if `execution` is invalid for `pipeline`, or its cluster's certificates are missing."""
    if execution.jobs is not None:
        require_integer("jobs", execution.jobs, 1, MAX_JOBS)
    has_cluster = execution.cluster or any("cluster" in step.options for step in pipeline.steps)
    if execution.tls is not None and not has_cluster:
        raise UsageError("--tls has no effect without --cluster")
    if execution.cluster:
        from annot.parallel.dask.certificates import find_tls_files, resolve_tls_directory
        from annot.parallel.dask.connection import parse_host

        parse_host(execution.cluster)
        find_tls_files("client", resolve_tls_directory(execution.tls))


def validate_references(pipeline: Pipeline, state: StoreState) -> None:
    """Check the object names, their kinds and the output paths of `pipeline` against `state`."""
    store_root, kinds = state.layout.root, _predict_kinds(pipeline, state)
    known_names = sorted(kinds)
    for step in pipeline.steps:
        with add_step_context(pipeline.file, str(step)):
            for option_name, name, expected_kind in step.command.iter_references():
                require_known_name(name, known_names, f"step, and no object in {store_root}, named")
                if expected_kind is not None and expected_kind is not kinds[name]:
                    raise UsageError(
                        f"{option_name} must name a {expected_kind.name}, not the "
                        f"{kinds[name].name} {name!r}"
                    )
            if (record := state.find_object(step)) and record.kind is not kinds[step.name]:
                raise UsageError(
                    f"the store has the {record.kind.name} {step.name!r}; choose another name, or "
                    "drop it first"
                )
            if any(path.is_relative_to(store_root) for path in step.output_paths):
                raise UsageError("the output is inside the store; name a file outside it")


def validate_step(
    step: Step, pipeline: Pipeline, state: StoreState, execution: ExecutionOptions
) -> None:
    """Run a command's own checks, whose imports take longer than a whole idle refresh.

    Args:
        step: The step to check.
        pipeline: Its pipeline, which may create the objects that it reads.
        state: The store, which may hold those objects.
        execution: The refresh's own options.
    """
    command = step.build_validated_command(execution)
    if isinstance(command, WriteCommand):
        from annot.store_commands.overwrite_guard import require_not_an_input

        with add_step_context(pipeline.file, str(step)):
            command.validate_source_kinds(_predict_kinds(pipeline, state), REGISTRY)
            require_not_an_input(state.layout, *step.output_paths)


def _predict_kinds(pipeline: Pipeline, state: StoreState) -> dict[str, ObjectKind]:
    """Return the kind that each object will have when every step has run."""
    return {name: record.kind for name, record in state.objects.items()} | {
        step.name: step.command.result_kind
        for step in pipeline.steps
        if isinstance(step.command, CreateCommand)
    }
