"""Fisher ratio, a within-class correlation filter, and a forward search (Hu and Li 2016)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from annot.classifiers.svm.one_vs_one import MAX_EXAMPLES, OneVsOneSvm
from annot.commands import Summary, declare_option
from annot.datasets.dataset import find_nonconstant_features
from annot.errors import UsageError, require_fraction
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)
from annot.selectors.fisher.redundancy import find_correlated_predecessors
from annot.selectors.sums_of_squares import compute_sums_of_squares

VARIANTS = ("fisher", "wrapper", "all-genes")
DEFAULT_CORRELATION = 0.8
MAX_CLASSES = 30

# Candidates times samples in one partition of the search.
_CELLS_PER_PARTITION = 4096
# Keeps the ratio finite for a feature that is constant within each class.
_MIN_WITHIN_SQUARES = 1e-12


@dataclass(frozen=True, kw_only=True)
class FisherSummary(Summary):
    """The numbers of features that the correlation filter removed and that the search selected."""

    redundant: int
    kept_by_search: int


@dataclass(frozen=True)
class Fisher(SelectionAlgorithm):
    """Sort genes by Fisher ratio, drop redundant ones, and add those that improve a linear SVM.

    A gene's score is its Fisher ratio.
    """

    example = "leukaemia --name few"

    size: int | None = declare_size(
        "Number of genes to select. If the search selects fewer, the best of the others are "
        "added. Default: those that the search selects."
    )
    correlation: float | None = declare_option(
        None,
        "A gene is redundant if its absolute correlation with a better gene exceeds this in every "
        f"class. Default: {DEFAULT_CORRELATION}.",
        "R",
    )
    variant: str = declare_option(
        "fisher",
        "The full method, or one of the paper's baselines: only the search, in the file's order "
        "(wrapper), or no selection (all-genes).",
        choices=VARIANTS,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.correlation is not None:
            require_fraction("correlation", self.correlation)
            if self.variant != "fisher":
                raise UsageError(f"the variant {self.variant} takes no correlation")
        if self.variant == "all-genes" and self.size is not None:
            raise UsageError("the variant all-genes takes no size")

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank selected, other, then redundant features; see `SelectionAlgorithm.rank`."""
        matrix, classes = examples.matrix, examples.classes
        z_scores = examples.require_standardized_values("fisher", MAX_EXAMPLES)
        examples.check_class_count("fisher", MAX_CLASSES)
        max_size = self.resolve_feature_count(len(z_scores), matrix)
        between, within = compute_sums_of_squares(matrix, classes)
        ratios = between / np.maximum(within, _MIN_WITHIN_SQUARES)
        order = (
            sort_features(matrix) if self.variant == "wrapper" else sort_features(matrix, ratios)
        )
        if self.variant == "all-genes":
            return Ranking(order, len(order), ratios)

        nonconstant = order[: len(find_nonconstant_features(matrix))]
        predecessors = np.full(len(nonconstant), -1)
        if self.variant == "fisher":
            threshold = self.correlation or DEFAULT_CORRELATION
            predecessors = find_correlated_predecessors(
                z_scores, nonconstant, classes, threshold, executor
            )
        is_redundant = predecessors >= 0
        candidates, redundant = nonconstant[~is_redundant], nonconstant[is_redundant]
        steps = _run_forward_search(z_scores, classes, candidates, max_size, executor, progress)
        selected_indices, error_counts = np.array(list(steps)).T
        progress(1, 1)
        selected, accuracies = candidates[selected_indices], 1 - error_counts / len(classes)
        order = np.concatenate(
            [
                selected,
                np.delete(candidates, selected_indices),
                redundant,
                order[len(nonconstant) :],
            ]
        )
        tables: dict[str, DetailTable] = {
            "fisher_steps": {
                "step": np.arange(len(selected)) + 1,
                "feature": FeatureIndices(selected),
                "search_accuracy": accuracies,
            },
            "redundant_features": {
                "feature": FeatureIndices(redundant),
                "better_feature": FeatureIndices(nonconstant[predecessors[is_redundant]]),
            },
        }
        summary = FisherSummary(redundant=len(redundant), kept_by_search=len(selected))
        return Ranking(order, self.size or len(selected), ratios, tables, summary)


def _run_forward_search(
    z_scores: Float64Array,
    classes: Int64Array,
    candidates: Int64Array,
    max_size: int,
    executor: Executor,
    progress: ProgressCallback,
) -> Iterator[tuple[int, int]]:
    """Select the first candidate, then each later one that lowers the leave-one-out error count.

    Yields:
        The index in `candidates` of each selected feature, and the error count after adding it.
    """
    selected_indices, block_size = [0], max(8, _CELLS_PER_PARTITION // len(classes))
    svm = OneVsOneSvm.fit(z_scores[candidates[selected_indices]], classes)
    error_count = svm.count_leave_one_out_errors()
    yield 0, error_count
    while error_count and len(selected_indices) < max_size:
        starts = range(selected_indices[-1] + 1, len(candidates), block_size)
        # A generator, so that the executor submits few blocks beyond the first improvement.
        blocks = (slice(start, start + block_size) for start in starts)
        shared = svm, error_count, z_scores, candidates
        results = executor.map(_find_first_improvement, shared, blocks)
        for start, (offset, new_error_count) in zip(starts, results, strict=True):
            progress(start, len(candidates))
            if offset >= 0:
                selected_indices.append(start + offset)
                error_count = new_error_count
                break
        else:
            return
        yield selected_indices[-1], error_count
        svm = OneVsOneSvm.fit(z_scores[candidates[selected_indices]], classes)


def _find_first_improvement(
    shared: tuple[OneVsOneSvm, int, Float64Array, Int64Array], block: slice
) -> tuple[int, int]:
    """Return the offset in `block` of the first improving candidate, or -1, and its error count."""
    svm, error_count, z_scores, candidates = shared
    return svm.find_first_improvement(z_scores[candidates[block]], error_count)
