"""The protocol of Meinicke et al. (2004) for the oligo kernel.

It repeats a random split into 40% training, 24% validation and 36% test examples, ignoring groups.
"""

import math
from collections import defaultdict

import numpy as np

from annot.datasets.bit_matrix import WindowMatrix
from annot.errors import InputError
from annot.evaluation.baselines import SubjectKey, score_markov_baselines
from annot.evaluation.estimates import Estimate, EvaluationResult
from annot.evaluation.setup import FOLD_STREAM, EvaluationSetup
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback, ignore_progress
from annot.parallel.seeds import create_rng
from annot.selectors.oligo.algorithm import PAPER_RUN_COUNT, Oligo, TuningSplit
from annot.selectors.oligo.model import MAX_GRAM_EXAMPLES

# The paper's best spectrum kernel, which counts the 16 dimers regardless of their positions.
_SPECTRUM_BASELINE = Oligo(k="2", sigma=math.inf)
_RUN_COUNT_FOR_LARGE_DATASETS = 20
_MIN_EXAMPLES = 20


def make_paper_splits(n_examples: int, run_count: int, seed: int) -> list[TuningSplit]:
    """Return `run_count` random three-way splits of `n_examples` examples, drawn from `seed`."""
    boundaries = round(0.4 * n_examples), round(0.64 * n_examples)
    permutations = (
        create_rng(seed, FOLD_STREAM, run_index).permutation(n_examples)
        for run_index in range(run_count)
    )
    return [TuningSplit(*np.split(permutation, boundaries)) for permutation in permutations]


def compute_test_errors(
    method: Oligo,
    windows: WindowMatrix,
    classes: Int64Array,
    splits: list[TuningSplit],
    executor: Executor,
    progress: ProgressCallback,
) -> Float64Array:
    """Tune on each split's validation set, refit on all its non-test examples, and test.

    Args:
        method: The k-mer lengths, and any hyperparameters that are fixed.
        windows: All sequence windows.
        classes: The class, 0 or 1, of each window.
        splits: Splits with test sets of equal size.
        executor: Runs the splits.
        progress: Called as the tuning advances.

    Returns:
        The error rate on the test set of each split.
    """
    tuning_results = method.tune_hyperparameters(windows, classes, splits, executor, progress)
    refit_example_count = len(classes) - len(splits[0].test)
    ridges = [result.lambda_ * refit_example_count for result in tuning_results]
    errors = np.empty(len(splits))
    batches = method.refit_splits(windows, classes, splits, tuning_results, ridges, executor)
    for _, split_indices, fits in batches:
        for split_index, (_, scores) in zip(split_indices, fits, strict=True):
            errors[split_index] = ((scores > 0) != classes[splits[split_index].test]).mean()
    return errors


def _compute_markov_errors(
    windows: WindowMatrix, classes: Int64Array, splits: list[TuningSplit]
) -> dict[SubjectKey, Float64Array]:
    """Return each Markov baseline's error rate on the test set of each split."""
    errors_by_key = defaultdict(list)
    for split in splits:
        training = np.concatenate([split.training, split.validation])
        training_codes, test_codes = (
            windows.base_codes.take(indices, axis=1) for indices in (training, split.test)
        )
        log_odds_by_key = score_markov_baselines(training_codes, classes[training], test_codes)
        for key, log_odds in log_odds_by_key.items():
            errors_by_key[key].append(((log_odds > 0) != classes[split.test]).mean())
    return {key: np.array(errors) for key, errors in errors_by_key.items()}


def run_oligo_protocol(
    setup: EvaluationSetup, method: Oligo, executor: Executor, progress: ProgressCallback
) -> EvaluationResult:
    """Estimate the error of the oligo kernel with all k-mers, and of the paper's baselines.

    Args:
        setup: The cohort of sequence windows, and the seed.
        method: The oligo method with its options.
        executor: Runs the splits.
        progress: Called as the tuning advances.

    Returns:
        The mean error of each subject, with an interval that spans 95% of the splits.

    Raises:
        InputError: The cohort has too few examples.
    """
    windows, classes = setup.cohort.matrix, setup.cohort.classes
    assert isinstance(windows, WindowMatrix)
    if len(classes) < _MIN_EXAMPLES:
        raise InputError(f"the paper's protocol needs {_MIN_EXAMPLES} examples, not {len(classes)}")
    run_count = method.runs or (
        PAPER_RUN_COUNT if len(classes) <= MAX_GRAM_EXAMPLES else _RUN_COUNT_FOR_LARGE_DATASETS
    )
    splits, size = make_paper_splits(len(classes), run_count, setup.seed), windows.n_features
    oligo_errors = compute_test_errors(method, windows, classes, splits, executor, progress)
    errors_by_key = {("signature", size): oligo_errors}
    errors_by_key |= _compute_markov_errors(windows, classes, splits)
    errors_by_key["spectrum", 16] = compute_test_errors(
        _SPECTRUM_BASELINE, windows, classes, splits, executor, ignore_progress
    )
    estimates = [
        Estimate(*key, "error", float(errors.mean()), *np.quantile(errors, [0.025, 0.975]).tolist())
        for key, errors in errors_by_key.items()
    ]
    verdict = (
        f"by the paper's protocol, the error is {estimates[0].value:.3f} over {run_count} random "
        "splits with all k-mers. Those splits ignore groups, such as genes; evaluate without "
        "--protocol paper to keep them together."
    )
    return EvaluationResult(estimates, size, verdict)
