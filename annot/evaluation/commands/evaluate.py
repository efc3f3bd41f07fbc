"""`annot evaluate`: running a protocol on a signature, then storing and printing the result."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.datasets.dataset import Dataset
from annot.errors import InputError, UsageError, format_count, format_names
from annot.evaluation.alignment import align_classes
from annot.evaluation.commands.stored_setup import StoredSetup, match_to_training, read_setup
from annot.evaluation.declarations import EVALUATION, Evaluate, EvaluationSummary
from annot.evaluation.estimates import Estimate, EvaluationResult
from annot.evaluation.protocols import cross_validate, validate_externally
from annot.evaluation.splits import make_splits
from annot.io.results import format_table_lines
from annot.parallel import limit_blas_threads
from annot.store.parts import add_missing_columns, get_column_types, read_rows
from annot.store.staging import Staging, open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)

# For each subject that is evaluated at several sizes, the metrics printed for every size.
_CURVE_METRICS = {
    "signature": ("auc", "average_precision", "f1", "split_accuracy"),
    "ttest": ("auc",),
    "random": ("auc",),
}


class _ProtocolOutput(NamedTuple):
    """The result of a protocol, with the other values that are stored with it.

    Attributes:
        example_names: The names for the example indices in `result`.
        shared_examples: The test examples that were excluded as duplicates of training examples.
    """

    result: EvaluationResult
    summary: EvaluationSummary
    example_names: pl.Series
    shared_examples: pl.DataFrame | None = None


def evaluate_signature(command: Evaluate, context: CommandContext) -> pl.DataFrame:
    """Run `command` in `context`, store the evaluation, and return its rows of `evaluations`."""
    run = create_run(command)
    with read_store(context.layout) as snapshot, limit_blas_threads():
        stored = read_setup(
            snapshot, command.signature, command.classifier, command.seed, context.executor
        )
        sources, test = [stored.signature], stored.dataset
        if command.on == stored.dataset.name:
            raise UsageError(f"{command.signature!r} was selected on {command.on!r}; omit --on")
        if command.on is not None:
            stored_test, test = stored.read_test_dataset(snapshot, command.on)
            sources.append(stored_test)
            _, test_parameters = snapshot.read_run_parameters(stored_test)
            has_explicit_positive = test_parameters.get("positive_label") is not None
    with open_staging(context.layout, run, EVALUATION) as staging, limit_blas_threads():
        if command.on is None:
            output = _evaluate_on_training_dataset(command, context, stored)
        else:
            test_classes = align_classes(stored.dataset, test, has_explicit_positive)
            output = _evaluate_on_external_dataset(command, stored, test, test_classes)
        constant_columns = {
            "evaluation": command.result_name,
            "signature": command.signature,
            "dataset": test.name,
            "protocol": output.summary.protocol,
            "classifier": output.summary.classifier,
            "signature_run": stored.signature.run,
        }
        estimates = _write_tables(staging, output, stored.dataset, constant_columns)
        staging.commit(output.summary, sources)
    logger.info("evaluation %r: %s", command.result_name, _describe_summary(output.summary))
    return estimates


def _evaluate_on_training_dataset(
    command: Evaluate, context: CommandContext, stored: StoredSetup
) -> _ProtocolOutput:
    """Run the protocol `paper`, `holdout` or `nested_cv`."""
    setup, protocol = stored.setup, command.effective_protocol
    classifier, example_count = setup.classifier, len(setup.cohort.classes)
    fold_count = repeat_count = None
    if protocol == "paper":
        # Imported here because it loads the kernels of every selection method.
        from annot.evaluation.published_protocols import run_published_protocol

        result, classifier = run_published_protocol(setup, context.executor, context.progress)
    else:
        splits = make_splits(setup.cohort, setup.seed, command.folds, command.repeats)
        if protocol == "holdout":
            splits, example_count = splits[:1], len(splits[0].test)
        else:
            fold_count, repeat_count = splits[-1].fold + 1, splits[-1].repeat + 1
        result = cross_validate(setup, splits, context.executor, context.progress)
    summary = EvaluationSummary(
        protocol=protocol,
        classifier=classifier,
        examples=example_count,
        folds=fold_count,
        repeats=repeat_count,
        mean_size=result.mean_size,
        verdict=result.verdict,
    )
    return _ProtocolOutput(result, summary, stored.dataset.examples["example"])


def _evaluate_on_external_dataset(
    command: Evaluate, stored: StoredSetup, test: Dataset, test_classes: pl.Series
) -> _ProtocolOutput:
    """Test on the examples of `test` that have a class and duplicate no training example."""
    alignment, duplicates = match_to_training(stored, test)
    example_names, shared_examples = test.examples["example"], None
    if duplicates.height:
        shared_examples = duplicates.with_columns(example=example_names[duplicates["test_index"]])
        pairs = shared_examples.select(pl.format("{} = {}", "example", "training_example"))
        logger.warning(
            "excluded %s that %r also contains (see shared_examples): %s",
            format_count(duplicates.height, "example"),
            stored.dataset.name,
            format_names(pairs.to_series()),
        )
    labelled_indices = np.flatnonzero(test_classes.is_not_null())
    test_indices = np.setdiff1d(labelled_indices, duplicates["test_index"].to_numpy())
    if test_classes[test_indices].n_unique() < 2:
        raise InputError(
            f"{test.name!r} has {format_count(len(test_indices), 'labelled example')} that "
            f"{stored.dataset.name!r} lacks, and an evaluation needs two classes among them"
            + ("; `annot predict` needs no labels" if not duplicates.height else "")
        )
    result = validate_externally(
        stored.setup,
        alignment.select_examples(test_indices),
        test_classes[test_indices].to_numpy(),
        test.encode_groups()[test_indices],
    )
    summary = EvaluationSummary(
        protocol=command.effective_protocol,
        classifier=stored.setup.classifier,
        examples=len(test_indices),
        matched_features=alignment.measured_count,
        matched_by=alignment.matched_by,
        scaled_by=alignment.scaled_by,
        shared_examples=duplicates.height,
        verdict=result.verdict,
    )
    return _ProtocolOutput(result, summary, example_names[test_indices], shared_examples)


def _write_tables(
    staging: Staging[EvaluationSummary],
    output: _ProtocolOutput,
    training: Dataset,
    constant_columns: Mapping[str, str],
) -> pl.DataFrame:
    """Stage every table of the evaluation, and return the rows of `evaluations`."""

    def write_table(table: str, frame: pl.DataFrame) -> pl.DataFrame:
        rows = add_missing_columns(table, frame, **constant_columns)
        staging.write(table, rows)
        return rows

    result = output.result
    if output.shared_examples is not None:
        write_table("shared_examples", output.shared_examples)
    verdict = pl.DataFrame({"n_features": [result.signature_size], "verdict": [result.verdict]})
    write_table("verdicts", verdict)
    if result.held_out_columns:
        held_out = pl.DataFrame(result.held_out_columns)
        labels = pl.Series("predicted", training.class_names)[held_out["predicted"]]
        held_out = held_out.with_columns(labels, example=output.example_names[held_out["example"]])
        write_table("held_out_scores", held_out)
    if result.selection_frequencies is not None:
        frequencies = (
            training.features.with_columns(frequency=result.selection_frequencies)
            .filter(pl.col("frequency") > 0)
            .sort("frequency", descending=True, maintain_order=True)
        )
        write_table("selection_frequencies", frequencies)
    schema = {column: get_column_types("evaluations")[column] for column in Estimate._fields}
    return write_table("evaluations", pl.DataFrame(result.estimates, schema, orient="row"))


def _describe_summary(summary: EvaluationSummary) -> str:
    text = f"{format_count(summary.examples, 'example')} classified by {summary.classifier}"
    if summary.repeats is not None:
        text += f", in {format_count(summary.repeats, 'repeat')} of {summary.folds} folds"
    return text


def format_evaluation(
    command: Evaluate, estimates: pl.DataFrame, context: CommandContext
) -> list[str]:
    """Return the lines that `annot evaluate` prints: the tables of estimates, then the verdict.

    Args:
        command: The command that was run.
        estimates: Its rows of `evaluations`.
        context: Locates the store, from which the verdict is read.
    """
    with read_store(context.layout) as snapshot:
        verdicts = read_rows(snapshot, "verdicts", command.result_name, "n_features", "verdict")
    signature_size, verdict = verdicts.row(0)
    return [*_format_estimate_tables(estimates, signature_size), f"Verdict: {verdict}\n"]


def _format_estimate_tables(estimates: pl.DataFrame, signature_size: int) -> Iterator[str]:
    """Yield a table of the main metrics by size, then one of all metrics at `signature_size`."""
    cells_by_size: dict[int, dict[str, str]] = defaultdict(dict)
    cells_by_metric: dict[str, dict[str, str]] = defaultdict(dict)
    if signature_size in estimates.filter(subject="all_features")["n_features"]:
        # The signature has every feature, so at its size these baselines are identical to it.
        is_baseline = estimates["subject"].is_in(["ttest", "random", "all_features"])
        estimates = estimates.filter(~is_baseline | (estimates["n_features"] != signature_size))
    for row in estimates.iter_rows(named=True):
        subject, size, metric = row["subject"], row["n_features"], row["metric"]
        value_text = f"{row['value']:.3f}"
        if metric == "accepted":
            value_text = "yes" if row["value"] else "no"
        if metric in _CURVE_METRICS.get(subject, ()):
            cells_by_size[size][f"{subject} {metric}"] = value_text
        if size == signature_size or subject not in _CURVE_METRICS:
            interval_text = "" if row["low"] is None else f" ({row['low']:.2f}-{row['high']:.2f})"
            cells_by_metric["n_features"][subject] = str(size)
            cells_by_metric[metric][subject] = value_text + interval_text
    yield from _format_cells("n_features", cells_by_size)
    yield from _format_cells("metric", cells_by_metric)


def _format_cells(key_heading: str, cells_by_key: Mapping) -> Iterator[str]:
    """Yield a table with a row for each key and a blank line after it, unless it has one row."""
    if len(cells_by_key) > 1:
        headings = list(next(iter(cells_by_key.values())))
        rows = [(key, *map(cells.get, headings)) for key, cells in cells_by_key.items()]
        yield from format_table_lines([key_heading, *headings], rows)
        yield "\n"
