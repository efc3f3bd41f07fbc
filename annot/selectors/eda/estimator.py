"""The scikit-learn estimator of `annot select eda`."""

from typing import Any

from annot.selectors.eda.algorithm import EDA
from annot.selectors.estimator_base import FitnessSelector


class EDASelector(FitnessSelector):
    """Rank features for two classes by an estimation of distribution algorithm (EDA-R).

    This is the method of `annot select eda`.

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
        model: The model of the fitter subsets: each feature is independent (`"umda"`), depends on
            one other (`"bmda"`), or depends on several (`"ebna"`).
        parents: For `"ebna"`, the maximum number of parents of a feature. By default 2.
        population: The number of subsets in each generation.
        iterations: The number of generations after the first.
        start_probability: The probability of each feature in the first generation. By default 0.5;
            for real values, at most n_samples / n_features.
        binarize: If not None, values above it become 1 and the others 0.
        pos_label: The class whose F-measure is the fitness. By default, the label that sorts last.
        random_state: An integer, which gives the same ranking as `--seed`; or a
            `numpy.random.RandomState`, or None for NumPy's global one, from which a seed is drawn.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The probability of each feature in the final model.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: The views `eda_generations`, `eda_probabilities` and `eda_dependences`, each a dict
            of arrays by column name. Features are given as column indices.
        summary_: A dict with `subsets_evaluated`; `search_fitness_selected` and
            `search_fitness_all_features`, which are optimistically biased; and `cost` with the SVM.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = EDA

    def __init__(
        self,
        *,
        size: int | None = None,
        folds: int | None = None,
        learner: str = EDA.learner,
        cost: float | None = None,
        model: str = EDA.model,
        parents: int | None = None,
        population: int = EDA.population,
        iterations: int = EDA.iterations,
        start_probability: float | None = None,
        binarize: float | None = None,
        pos_label: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.folds = folds
        self.learner = learner
        self.cost = cost
        self.model = model
        self.parents = parents
        self.population = population
        self.iterations = iterations
        self.start_probability = start_probability
        self.binarize = binarize
        self.pos_label = pos_label
        self.random_state = random_state
        self.n_jobs = n_jobs
