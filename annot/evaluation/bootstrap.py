"""Metrics of held-out predictions, with intervals from a Bayesian bootstrap over groups."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.scoring import predict_classes
from annot.datasets.folds import count_groups_per_class
from annot.numeric.arrays import Float64Array, Int64Array
from annot.numeric.jit import jit_kernel

METRICS = ("auc", "average_precision", "f1", "balanced_accuracy", "error")

_Z_95 = NormalDist().inv_cdf(0.975)
_MIN_REPLICATES, _MAX_REPLICATES = 200, 1000
# The target for the number of examples times the number of replicates.
_BOOTSTRAP_BUDGET = 4 << 20
# The folds' training sets overlap, so their errors are correlated, which a bootstrap of the
# predictions ignores. Without signal, the true variance is about twice the bootstrap's.
_CROSS_VALIDATION_VARIANCE_INFLATION = 2.0


@dataclass(frozen=True)
class BootstrapScorer:
    """The true classes of the test examples, and the bootstrap weights of their groups.

    All subjects are scored with the same weights, so their replicates are paired.

    Attributes:
        classes: The class of each example.
        groups: The row of `weights` for each example.
        weights: By group and replicate. Column 0 is all ones, and gives the point estimate.
        variance_inflation: The factor applied to the variance of the replicates.
        max_effective_size: No interval is narrower than that of a proportion of this many trials.
    """

    classes: Int64Array
    groups: Int64Array
    weights: NDArray[np.float32]
    variance_inflation: float
    max_effective_size: float

    @classmethod
    def from_labels(
        cls,
        classes: Int64Array,
        groups: Int64Array,
        rng: np.random.Generator,
        *,
        is_cross_validation: bool,
    ) -> Self:
        """Draw the bootstrap weights for some test examples.

        Args:
            classes: The true class of each example.
            groups: The group of each example. The examples of a group share their weights.
            rng: The source of the weights.
            is_cross_validation: Whether the predictions are pooled over folds.
        """
        groups = np.unique(groups, return_inverse=True)[1]
        replicate_count = min(
            max(_BOOTSTRAP_BUDGET // len(classes), _MIN_REPLICATES), _MAX_REPLICATES
        )
        weights = rng.standard_exponential((groups.max() + 1, 1 + replicate_count), np.float32)
        weights[:, 0] = 1
        group_counts = np.array(count_groups_per_class(classes, groups))
        variance_inflation = _CROSS_VALIDATION_VARIANCE_INFLATION if is_cross_validation else 1.0
        # The number of classes times the harmonic mean of their group counts.
        max_effective_size = len(group_counts) ** 2 / (1 / group_counts).sum()
        return cls(classes, groups, weights, variance_inflation, max_effective_size)

    def compute_replicates(self, scores: NDArray) -> Float64Array:
        """Return `METRICS` by replicate, from decision `scores` by repeat, class and example.

        The result has a row per metric. Its column 0 is the point estimate.
        """
        return self._compute_metrics(scores, self.weights)

    def compute_point_estimates(self, subset_scores: NDArray) -> Float64Array:
        """Return `METRICS` by subset, from `subset_scores` by subset, repeat, class and example."""
        unit_weights = np.ones((len(self.weights), 1), np.float32)
        return np.stack(
            [self._compute_metrics(scores, unit_weights)[:, 0] for scores in subset_scores]
        )

    def compute_interval(self, replicates: Float64Array) -> tuple[float, float]:
        """Return the 95% interval of a metric from `replicates`, a row of `compute_replicates`.

        It is the Wilson score interval of a proportion with the same value and variance.
        """
        value = min(max(float(replicates[0]), 0.0), 1.0)
        variance = self.variance_inflation * replicates[1:].var()
        bernoulli_variance = value * (1 - value)
        exceeds_min_variance = variance * self.max_effective_size > bernoulli_variance > 1e-12
        effective_size = (
            bernoulli_variance / variance if exceeds_min_variance else self.max_effective_size
        )
        shrinkage = _Z_95**2 / effective_size
        margin = np.sqrt(shrinkage * bernoulli_variance + shrinkage**2 / 4)
        low, high = ((value + shrinkage / 2 + sign * margin) / (1 + shrinkage) for sign in (-1, 1))
        return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))

    def compare_paired(self, replicates: Float64Array, baseline_replicates: Float64Array) -> int:
        """Return the sign of `replicates` minus `baseline_replicates`, or 0 if not significant.

        The difference is significant if its 95% interval excludes 0.
        """
        differences = replicates - baseline_replicates
        # The floor keeps a difference of one example from being significant.
        standard_error = max(
            np.sqrt(self.variance_inflation * differences[1:].var()), 1 / self.max_effective_size
        )
        return int(np.sign(differences[0])) * int(abs(differences[0]) > _Z_95 * standard_error)

    def _compute_metrics(self, scores: NDArray, weights: NDArray[np.float32]) -> Float64Array:
        score_order = np.argsort(scores, axis=2)
        return _compute_weighted_metrics(
            scores, score_order, predict_classes(scores), self.classes, self.groups, weights
        )


@jit_kernel
def _compute_weighted_metrics(
    scores: NDArray,
    score_order: Int64Array,
    predicted: Int64Array,
    classes: Int64Array,
    groups: Int64Array,
    weights: NDArray[np.float32],
) -> Float64Array:
    """Compute `METRICS` for every column of weights, averaged over the repeats.

    With more than two classes, AUC, average precision and F1 are one-versus-rest means over the
    classes that have examples. Replicates are the last axis everywhere, so the scores are sorted
    once for all of them and the inner loops vectorise.

    Args:
        scores: Decision scores by repeat, class and example. Of two classes, only 1 has a row.
        score_order: The ascending argsort of `scores` over the examples.
        predicted: The predicted class by repeat and example.
        classes: The true class of each example.
        groups: The row of `weights` for each example.
        weights: By group and replicate.

    Returns:
        The values by metric and replicate.
    """
    repeat_count, score_row_count, n_examples = scores.shape
    n_classes, replicate_count = max(score_row_count, 2), weights.shape[1]
    metrics = np.zeros((5, replicate_count))
    for repeat in range(repeat_count):
        true_sums, predicted_sums, correct_sums = np.zeros((3, n_classes, replicate_count))
        for example in range(n_examples):
            true_class, predicted_class, example_weights = (
                classes[example],
                predicted[repeat, example],
                weights[groups[example]],
            )
            _add_weights(true_sums[true_class], example_weights)
            _add_weights(predicted_sums[predicted_class], example_weights)
            if true_class == predicted_class:
                _add_weights(correct_sums[true_class], example_weights)
        present_classes = [
            class_index for class_index in range(n_classes) if true_sums[class_index, 0]
        ]
        mean_factor = 1 / repeat_count / (len(present_classes) if score_row_count > 1 else 1)
        for class_index in present_classes:
            # -1 for class 0 of two, which has no scores.
            score_row = class_index - (n_classes - score_row_count)
            if score_row >= 0:
                class_order, class_scores = (
                    score_order[repeat, score_row],
                    scores[repeat, score_row],
                )
                concordant_sums, precision_sums = _sweep_thresholds(
                    class_order, class_scores, classes, class_index, groups, weights
                )
            for replicate in range(replicate_count):
                support, correct, total = (
                    true_sums[class_index, replicate],
                    correct_sums[class_index, replicate],
                    0.0,
                )
                for other_class in present_classes:
                    total += true_sums[other_class, replicate]
                if score_row >= 0:
                    metrics[0, replicate] += (
                        mean_factor * concordant_sums[replicate] / (support * (total - support))
                    )
                    metrics[1, replicate] += mean_factor * precision_sums[replicate] / support
                    metrics[2, replicate] += (
                        mean_factor
                        * 2
                        * correct
                        / (support + predicted_sums[class_index, replicate])
                    )
                metrics[3, replicate] += correct / support / len(present_classes) / repeat_count
                metrics[4, replicate] += (support - correct) / total / repeat_count
    return metrics


@jit_kernel
def _sweep_thresholds(
    ascending_order: Int64Array,
    scores: NDArray,
    classes: Int64Array,
    positive_class: int,
    groups: Int64Array,
    weights: NDArray[np.float32],
) -> tuple[Float64Array, Float64Array]:
    """Compute the numerators of the AUC and the average precision in one pass down the scores.

    Examples with equal scores are accumulated, and then pass the threshold together.

    Args:
        ascending_order: The argsort of `scores`.
        scores: The decision score of each example for `positive_class`.
        classes: The true class of each example.
        positive_class: The class that is tested against all others.
        groups: The row of `weights` for each example.
        weights: By group and replicate.

    Returns:
        By replicate: the weight of the positive-negative pairs in which the positive scores higher,
        with ties counting half; and the weighted sum of the precision at each positive.
    """
    (
        concordant_sums,
        precision_sums,
        true_positives,
        false_positives,
        tied_positives,
        tied_negatives,
    ) = np.zeros((6, weights.shape[1]))
    for rank in range(len(ascending_order) - 1, -1, -1):
        example = ascending_order[rank]
        _add_weights(
            tied_positives if classes[example] == positive_class else tied_negatives,
            weights[groups[example]],
        )
        if rank and scores[ascending_order[rank - 1]] == scores[example]:
            continue
        for replicate in range(np.uint64(len(concordant_sums))):
            concordant_sums[replicate] += tied_negatives[replicate] * (
                true_positives[replicate] + tied_positives[replicate] / 2
            )
            true_positives[replicate] += tied_positives[replicate]
            false_positives[replicate] += tied_negatives[replicate]
            precision_sums[replicate] += (
                tied_positives[replicate]
                * true_positives[replicate]
                / max(true_positives[replicate] + false_positives[replicate], 1e-300)
            )
            tied_positives[replicate] = tied_negatives[replicate] = 0
    return concordant_sums, precision_sums


@jit_kernel
def _add_weights(sums: Float64Array, weights: NDArray[np.float32]) -> None:
    """Add `weights` to `sums` in place. The unsigned index avoids a negative-index check."""
    for replicate in range(np.uint64(len(sums))):
        sums[replicate] += weights[replicate]
