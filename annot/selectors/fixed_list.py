"""The selection algorithm that represents an imported gene list during evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from annot.parallel import Executor, ProgressCallback
from annot.selectors.base import Ranking, SelectionAlgorithm, TrainingExamples


@dataclass(frozen=True)
class FixedFeatureList(SelectionAlgorithm):
    """Selects the same features for any examples. It is not a method of `annot select`.

    Attributes:
        features: The feature indices, best first.
    """

    features: Sequence[int] = ()

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Return `features`, all selected and with a score of 1."""
        order = np.array(self.features, np.int64)
        return Ranking(order, len(order), np.ones(examples.matrix.n_features))
