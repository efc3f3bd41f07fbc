"""Scoring the test examples of one split with many subsets of the features."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from annot.classifiers.scoring import TrainTestData, compute_decision_scores
from annot.datasets.bit_matrix import WindowMatrix
from annot.numeric.arrays import Float64Array, Int64Array
from annot.selectors.oligo.model import OligoModel

# Takes one row of feature indices per subset. Returns decision scores by subset, class and test
# example, as `compute_decision_scores` does.
SubsetScorer = Callable[[Int64Array], Float64Array]


def create_subset_scorer(
    classifier: str, data: TrainTestData, settings: Mapping[str, Any]
) -> SubsetScorer:
    """Return a function that computes the decision scores of feature subsets.

    Most classifiers are trained anew for each subset. The oligo classifier is trained once on all
    k-mers, and the contribution of each k-mer outside a subset is replaced by its mean.

    Args:
        classifier: The name of the classifier.
        data: The training and test examples.
        settings: The method's summary, with an SVM's `cost` or the oligo `sigmas` and `ridge`.
    """
    if classifier != "oligo":
        return partial(compute_decision_scores, classifier, data, cost=settings.get("cost"))
    training, classes, test = data
    assert isinstance(training, WindowMatrix) and isinstance(test, WindowMatrix)
    sigmas = list(map(float, settings["sigmas"]))
    model = OligoModel.fit(
        training.base_codes, classes, training.kmer_lengths, sigmas, settings["ridge"]
    )
    contributions, means = model.compute_contributions(test.base_codes), model.mean_contributions

    def score_kmer_subsets(subsets: Int64Array) -> Float64Array:
        scores = [
            contributions[kmers].sum(axis=0) + means.sum() - means[kmers].sum() for kmers in subsets
        ]
        return np.stack(scores)[:, None]

    return score_kmer_subsets
