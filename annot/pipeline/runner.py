"""Running the steps that are out of date."""

import logging
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from annot.commands import CommandContext
from annot.commands.execution import run_command
from annot.errors import (
    ClusterUnavailableError,
    InputError,
    StoreError,
    describe_error,
    format_names,
)
from annot.pipeline.attempts import mark_attempt, postpone_interrupted_steps
from annot.pipeline.checksums import ChecksumCache, FileStamp, expand_input_paths
from annot.pipeline.definition import Pipeline, read_pipeline
from annot.pipeline.outcomes import RefreshResult, StepOutcome, StepStatus
from annot.pipeline.outputs import BACKUP_INFIX, back_up_edited_files, read_output_stamps
from annot.pipeline.planning import plan_pipeline, plan_step
from annot.pipeline.staleness import build_recipe
from annot.pipeline.state import StoreState, read_store_state
from annot.pipeline.steps import ExecutionOptions, Step
from annot.pipeline.validation import validate_execution_options
from annot.selectors.declarations import SIGNATURE
from annot.store import pipeline_records
from annot.store.layout import StoreLayout
from annot.store.runs import Run

logger = logging.getLogger(__name__)


def refresh_pipeline(
    pipeline: Pipeline, context: CommandContext, execution: ExecutionOptions, dry_run: bool
) -> RefreshResult:
    """Run the steps that are out of date. A step's failure is recorded, not raised.

    Args:
        pipeline: The steps.
        context: Gives the store and the progress callback.
        execution: Where the steps run, unless they say so themselves.
        dry_run: Whether only to predict the outcomes.

    Raises:
        UsageError: The pipeline is invalid. No step has run.
    """
    validate_execution_options(pipeline, execution)
    layout = context.layout
    if pipeline.store not in (None, layout.root):
        logger.warning("using the store %s, not the file's %s", layout.root, pipeline.store)
    result = RefreshResult(pipeline.file, layout.root, dry_run)
    checksums, state = ChecksumCache(layout), read_store_state(layout, may_commit=not dry_run)
    outcomes = plan_pipeline(pipeline, state, checksums, execution)
    is_up_to_date = all(outcome.status is StepStatus.UP_TO_DATE for outcome in outcomes.values())
    if not dry_run:
        if not is_up_to_date or any(state.objects[name].failure for name in pipeline.object_names):
            with _lock_refresh(layout) as has_waited:
                if has_waited:
                    # An older version of the file would undo the work of the other refresh.
                    pipeline = read_pipeline(pipeline.file)
                    plan_pipeline(pipeline, read_store_state(layout), checksums, execution)
                outcomes = _StepRunner(pipeline, context, execution, state, checksums).run_steps()
        checksums.save()
    _warn_about_orphaned_objects(pipeline, state)
    result.outcomes = list(outcomes.values())
    counts = Counter(outcome.status for outcome in result.outcomes)
    totals = ", ".join(f"{count} {status}" for status, count in counts.items())
    logger.info("%s: %s", layout.root, totals)
    return result


