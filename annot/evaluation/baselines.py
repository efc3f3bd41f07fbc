"""Scoring a signature and its baselines on one split.

A subject, as in the column `evaluations.subject`, is the signature or one of the baselines: `ttest`
(the top features by t-test), `random` (random features), `all_features`, and for sequence windows
the positional Markov models `markov0` and `markov1`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.scoring import TrainTestData
from annot.datasets.bit_matrix import BitMatrix, WindowMatrix
from annot.datasets.dataset import find_nonconstant_features, standardize_matrix
from annot.evaluation.scoring import create_subset_scorer
from annot.evaluation.setup import RANDOM_SIGNATURE_STREAM, EvaluationSetup, FeatureSelection
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import ThreadExecutor, ignore_progress
from annot.parallel.seeds import create_rng
from annot.selectors.base import TrainingExamples
from annot.selectors.oligo.model import compute_markov_log_odds
from annot.selectors.ttest.algorithm import TTest

# The number of random signatures at the signature's size, and at each other size.
RANDOM_SIGNATURE_COUNT = 100
_RANDOM_SIGNATURE_COUNT_ON_CURVE = 20
_CURVE_SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000)
_MAX_CURVE_SIZE_FOR_EXPRESSION = 200

# A subject and its number of features.
SubjectKey = tuple[str, int]
# Decision scores by subset, class and example. Only `random` has more than one subset.
ScoresBySubject = dict[SubjectKey, NDArray[np.float32]]


@dataclass(frozen=True)
class BaselineComparison:
    """The sizes and the random signatures that are tested, which are the same in every split.

    Attributes:
        signature_size: The number of measured features selected on the whole cohort.
        sizes: All signature sizes to test, ascending.
        is_measured: For each feature, whether the test data have it.
        random_subsets: For each size, one row of feature indices per random signature.
        candidates: The measured, non-constant features from which those are drawn.
        seed: The seed of the evaluation.
    """

    signature_size: int
    sizes: list[int]
    is_measured: NDArray[np.bool_]
    random_subsets: dict[int, Int64Array]
    candidates: Int64Array
    seed: int

    @classmethod
    def from_setup(
        cls,
        setup: EvaluationSetup,
        is_measured: NDArray[np.bool_] | None = None,
        extra_sizes: Iterable[int] = (),
    ) -> Self:
        """Choose the sizes and draw the random signatures.

        Args:
            setup: The signature and its cohort.
            is_measured: For each feature, whether the test data have it. By default, all do.
            extra_sizes: Sizes to test besides the standard ones. Zeros are ignored.
        """
        matrix = standardize_matrix(setup.cohort.matrix)
        is_measured = np.ones(matrix.n_features, np.bool_) if is_measured is None else is_measured
        selection = setup.selection.restrict_to(is_measured)
        candidates = find_nonconstant_features(matrix)
        candidates = candidates[is_measured[candidates]]
        max_size = (
            _CURVE_SIZES[-1] if isinstance(matrix, BitMatrix) else _MAX_CURVE_SIZE_FOR_EXPRESSION
        )
        curve_sizes = [size for size in _CURVE_SIZES if size <= min(max_size, len(selection.order))]
        sizes = sorted({*curve_sizes, selection.size, *filter(None, extra_sizes)})
        random_subsets = {}
        for size in sizes:
            rng = create_rng(setup.seed, RANDOM_SIGNATURE_STREAM, size)
            subset_count = (
                RANDOM_SIGNATURE_COUNT
                if size == selection.size
                else _RANDOM_SIGNATURE_COUNT_ON_CURVE
            )
            random_subsets[size] = np.stack(
                [rng.choice(candidates, size, replace=False) for _ in range(subset_count)]
                if size < len(candidates)
                else [np.flatnonzero(is_measured)]
            )
        return cls(selection.size, sizes, is_measured, random_subsets, candidates, setup.seed)

    def score_subjects(
        self, classifier: str, data: TrainTestData, selection: FeatureSelection
    ) -> ScoresBySubject:
        """Compute the test examples' decision scores for every subject and size.

        A split may select another number of features than the whole cohort did. The subjects keyed
        by `signature_size` then all use the split's number, which keeps the comparison fair.

        Args:
            classifier: The name of the classifier.
            data: The training and test examples of the split.
            selection: What the method selected on the training examples.
        """
        selection = selection.restrict_to(self.is_measured)
        ttest_ranking = TTest().rank(
            TrainingExamples(data.training, data.classes), 0, ThreadExecutor(1), ignore_progress
        )
        ttest_order = FeatureSelection(ttest_ranking.order, 0).restrict_to(self.is_measured).order
        subsets_by_key: dict[SubjectKey, Int64Array] = {}
        for size in self.sizes:
            actual_size = selection.size if size == self.signature_size else size
            subsets_by_key["signature", size] = selection.order[None, :actual_size]
            subsets_by_key["ttest", size] = ttest_order[None, :actual_size]
            subsets_by_key["random", size] = self._resize_random_subsets(size, actual_size)
        subsets_by_key["all_features", len(ttest_order)] = np.flatnonzero(self.is_measured)[None]
        score_subsets = create_subset_scorer(classifier, data, selection.settings)
        scores_by_key = {key: score_subsets(subsets) for key, subsets in subsets_by_key.items()}
        scores_by_key |= _score_positional_baselines(data)
        return {key: scores.astype(np.float32) for key, scores in scores_by_key.items()}

    def _resize_random_subsets(self, size: int, new_size: int) -> Int64Array:
        """Truncate or extend the random signatures of `size`, unless they hold every feature."""
        subsets = self.random_subsets[size]
        if size >= len(self.candidates):
            return subsets
        if new_size <= size:
            return np.ascontiguousarray(subsets[:, :new_size])
        rng = create_rng(self.seed, RANDOM_SIGNATURE_STREAM, size, 1)
        complements = (
            np.setdiff1d(self.candidates, subset, assume_unique=True) for subset in subsets
        )
        extensions = [rng.permutation(complement)[: new_size - size] for complement in complements]
        return np.hstack([subsets, extensions])


def _score_positional_baselines(data: TrainTestData) -> dict[SubjectKey, Float64Array]:
    """Return the Markov baselines' log odds as decision scores, if `data` holds windows."""
    training, classes, test = data
    if not (isinstance(training, WindowMatrix) and isinstance(test, WindowMatrix)):
        return {}
    log_odds_by_key = score_markov_baselines(training.base_codes, classes, test.base_codes)
    return {key: log_odds[None, None] for key, log_odds in log_odds_by_key.items()}


def score_markov_baselines(
    training_codes: NDArray[np.uint8], classes: Int64Array, test_codes: NDArray[np.uint8]
) -> dict[SubjectKey, Float64Array]:
    """Score test windows with positional Markov models of order 0 and 1.

    Args:
        training_codes: Base codes by position and training window.
        classes: The class, 0 or 1, of each training window.
        test_codes: Base codes by position and test window.

    Returns:
        The log odds of each test window, by the model's subject name and number of k-mers.
    """
    return {
        (f"markov{order}", 4 ** (order + 1)): compute_markov_log_odds(
            training_codes, classes, test_codes, order
        )
        for order in range(min(2, len(training_codes)))
    }
