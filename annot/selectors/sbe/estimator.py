"""The scikit-learn estimator of `annot select sbe`."""

from typing import Any

from annot.selectors.estimator_base import FitnessSelector
from annot.selectors.sbe.algorithm import SBE


class SBESelector(FitnessSelector):
    """Rank features for two classes by backward elimination, as `annot select sbe` does.

    If `X` holds only 0 and 1, its features are binary, like those of sequences. Otherwise they are
    standardized real values, like expression.

    Args:
        size: The number of features to select. By default, the smallest number whose fitness is
            within one standard error of the best.
        folds: The number of cross-validation folds for a subset's fitness. By default 5, or as many
            as the rarer class allows.
        learner: The classifier that scores subsets: `"naive-bayes"` or `"svm"`.
        cost: The SVM's C. By default 1 for real values; for binary features 0.05, or 0.005 above
            1,000 features, and higher with few samples.
        share: The maximum fraction of the remaining features to drop in one step; 0 drops one
            feature. By default 0, or 0.1 with the SVM.
        binarize: If not None, values above it become 1 and the others 0.
        pos_label: The class whose F-measure is the fitness. By default, the label that sorts last.
        random_state: An integer, which gives the same ranking as `--seed`; or a
            `numpy.random.RandomState`, or None for NumPy's global one, from which a seed is drawn.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The fraction of the other features that were dropped before each feature.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: The view `sbe_steps`, as a dict of arrays by column name. Features are given as
            column indices.
        summary_: A dict with `subsets_evaluated`; `search_fitness_selected` and
            `search_fitness_all_features`, which are optimistically biased; and `cost` with the SVM.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = SBE

    def __init__(
        self,
        *,
        size: int | None = None,
        folds: int | None = None,
        learner: str = SBE.learner,
        cost: float | None = None,
        share: float | None = None,
        binarize: float | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.folds = folds
        self.learner = learner
        self.cost = cost
        self.share = share
        self.binarize = binarize
        self.pos_label = pos_label
        self.random_state = random_state
        self.n_jobs = n_jobs
