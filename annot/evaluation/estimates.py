"""Turning held-out decision scores into estimates with intervals."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.scoring import predict_classes
from annot.datasets.bit_matrix import BitMatrix
from annot.evaluation.baselines import SubjectKey
from annot.evaluation.bootstrap import METRICS, BootstrapScorer
from annot.evaluation.setup import EvaluationSetup
from annot.evaluation.verdicts import AucComparison, format_verdict
from annot.numeric.arrays import Float64Array, Int64Array
from annot.selectors.ttest.algorithm import TTest

# Decision scores by subset, repeat, class and example.
PooledScores = dict[SubjectKey, NDArray[np.float32]]

# AUCs that differ by less are equal but for rounding.
_AUC_TOLERANCE = 1e-12


class Estimate(NamedTuple):
    """One row of `evaluations`, whose columns the fields are named after.

    `low` and `high` bound a 95% interval, if the protocol gives one.
    """

    subject: str
    n_features: int
    metric: str
    value: float
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class EvaluationResult:
    """The result of any protocol.

    Attributes:
        signature_size: The number of features of the signature that the verdict is about.
        held_out_columns: The columns of `held_out_scores`, with indices for examples and classes.
            Empty for a protocol that stores no predictions.
        selection_frequencies: For each feature, the fraction of splits that selected it.
        mean_size: The mean number of features that the splits selected, if not `signature_size`.
    """

    estimates: list[Estimate]
    signature_size: int
    verdict: str
    held_out_columns: dict[str, NDArray] = field(default_factory=dict)
    selection_frequencies: Float64Array | None = None
    mean_size: float | None = None


def compute_estimates(
    setup: EvaluationSetup,
    pooled_scores: PooledScores,
    signature_size: int,
    scorer: BootstrapScorer,
) -> tuple[list[Estimate], str]:
    """Compute every metric for every subject and size, and the verdict on the signature.

    The interval of `random` spans 95% of the random signatures. The others are bootstrap intervals.

    Args:
        setup: Gives the selection method and the kind of data.
        pooled_scores: The held-out decision scores.
        signature_size: The size at which the signature is compared with the baselines.
        scorer: The true classes and the bootstrap weights.

    Returns:
        The estimates, and the text of the verdict.
    """
    estimates, aucs_by_subject = [], {}
    for (subject, size), scores in pooled_scores.items():
        # `samples` has a row per metric, and a column per random signature or bootstrap replicate.
        if subject == "random":
            samples = scorer.compute_point_estimates(scores).T
            values = samples.mean(axis=1)
            intervals = np.quantile(samples, [0.025, 0.975], axis=1).T.tolist()
        else:
            samples = scorer.compute_replicates(scores[0])
            values, intervals = samples[:, 0], list(map(scorer.compute_interval, samples))
        for metric, value, (low, high) in zip(METRICS, values.tolist(), intervals, strict=True):
            estimates.append(Estimate(subject, size, metric, value, low, high))
        if size == signature_size:
            aucs_by_subject[subject] = samples[METRICS.index("auc")]

    signature_aucs, random_aucs = aucs_by_subject["signature"], aucs_by_subject["random"]
    is_ttest = isinstance(setup.method, TTest)
    comparison = AucComparison(
        signature_size=signature_size,
        auc=signature_aucs[0],
        auc_interval=scorer.compute_interval(signature_aucs),
        random_count=len(random_aucs),
        random_at_least_count=int((random_aucs >= signature_aucs[0] - _AUC_TOLERANCE).sum()),
        ttest_sign=None
        if is_ttest
        else scorer.compare_paired(signature_aucs, aucs_by_subject["ttest"]),
    )
    noun = "feature" if isinstance(setup.cohort.matrix, BitMatrix) else "gene"
    return estimates, format_verdict(comparison, noun)


def build_held_out_columns(
    scores: NDArray, example_indices: Int64Array, folds: Int64Array
) -> dict[str, NDArray]:
    """Return the columns of `held_out_scores`, with one row per repeat and example.

    Args:
        scores: Decision scores by repeat, class and example.
        example_indices: The index of each example in its dataset.
        folds: The 0-based fold by repeat and example.
    """
    return {
        "example": np.tile(example_indices, len(scores)),
        "repeat": np.repeat(np.arange(len(scores)), len(example_indices)) + 1,
        "fold": folds.ravel() + 1,
        "predicted": predict_classes(scores).ravel(),
        "score": scores.max(axis=1).ravel().astype(np.float64),
    }
