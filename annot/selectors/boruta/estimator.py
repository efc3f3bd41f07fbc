"""The scikit-learn estimator of `annot select boruta`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from annot.datasets.dataset import Matrix
from annot.selectors.boruta.algorithm import Boruta
from annot.selectors.estimator_base import BaseSelector, to_bit_matrix


class BorutaSelector(BaseSelector):
    """Select the features that outperform shuffled copies, as `annot select boruta` does.

    If `X` holds only 0 and 1, its features are binary, like those of sequences. Otherwise they are
    standardized real values, like expression.

    Args:
        size: The number of features to select. By default, the confirmed ones.
        trees: The number of trees in each round's forest.
        rounds: The maximum number of rounds, at least 10; R's `maxRuns` minus one.
        p_value: The significance level, before Bonferroni correction.
        rough_fix: Whether to decide each feature that remains tentative by comparing its median
            importance with that of the best shadow.
        random_state: An integer, which gives the same ranking as `--seed`; or a
            `numpy.random.RandomState`, or None for NumPy's global one, from which a seed is drawn.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The median importance of each feature over the rounds.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        decisions_: For each feature, `"confirmed"`, `"tentative"` or `"rejected"`.
        tables_: The views `boruta_rounds`, `boruta_importances` and `boruta_decisions`, each a dict
            of arrays by column name. Features are given as column indices.
        summary_: A dict with the numbers of `rejected`, `tentative` and `confirmed` features, and
            of `rounds`.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = Boruta

    def __init__(
        self,
        *,
        size: int | None = None,
        trees: int = Boruta.trees,
        rounds: int = Boruta.rounds,
        p_value: float = Boruta.p_value,
        rough_fix: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.trees = trees
        self.rounds = rounds
        self.p_value = p_value
        self.rough_fix = rough_fix
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def decisions_(self) -> NDArray[np.str_]:
        """The decision on each feature, in column order."""
        return self.tables_["boruta_decisions"]["decision"][self.ranking_ - 1]

    def _build_matrix(self, values: Any) -> Matrix:
        return to_bit_matrix(values) or super()._build_matrix(values)