class _StepRunner:
    """Runs the steps of one refresh, while the refresh lock is held."""

    def __init__(
        self,
        pipeline: Pipeline,
        context: CommandContext,
        execution: ExecutionOptions,
        state: StoreState,
        checksums: ChecksumCache,
    ) -> None:
        self._pipeline = pipeline
        self._context = context
        self._execution = execution
        self._cached_state = state
        self._checksums = checksums
        self._layout = context.layout
        # By address, so that the timeout of an unavailable cluster elapses only once.
        self._cluster_errors: dict[str | None, ClusterUnavailableError] = {}

    @property
    def _state(self) -> StoreState:
        """The latest state; other commands may commit during a refresh."""
        if self._cached_state.commit_number != self._layout.find_latest_commit():
            self._cached_state = read_store_state(self._layout)
        return self._cached_state

    def run_steps(self) -> dict[Step, StepOutcome]:
        """Run each step that is out of date, and return all outcomes in the pipeline's order."""
        outcomes: dict[Step, StepOutcome] = {}
        for step in postpone_interrupted_steps(self._pipeline, self._layout):
            with mark_attempt(step, self._layout) as was_interrupted, _reraise_interrupts():
                outcome = plan_step(step, self._pipeline, outcomes, self._state, self._checksums)
                if was_interrupted and outcome.status is StepStatus.WOULD_RUN:
                    self._record_interruption(step)
                self._apply_plan(step, outcome)
            outcomes[step] = outcome
        return {step: outcomes[step] for step in self._pipeline.steps}

    def _apply_plan(self, step: Step, outcome: StepOutcome) -> None:
        """Act on the predicted `outcome`, and update it with what happened."""
        record = self._state.find_object(step)
        options = {**step.options, **step.method_options}
        run = Run(step.name, step.command.full_name, options, pipeline=str(step.pipeline_file))
        if outcome.status is StepStatus.WOULD_RUN:
            self._run_step(step, outcome, run)
        if outcome.is_failure:
            outcome.status, outcome.run = StepStatus.FAILED, run.id
            logger.error("%s failed: %s", step, outcome.reason)
            self._record_failure(step, run, str(outcome.reason))
        elif outcome.status is StepStatus.SKIPPED:
            logger.warning("%s is skipped: it %s", step, outcome.reason)
            # The store cannot mark an object stale by itself when its input is a failed export.
            if record and record.recipe and not record.stale:
                self._record_failure(step, run, f"skipped: it {outcome.reason}")
        elif outcome.status is StepStatus.UP_TO_DATE and record and record.failure:
            pipeline_records.set_failure(self._layout, step.name, None)

    def _run_step(self, step: Step, outcome: StepOutcome, run: Run) -> None:
        """Run `step`, and set `outcome` to its success or its error."""
        logger.info("%s is running: %s", step, outcome.reason)
        start_time, address = time.monotonic(), step.get_cluster_address(self._execution)
        try:
            if address in self._cluster_errors:
                raise self._cluster_errors[address]
            with _reraise_interrupts():
                if step.creates_object:
                    self._create_object(step)
                else:
                    self._write_outputs(step, run)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            logger.debug("%s raised", step, exc_info=True)
            if address and isinstance(error, ClusterUnavailableError):
                self._cluster_errors[address] = error
            outcome.status, outcome.reason = StepStatus.FAILED, describe_error(error)
        else:
            outcome.status = StepStatus.RAN
            if record := self._state.find_record(step):
                outcome.run = record.run
            if (created := self._state.find_object(step)) and created.kind is SIGNATURE:
                outcome.read_signature_changes(self._layout, step.name)
        outcome.seconds = round(time.monotonic() - start_time, 3)

    def _create_object(self, step: Step) -> None:
        """Run `step` so that its commit holds its recipe, unless an input changes meanwhile."""

        def read_input_stamps() -> dict[str, FileStamp]:
            files = expand_input_paths(step.input_paths)
            return {name: FileStamp.from_path(file) for name, file in files.items()}

        def require_unchanged_inputs() -> None:
            if changes := initial_stamps.items() ^ read_input_stamps().items():
                names = format_names(sorted({name for name, _ in changes}))
                raise InputError(f"{names} changed while being read; refresh again")

        initial_stamps = read_input_stamps()
        recipe = build_recipe(step, self._state, self._checksums)
        origin = pipeline_records.StepOrigin(
            str(self._pipeline.file), recipe, require_unchanged_inputs
        )
        with pipeline_records.use_step_origin(origin):
            run_command(step.build_validated_command(self._execution), self._context)

    def _write_outputs(self, step: Step, run: Run) -> None:
        """Run an export or a report, then record its recipe and the checksums of its files."""
        state, paths = self._state, step.output_paths
        recipe, record = build_recipe(step, state, self._checksums), state.find_output(step)
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        initial_stamps = read_output_stamps(paths)
        with back_up_edited_files(record.checksums if record else {paths[0]: ""}):
            run_command(step.build_validated_command(self._execution), self._context)
        checksums = {
            state.get_output_key(file): self._checksums.get_checksum(file)
            for file, stamp in read_output_stamps(paths).items()
            if file in paths
            or (stamp != initial_stamps.get(file) and BACKUP_INFIX not in file.name)
        }
        run.inputs = {name: state.objects[name].fingerprint for name in recipe["sources"]}
        key = state.get_output_key(paths[0])
        pipeline_records.record_output(self._layout, run, key, recipe, checksums)

    def _record_interruption(self, step: Step) -> None:
        """Mark the step's result stale before the retry, which may be killed too."""
        if (record := self._state.find_object(step)) and not record.failure:
            with suppress(StoreError, OSError):
                reason = "a refresh ended during this step"
                pipeline_records.set_failure(self._layout, step.name, reason)

    def _record_failure(self, step: Step, run: Run, reason: str) -> None:
        try:
            pipeline_records.record_failure(
                self._layout, run, reason, creates_object=step.creates_object
            )
        except (StoreError, OSError) as error:
            logger.error("the failure of %s could not be recorded: %s", step, describe_error(error))


@contextmanager
def _lock_refresh(layout: StoreLayout) -> Iterator[bool]:
    """Exclude other refreshes of the store. Yield whether one had to finish first."""
    layout.require_writable_path()
    layout.root.mkdir(parents=True, exist_ok=True)
    lock, has_waited = FileLock(layout.refresh_lock), False
    try:
        lock.acquire(timeout=0)
    except Timeout:
        logger.info("waiting for another refresh of %s", layout.root)
        lock.acquire()
        has_waited = True
    try:
        yield has_waited
    finally:
        lock.release()


@contextmanager
def _reraise_interrupts() -> Iterator[None]:
    """Raise KeyboardInterrupt on exit if SIGINT arrived, whatever the body raised.

    DuckDB, Polars and numba turn an interrupt into an error, which must not count as a failure.
    """
    previous_handler, received_signals = signal.getsignal(signal.SIGINT), []
    if not callable(previous_handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def record_signal(signal_number: int, frame: Any) -> None:
        received_signals.append(signal_number)
        previous_handler(signal_number, frame)

    signal.signal(signal.SIGINT, record_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
        if received_signals:
            raise KeyboardInterrupt


def _warn_about_orphaned_objects(pipeline: Pipeline, state: StoreState) -> None:
    """Log the objects that the pipeline once created, and now neither creates nor reads."""
    used_names = pipeline.object_names.union(*(step.source_names for step in pipeline.steps))
    orphaned_names = [
        name
        for name, record in state.objects.items()
        if record.pipeline_file == str(pipeline.file) and name not in used_names
    ]
    if orphaned_names:
        logger.warning(
            "no step creates %s any more; `annot drop` removes objects",
            format_names(orphaned_names),
        )
