"""The protocols of the methods' papers, each with its paper's classifier.

Most of them test on examples that took part in the selection, so their estimates are
optimistically biased. The verdicts are stored, so rewording one changes a result.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from annot.classifiers.forest import RandomForest
from annot.classifiers.scoring import TrainTestData, compute_decision_scores, predict_classes
from annot.classifiers.svm.one_vs_one import MAX_EXAMPLES, OneVsOneSvm, reduce_dimension
from annot.datasets.bit_matrix import BitMatrix
from annot.datasets.dataset import standardize_matrix
from annot.datasets.folds import draw_stratified_subsample
from annot.errors import format_count
from annot.evaluation.baselines import BaselineComparison
from annot.evaluation.bootstrap import METRICS, BootstrapScorer
from annot.evaluation.estimates import Estimate, EvaluationResult
from annot.evaluation.oligo_protocol import run_oligo_protocol
from annot.evaluation.protocols import cross_validate
from annot.evaluation.setup import BOOTSTRAP_STREAM, FOLD_STREAM, EvaluationSetup, FeatureSelection
from annot.evaluation.splits import Split, make_splits, map_splits, prepare_split_data
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import TrainingExamples
from annot.selectors.boruta.algorithm import Boruta
from annot.selectors.bpfs.algorithm import BPFS
from annot.selectors.fisher.algorithm import MAX_CLASSES, Fisher
from annot.selectors.fitness import FitnessSizedAlgorithm
from annot.selectors.irelief.algorithm import IRelief
from annot.selectors.oligo.algorithm import Oligo

# The largest out-of-bag error with which Boruta's aptamer paper accepts a model.
MAX_ACCEPTED_ERROR = 0.3

_BPFS_SPLIT_COUNT = 10


def run_published_protocol(
    setup: EvaluationSetup, executor: Executor, progress: ProgressCallback
) -> tuple[EvaluationResult, str]:
    """Evaluate a signature as the paper of its method did.

    Args:
        setup: The signature, its cohort and its method.
        executor: Runs the splits, if the protocol has any.
        progress: Called with the completed and the total number of splits.

    Returns:
        The result, and the name of the classifier that the protocol used.
    """
    method = setup.method
    if isinstance(method, Boruta):
        return _run_out_of_bag_protocol(setup, method.trees), "forest"
    if isinstance(method, Oligo):
        return run_oligo_protocol(setup, method, executor, progress), "oligo"
    if isinstance(method, FitnessSizedAlgorithm) or isinstance(setup.cohort.matrix, BitMatrix):
        return _run_five_by_two_protocol(setup, executor, progress), setup.classifier
    return _run_leave_one_out_protocol(setup, executor, progress), "svm"


def _run_five_by_two_protocol(
    setup: EvaluationSetup, executor: Executor, progress: ProgressCallback
) -> EvaluationResult:
    """Run the 5x2 cross-validation of Saeys et al., which selects in each half and is unbiased."""
    ranked_count = len(setup.selection.order)
    has_binary_features = isinstance(setup.cohort.matrix, BitMatrix)
    deciles = (
        [ranked_count * decile // 10 for decile in range(1, 11)] if has_binary_features else []
    )
    splits = make_splits(setup.cohort, setup.seed, fold_count=2, repeat_count=5)
    return cross_validate(setup, splits, executor, progress, deciles)


def _run_out_of_bag_protocol(setup: EvaluationSetup, tree_count: int) -> EvaluationResult:
    """Compute a forest's out-of-bag error on the selection's examples, as the aptamer paper did."""
    cohort, size = setup.cohort, setup.selection.size
    forest = RandomForest.from_matrix(standardize_matrix(cohort.matrix), cohort.classes)
    subsets = {
        "signature": setup.selection.selected,
        "all_features": np.arange(cohort.matrix.n_features),
    }
    estimates = []
    for subject, features in subsets.items():
        # Votes by class and example. Without features, the majority class wins everywhere.
        votes = np.bincount(cohort.classes)[:, None].repeat(len(cohort.classes), axis=1)
        if len(features):
            rng = create_rng(setup.seed, BOOTSTRAP_STREAM)
            votes = forest.count_votes(features, rng, tree_count)
        has_votes = votes.any(axis=0)
        true_classes = cohort.classes[has_votes]
        is_misclassified = votes.argmax(axis=0)[has_votes] != true_classes
        error = float(is_misclassified.mean())
        class_errors = [
            is_misclassified[true_classes == class_index].mean()
            for class_index in np.unique(true_classes)
        ]
        metrics = {
            "error": error,
            "balanced_accuracy": 1 - float(np.mean(class_errors)),
            "accepted": float(len(features) > 0 and error <= MAX_ACCEPTED_ERROR),
        }
        estimates += [Estimate(subject, len(features), *metric) for metric in metrics.items()]
    signature_error, is_accepted = estimates[0].value, estimates[2].value
    majority_class_error = 1 - np.bincount(cohort.classes).max() / len(cohort.classes)
    verdict = (
        f"optimistic. Out-of-bag error {signature_error:.3f} with {format_count(size, 'feature')}, "
        f"which the paper's limit of {MAX_ACCEPTED_ERROR:.0%} "
        f"{'accepts' if is_accepted else 'does not accept'}; always guessing the commonest "
        f"class errs in {majority_class_error:.3f}. The same examples had chosen the features; for "
        "an estimate, evaluate without --protocol paper."
    )
    return EvaluationResult(estimates, size, verdict)


def _run_leave_one_out_protocol(
    setup: EvaluationSetup, executor: Executor, progress: ProgressCallback
) -> EvaluationResult:
    """Compute an SVM's leave-one-out accuracy with the genes selected on all samples."""
    cohort, size = setup.cohort, setup.selection.size
    examples = TrainingExamples(standardize_matrix(cohort.matrix), cohort.classes)
    z_scores = examples.require_standardized_values("the paper protocol", MAX_EXAMPLES)
    examples.check_class_count("the paper protocol", MAX_CLASSES)
    subsets = {"signature": setup.selection.selected, "all_features": np.arange(len(z_scores))}
    if isinstance(setup.method, Fisher):
        wrapper_setup = replace(setup, method=Fisher(variant="wrapper"))
        subsets["wrapper"] = wrapper_setup.select_features(examples, 0, executor).selected
    estimates = []
    for subject, features in subsets.items():
        svm = OneVsOneSvm.fit(reduce_dimension(z_scores[features])[0], cohort.classes)
        error = svm.count_leave_one_out_errors() / len(cohort.classes)
        estimates.append(Estimate(subject, len(features), "accuracy", 1 - error))
        estimates.append(Estimate(subject, len(features), "error", error))
    if isinstance(setup.method, Fisher):
        estimates += _estimate_on_held_out_third(setup, subsets)
    if isinstance(setup.method, BPFS | IRelief):
        estimates += _estimate_accuracy_by_size(setup, executor, progress)
    verdict = (
        f"optimistic. Leave-one-out accuracy {estimates[0].value:.3f} with "
        f"{format_count(size, 'gene')}, but the samples left out had helped to choose them; for an "
        "estimate, evaluate without --protocol paper."
    )
    return EvaluationResult(estimates, size, verdict)


