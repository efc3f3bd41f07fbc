"""The scikit-learn estimator of `annot select fisher`."""

from annot.selectors.estimator_base import BaseSelector
from annot.selectors.fisher.algorithm import Fisher


class FisherSelector(BaseSelector):
    """Select features by Fisher ratio and a forward search, as `annot select fisher` does.

    Args:
        size: The number of features to select. If the search selects fewer, the best of the others
            are added. By default, those that the search selects.
        correlation: A feature is redundant if its absolute correlation with a better feature
            exceeds this in every class. By default 0.8.
        variant: `"fisher"`, or one of the paper's baselines: only the search, in column order
            (`"wrapper"`), or no selection (`"all-genes"`).
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The Fisher ratio of each feature.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: The views `fisher_steps` and `redundant_features`, each a dict of arrays by column
            name. Features are given as column indices.
        summary_: A dict with the feature counts `redundant` and `kept_by_search`. For
            `"all-genes"`, this and `tables_` are empty.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = Fisher

    def __init__(
        self,
        *,
        size: int | None = None,
        correlation: float | None = None,
        variant: str = Fisher.variant,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.correlation = correlation
        self.variant = variant
        self.n_jobs = n_jobs
