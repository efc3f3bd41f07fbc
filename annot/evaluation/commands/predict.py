"""`annot predict`: classifying the examples of a dataset with a stored signature."""

import logging

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.errors import format_count
from annot.evaluation.commands.stored_setup import match_to_training, read_setup
from annot.evaluation.declarations import PREDICTION, Predict, PredictionSummary
from annot.evaluation.prediction import classify_examples
from annot.parallel import limit_blas_threads
from annot.selectors.fixed_list import FixedFeatureList
from annot.store.parts import add_missing_columns
from annot.store.staging import open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)


def predict_classes(command: Predict, context: CommandContext) -> pl.DataFrame:
    """Run `command` in `context`, store the predictions, and return their rows."""
    run = create_run(command)
    with read_store(context.layout) as snapshot, limit_blas_threads():
        stored = read_setup(
            snapshot, command.signature, command.classifier, command.seed, context.executor
        )
        stored_test, test = stored.read_test_dataset(snapshot, command.dataset)
    setup = stored.setup
    with open_staging(context.layout, run, PREDICTION) as staging, limit_blas_threads():
        alignment, duplicates = match_to_training(stored, test)
        classes, probabilities = classify_examples(
            setup, alignment, duplicates, context.executor, context.progress
        )
        nulls = pl.repeat(None, len(classes), dtype=pl.String, eager=True)
        predictions = test.examples.select(
            "example",
            predicted=pl.Series(stored.dataset.class_names)[classes],
            probability=probabilities,
            training_example=nulls.scatter(
                duplicates["test_index"], duplicates["training_example"]
            ),
        )
        predictions = add_missing_columns(
            "predictions",
            predictions,
            prediction=command.result_name,
            signature=command.signature,
            dataset=command.dataset,
            signature_run=stored.signature.run,
        )
        staging.write("predictions", predictions)
        class_counts = dict(predictions["predicted"].value_counts().sort("predicted").rows())
        summary = PredictionSummary(
            classifier=setup.classifier,
            predicted=class_counts,
            matched_features=alignment.measured_count,
            matched_by=alignment.matched_by,
            scaled_by=alignment.scaled_by,
            shared_examples=duplicates.height,
        )
        staging.commit(summary, [stored.signature, stored_test])

    if note := alignment.describe_missing_features(setup.selection):
        logger.warning(note)
    if duplicates.height:
        caveat = ", which is still optimistically biased if the list was derived from them"
        logger.warning(
            "the training data contain %s of these examples; each is classified by a fold that "
            "held it out%s",
            f"{duplicates.height:,}",
            caveat if isinstance(setup.method, FixedFeatureList) else "",
        )
    logger.info(
        "predictions %r: %s (%s)",
        command.result_name,
        format_count(predictions.height, "example"),
        ", ".join(f"{count:,} {label}" for label, count in class_counts.items()),
    )
    return predictions