def _make_random_split(setup: EvaluationSetup, split_index: int, training_fraction: float) -> Split:
    """Return a stratified random split that ignores groups, and tests every class."""
    classes, rng = setup.cohort.classes, create_rng(setup.seed, FOLD_STREAM, split_index)
    is_training = draw_stratified_subsample(classes, training_fraction, rng)
    for untested_class in np.setdiff1d(classes, classes[~is_training]):
        is_training[np.argmax(classes == untested_class)] = False
    training, test = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    return Split(split_index, repeat=split_index, fold=0, training=training, test=test)


def _estimate_on_held_out_third(
    setup: EvaluationSetup, subsets: dict[str, Int64Array]
) -> Iterator[Estimate]:
    """Test `subsets` on a third of the samples, split off after the selection as by Hu and Li."""
    split = _make_random_split(setup, 0, 2 / 3)
    data, rng = prepare_split_data(setup.cohort, split), create_rng(setup.seed, BOOTSTRAP_STREAM)
    scorer = BootstrapScorer.from_labels(
        setup.cohort.classes[split.test], split.test, rng, is_cross_validation=False
    )
    for subject, features in subsets.items():
        scores = compute_decision_scores("svm", data, features[None])
        (values,) = scorer.compute_point_estimates(scores[None]).tolist()
        metrics = dict(zip(METRICS, values, strict=True))
        yield Estimate(subject, len(features), "split_accuracy", 1 - metrics["error"])
        yield Estimate(subject, len(features), "split_f1", metrics["f1"])


def _estimate_accuracy_by_size(
    setup: EvaluationSetup, executor: Executor, progress: ProgressCallback
) -> Iterator[Estimate]:
    """Select within random 80/20 splits that ignore groups, as Bandyopadhyay et al. did."""
    sizes = BaselineComparison.from_setup(setup).sizes
    splits = [_make_random_split(setup, index, 0.8) for index in range(_BPFS_SPLIT_COUNT)]
    predictions = map_splits(setup, splits, partial(_predict_by_size, sizes), executor, progress)
    accuracies: list[Float64Array] = [
        (predicted_classes == setup.cohort.classes[split.test]).mean(axis=1)
        for split, predicted_classes in zip(splits, predictions, strict=True)
    ]
    for size, accuracy in zip(sizes, np.mean(accuracies, axis=0).tolist(), strict=True):
        yield Estimate("signature", size, "split_accuracy", accuracy)


def _predict_by_size(
    sizes: list[int], data: TrainTestData, selection: FeatureSelection
) -> Int64Array:
    """Return an SVM's predicted classes by number of top features and test example."""
    scores = [compute_decision_scores("svm", data, selection.order[None, :size]) for size in sizes]
    return predict_classes(np.concatenate(scores))
