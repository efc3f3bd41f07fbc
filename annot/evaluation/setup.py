"""The inputs of an evaluation: a signature, and the cohort and method that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from annot.datasets.dataset import Cohort
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ignore_progress
from annot.parallel.seeds import create_rng
from annot.selectors.base import SelectionAlgorithm, TrainingExamples

if TYPE_CHECKING:
    from annot.pathways.distances import FeatureDistances

# Keys of the independent random streams that are derived from an evaluation's seed.
FOLD_STREAM, SELECTION_STREAM, RANDOM_SIGNATURE_STREAM, BOOTSTRAP_STREAM = range(4)


@dataclass(frozen=True)
class FeatureSelection:
    """A ranking of features, of which the top ones are selected.

    Attributes:
        order: Feature indices, best first.
        size: The number of selected features.
        settings: The method's summary, from which a classifier may take its hyperparameters.
    """

    order: Int64Array
    size: int
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def selected(self) -> Int64Array:
        """The indices of the selected features, best first."""
        return self.order[: self.size]

    def restrict_to(self, is_measured: NDArray[np.bool_]) -> "FeatureSelection":
        """Drop the features for which `is_measured` is false; the next best replace them."""
        order = self.order[is_measured[self.order]]
        return FeatureSelection(order, min(self.size, len(order)), self.settings)


@dataclass(frozen=True)
class EvaluationSetup:
    """Everything needed to repeat a selection on part of a cohort, and to test it.

    Attributes:
        cohort: The labelled examples, with raw values.
        method: The selection method, with its options.
        distances: The pathway distances between features, if the method uses a graph.
        selection: What the method selected on the whole cohort.
        classifier: The name of the classifier.
        seed: The seed of the evaluation, not of the original selection.
    """

    cohort: Cohort
    method: SelectionAlgorithm
    distances: "FeatureDistances | None"
    selection: FeatureSelection
    classifier: str
    seed: int

    def select_features(
        self, examples: TrainingExamples, split_index: int, executor: Executor
    ) -> FeatureSelection:
        """Run the method on `examples` only, in `executor`, with the seed of `split_index`."""
        seed = int(create_rng(self.seed, SELECTION_STREAM, split_index).integers(2**63))
        examples = replace(examples, distances=self.distances)
        ranking = self.method.rank(examples, seed, executor, ignore_progress)
        return FeatureSelection(ranking.order, ranking.n_selected, ranking.summary.to_json_object())
