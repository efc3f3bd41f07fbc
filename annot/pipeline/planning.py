"""Predicting what a refresh would do, without changing anything."""

from collections.abc import Mapping

from annot.errors import AnnotError, StoreError, describe_error
from annot.pipeline.checksums import ChecksumCache
from annot.pipeline.definition import Pipeline
from annot.pipeline.outcomes import StepOutcome, StepStatus
from annot.pipeline.staleness import iter_reasons_to_run
from annot.pipeline.state import StoreState
from annot.pipeline.steps import ExecutionOptions, Step
from annot.pipeline.validation import validate_references, validate_step

_BLOCKING_STATUSES = (StepStatus.FAILED, StepStatus.SKIPPED, StepStatus.WOULD_FAIL)


def plan_pipeline(
    pipeline: Pipeline, state: StoreState, checksums: ChecksumCache, execution: ExecutionOptions
) -> dict[Step, StepOutcome]:
    """Predict the outcome of every step.

    Args:
        pipeline: The steps.
        state: The store before the refresh.
        checksums: Gives the checksums of the steps' files.
        execution: The refresh's own options.

    Raises:
        UsageError: A step is invalid. No step must then run.
    """
    validate_references(pipeline, state)
    outcomes: dict[Step, StepOutcome] = {}
    for step in pipeline.steps:
        outcomes[step] = plan_step(step, pipeline, outcomes, state, checksums)
        # The options of an up-to-date step were validated when it ran.
        if outcomes[step].status is not StepStatus.UP_TO_DATE:
            validate_step(step, pipeline, state, execution)
    return outcomes


def plan_step(
    step: Step,
    pipeline: Pipeline,
    earlier_outcomes: Mapping[Step, StepOutcome],
    state: StoreState,
    checksums: ChecksumCache,
) -> StepOutcome:
    """Predict whether a step is up to date, would run, would fail or is skipped.

    Args:
        step: The step.
        pipeline: Its pipeline.
        earlier_outcomes: The predicted or actual outcomes of its prerequisites.
        state: The store as it is now.
        checksums: Gives the checksums of the step's files.
    """
    statuses = {other: earlier_outcomes[other].status for other in pipeline.steps[step]}
    if blockers := [str(other) for other in statuses if statuses[other] in _BLOCKING_STATUSES]:
        return StepOutcome(str(step), StepStatus.SKIPPED, f"needs {', '.join(blockers)}")
    pending_steps = [other for other in statuses if statuses[other] is StepStatus.WOULD_RUN]
    reasons: list[str] = []
    try:
        for name in step.source_names:
            is_external = name not in pipeline.object_names and name in state.objects
            if is_external and state.objects[name].stale:
                raise StoreError(f"{name!r} is stale, and no step creates it; recompute it")
        # An input file that a pending step will write cannot be compared yet.
        if all(other.creates_object for other in pending_steps):
            reasons += iter_reasons_to_run(step, state, checksums)
    except (AnnotError, OSError) as error:
        return StepOutcome(str(step), StepStatus.WOULD_FAIL, describe_error(error))
    if pending_steps:
        reasons.append(f"follows {', '.join(map(str, pending_steps))}")
    if reasons:
        return StepOutcome(str(step), StepStatus.WOULD_RUN, "; ".join(reasons))
    record = state.find_record(step)
    return StepOutcome(str(step), StepStatus.UP_TO_DATE, run=record.run if record else None)
