"""The scikit-learn estimator of `annot select irelief`."""

from annot.selectors.estimator_base import BaseSelector
from annot.selectors.irelief.algorithm import IRelief


class IReliefSelector(BaseSelector):
    """Weight features by I-RELIEF, as `annot select irelief` does.

    Args:
        size: The number of features to select. By default 100, or all non-constant features if
            there are fewer.
        sigma: The width of the kernel that weights neighbours by distance.
        iterations: The maximum number of iterations.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The non-negative weight of each feature.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: An empty dict.
        summary_: A dict with the number of `iterations` run, and `settled`: whether the weights
            converged.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = IRelief

    def __init__(
        self,
        *,
        size: int | None = None,
        sigma: float = IRelief.sigma,
        iterations: int = IRelief.iterations,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.sigma = sigma
        self.iterations = iterations
        self.n_jobs = n_jobs
