"""Feature weighting by iterative RELIEF (I-RELIEF; Sun 2007).

Each iteration measures the distances between examples under the current weights, and sets each
feature's weight to its expected margin between neighbours of other classes and of the same class.
"""

import math
from dataclasses import dataclass

import numpy as np

from annot.commands import Summary, declare_option
from annot.parallel import Executor, ProgressCallback
from annot.selectors.base import (
    DEFAULT_SIZE,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)
from annot.selectors.irelief.margins import (
    build_feature_blocks,
    compute_margins_and_distances,
    compute_pair_coefficients,
)

MAX_EXAMPLES = 5_000
# The weight vector, which has unit norm, has converged when it moves by less than this.
TOLERANCE = 1e-4


@dataclass(frozen=True, kw_only=True)
class IReliefSummary(Summary):
    """The summary of I-RELIEF.

    Attributes:
        iterations: The number of iterations that were run.
        settled: Whether the weights converged.
    """

    iterations: int
    settled: bool


@dataclass(frozen=True)
class IRelief(SelectionAlgorithm):
    """Weight genes by how well they separate each sample from its neighbours in other classes.

    A gene's score is its weight.
    """

    example = "leukaemia --name near --size 50"

    size: int | None = declare_size(f"Number of genes to select. Default: {DEFAULT_SIZE}.")
    sigma: float = declare_option(
        2.0, "Width of the kernel that weights neighbours by distance.", "X", bounds=(1e-6, 1e6)
    )
    iterations: int = declare_option(100, "Maximum number of iterations.", bounds=(1, 10_000))

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by the final margins, negative ones included; see `SelectionAlgorithm.rank`."""
        z_scores = examples.require_standardized_values("irelief", MAX_EXAMPLES)
        n_features, n_examples = z_scores.shape
        size = self.resolve_feature_count(DEFAULT_SIZE, examples.matrix)
        blocks = build_feature_blocks(z_scores)
        coefficients, weights, change = None, np.zeros(n_features), np.inf
        # Iteration 0 gives every feature the same weight.
        for iteration in range(self.iterations + 1):
            progress(iteration, self.iterations + 1)
            margins_by_block, distances = [], np.zeros((n_examples, n_examples))
            results = executor.map(compute_margins_and_distances, coefficients, blocks)
            for block_margins, block_distances in results:
                margins_by_block.append(block_margins)
                distances += block_distances
            margins = np.concatenate(margins_by_block, dtype=np.float64)[:n_features]
            positive_margins = np.maximum(margins, 0)
            norm = math.sqrt(np.square(positive_margins).sum())
            previous_weights, weights = weights, positive_margins / (norm or 1)
            change = math.sqrt(np.square(weights - previous_weights).sum()) if norm else 0
            if change < TOLERANCE:
                break
            coefficients = compute_pair_coefficients(distances / norm, examples.classes, self.sigma)
        progress(1, 1)
        summary = IReliefSummary(iterations=iteration, settled=change < TOLERANCE)
        notes = []
        if not summary.settled:
            notes.append(
                f"the weights did not converge in {iteration} iterations; raise iterations or sigma"
            )
        return Ranking(sort_features(examples.matrix, margins), size, weights, {}, summary, notes)
