"""Recipes, which record all that decides a step's result, and the differences between two."""

from collections.abc import Iterator, Mapping
from typing import Any

from annot.commands.options import REQUIRED, ensure_list
from annot.errors import format_names
from annot.pipeline.checksums import ChecksumCache, expand_input_paths
from annot.pipeline.state import OutputRecord, StoreState
from annot.pipeline.steps import Step, get_step_options
from annot.registry import REGISTRY


def build_recipe(step: Step, state: StoreState, checksums: ChecksumCache) -> dict[str, Any]:
    """Return the JSON object to store with the result of a step.

    Args:
        step: The step that is about to run.
        state: Gives the runs of the objects that an export or a report reads. For a stored object,
            the `dependencies` table records those.
        checksums: Gives the checksums of the step's input files.
    """
    # Stored so that a later refresh can compare options without importing the method.
    method_defaults = {name: option.default for name, option in step.load_method_options().items()}
    recipe = {
        "command": step.table_name,
        "options": _get_options(step, method_defaults),
        "defaults": method_defaults,
        "files": _compute_input_checksums(step, checksums),
        "algorithm_versions": step.command.algorithm_versions,
    }
    return recipe if step.creates_object else recipe | {"sources": _get_shown_runs(step, state)}


def iter_reasons_to_run(step: Step, state: StoreState, checksums: ChecksumCache) -> Iterator[str]:
    """Yield each difference between the stored recipe of a step and its present one.

    Args:
        step: The step to check. It is up to date if nothing is yielded.
        state: Holds the stored recipe.
        checksums: Gives the present checksums of the step's input and output files.

    Raises:
        InputError: An input file is missing.
    """
    input_checksums, record = _compute_input_checksums(step, checksums), state.find_record(step)
    if record is None:
        yield "not in the store" if step.creates_object else "not written yet"
        return
    if not (recipe := record.recipe):
        yield "created outside a refresh"
        return
    method = step.options.get("method")
    if (recipe["command"], recipe["options"].get("method")) != (step.table_name, method):
        yield "created by another method"
        return
    # An option that was added to the command after the step ran had its default value then.
    old_options = _normalize_values(_get_default_options(step)) | recipe["options"]
    if changed_names := _list_changed_keys(old_options, _get_options(step, recipe["defaults"])):
        yield f"options changed: {', '.join(changed_names)}"
    if changed_names := _list_changed_keys(recipe["files"], input_checksums):
        yield f"files changed: {format_names(changed_names)}"
    if isinstance(record, OutputRecord):
        old_runs, new_runs = recipe["sources"], _get_shown_runs(step, state)
    else:
        old_runs = record.source_runs
        new_runs = {name: state.objects[name].run for name in old_runs if name in state.objects}
    if changed_names := _list_changed_keys(old_runs, new_runs):
        yield f"sources changed: {format_names(changed_names)}"
    if recipe["algorithm_versions"] != step.command.algorithm_versions:
        yield "its algorithm changed"
    if isinstance(record, OutputRecord):
        for file, checksum in record.checksums.items():
            if not file.is_file():
                yield f"{file.name} is missing"
            elif checksums.get_checksum(file) != checksum:
                yield f"{file.name} was edited"


def _get_shown_runs(step: Step, state: StoreState) -> dict[str, str]:
    """Return the run of each object that `step` writes out, marked if the object is stale."""
    names = step.command.list_dependencies(state.nodes, REGISTRY)
    records = {name: state.objects[name] for name in names if name in state.objects}
    # A page says which of its objects are stale, so it changes when one becomes stale.
    return {name: record.run + " stale" * record.stale for name, record in records.items()}


def _get_options(step: Step, method_defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value or the default of each option of `step` that affects the result."""
    defaults = _get_default_options(step)
    options = {name: step.options.get(name, default) for name, default in defaults.items()}
    return _normalize_values({**options, **method_defaults, **step.method_options})


def _get_default_options(step: Step) -> dict[str, Any]:
    return {
        name: None if option.default is REQUIRED else option.default
        for name, option in get_step_options(type(step.command)).items()
        if option.affects_result
    }


def _normalize_values(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` as JSON would hold them, with each one-element list unwrapped."""
    return {
        name: values[0] if len(values := ensure_list(value)) == 1 else values
        for name, value in options.items()
    }


def _compute_input_checksums(step: Step, checksums: ChecksumCache) -> dict[str, str]:
    files = expand_input_paths(step.input_paths)
    return {written_path: checksums.get_checksum(file) for written_path, file in files.items()}


def _list_changed_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the keys whose values differ. A missing key, None and an empty list are equal."""
    unset: tuple[Any, ...] = (None, [])
    return [
        key
        for key in {**old, **new}
        if old.get(key) != new.get(key) and not (old.get(key) in unset and new.get(key) in unset)
    ]
