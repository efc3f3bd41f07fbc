"""The scikit-learn estimator of `annot select ttest`."""

from annot.selectors.estimator_base import BaseSelector
from annot.selectors.ttest.algorithm import TTest


class TTestSelector(BaseSelector):
    """Rank features by a moderated t-test, or F-test, as `annot select ttest` does.

    Args:
        size: The number of features to select. By default 100, or all non-constant features if
            there are fewer.

    Attributes:
        scores_: The absolute t statistic of each feature, or F for more than two classes.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: An empty dict.
        summary_: An empty dict.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = TTest

    def __init__(self, *, size: int | None = None) -> None:
        self.size = size
