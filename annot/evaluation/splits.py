"""Splitting a cohort into training and test sets, and repeating the selection in each split."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from annot.classifiers.scoring import TrainTestData
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import Cohort, standardize_like, standardize_matrix
from annot.datasets.folds import assign_stratified_group_folds, count_groups_per_class
from annot.errors import InputError
from annot.evaluation.setup import FOLD_STREAM, EvaluationSetup, FeatureSelection
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback, ThreadExecutor
from annot.parallel.seeds import create_rng
from annot.selectors.base import TrainingExamples

DEFAULT_FOLD_COUNT = 5
DEFAULT_REPEAT_COUNT = 4
# With this many examples, the estimates of a single repeat vary little.
MIN_EXAMPLES_FOR_ONE_REPEAT = 1000
MIN_GROUPS_PER_CLASS = 3
# A larger matrix is too costly to copy for each thread, so the splits run in sequence and each
# selection runs in parallel. That is not done on a cluster, where it would send every split's copy
# to every worker.
_BYTES_FOR_PARALLEL_SPLITS = 64 << 20

ResultT = TypeVar("ResultT")


class Split(NamedTuple):
    """One division of a cohort into training and test examples.

    Attributes:
        split_index: The index among all splits, from which the selection's seed is derived.
        repeat: The 0-based repeat of the cross-validation.
        fold: The 0-based fold that is the test set.
        training: The indices of the training examples.
        test: The indices of the test examples.
    """

    split_index: int
    repeat: int
    fold: int
    training: Int64Array
    test: Int64Array


@dataclass(frozen=True)
class _SharedSplitInput:
    """The arguments of `map_splits` that every split's partition needs."""

    setup: EvaluationSetup
    evaluate_split: Callable[[TrainTestData, FeatureSelection], Any]


def make_splits(
    cohort: Cohort, seed: int, fold_count: int | None, repeat_count: int | None
) -> list[Split]:
    """Create the splits of a repeated, stratified cross-validation that keeps groups whole.

    Args:
        cohort: The examples to split.
        seed: The seed of the evaluation.
        fold_count: None for the default, limited to the number of groups in the rarest class.
        repeat_count: None for the default, or for one repeat if the cohort is large.

    Returns:
        The splits, ordered by repeat and fold.

    Raises:
        InputError: A class has fewer than `MIN_GROUPS_PER_CLASS` groups.
    """
    classes, groups = cohort.classes, cohort.groups
    group_counts = count_groups_per_class(classes, groups)
    if (min_group_count := min(group_counts)) < MIN_GROUPS_PER_CLASS:
        rarest_class = group_counts.index(min_group_count)
        class_name = repr(cohort.class_names[rarest_class]) if cohort.class_names else "one"
        raise InputError(
            f"cross-validation needs each class in at least {MIN_GROUPS_PER_CLASS} separate "
            f"samples or groups, and {class_name} is in {min_group_count}; load more data, load "
            "with a finer --group, or exclude that class with --where"
        )
    fold_count = fold_count or min(DEFAULT_FOLD_COUNT, min_group_count)
    default_repeat_count = DEFAULT_REPEAT_COUNT if len(classes) < MIN_EXAMPLES_FOR_ONE_REPEAT else 1
    splits: list[Split] = []
    for repeat in range(repeat_count or default_repeat_count):
        rng = create_rng(seed, FOLD_STREAM, repeat)
        folds = assign_stratified_group_folds(classes, groups, fold_count, rng)
        for fold in range(fold_count):
            training, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            splits.append(Split(len(splits), repeat, fold, training, test))
    return splits


def map_splits(
    setup: EvaluationSetup,
    splits: list[Split],
    evaluate_split: Callable[[TrainTestData, FeatureSelection], ResultT],
    executor: Executor,
    progress: ProgressCallback,
) -> Iterator[ResultT]:
    """Impute, standardise and select on each split's training examples, then evaluate the split.

    Args:
        setup: The cohort and the selection method.
        splits: The splits to run.
        evaluate_split: A pure function of a split's data and selection. It may run on a worker.
        executor: Runs the splits, or the partitions of each selection.
        progress: Called with the completed and the total number of splits.

    Yields:
        The result of `evaluate_split` for each split, in order.
    """
    matrix, shared_input = setup.cohort.matrix, _SharedSplitInput(setup, evaluate_split)
    matrix_bytes = (matrix.columns if isinstance(matrix, BitMatrix) else matrix.values).nbytes
    if len(splits) > 1 and (matrix_bytes <= _BYTES_FOR_PARALLEL_SPLITS or not executor.is_local):
        results = executor.map(_run_split, shared_input, splits)
    else:
        results = (_run_split(shared_input, split, executor) for split in splits)
    progress(0, len(splits))
    for completed_count, result in enumerate(results, 1):
        progress(completed_count, len(splits))
        yield result


def prepare_split_data(cohort: Cohort, split: Split) -> TrainTestData:
    """Return both sides of `split` of `cohort`, standardised by the training examples only."""
    training = standardize_matrix(cohort.matrix.take_examples(split.training))
    test = standardize_like(cohort.matrix.take_examples(split.test), training)
    return TrainTestData(training, cohort.classes[split.training], test)


def _run_split(
    shared_input: _SharedSplitInput, split: Split, executor: Executor | None = None
) -> Any:
    """Select on the training examples of `split`, and return the result of `evaluate_split`."""
    setup = shared_input.setup
    data = prepare_split_data(setup.cohort, split)
    examples = TrainingExamples(data.training, data.classes, setup.cohort.groups[split.training])
    selection = setup.select_features(examples, split.split_index, executor or ThreadExecutor(1))
    return shared_input.evaluate_split(data, selection)
