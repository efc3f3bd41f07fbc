"""Biological pathway-based feature selection (BPFS; Bandyopadhyay et al. 2009).

On each subsample, a forward search shortlists the genes with the greatest marginal power for a
linear SVM, and adds the one that the selected genes influence least in a pathway graph. Genes are
ranked by how early and how often they are added.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.svm.one_vs_one import MAX_EXAMPLES
from annot.commands import Summary, declare_option
from annot.datasets.folds import draw_stratified_subsample
from annot.errors import UsageError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.pathways.declarations import GRAPH
from annot.pathways.distances import FeatureDistances
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)
from annot.selectors.bpfs.influence import (
    InfluenceModel,
    compute_mean_influence,
    estimate_unresolved_influence,
)
from annot.selectors.bpfs.marginal_power import (
    ForwardSearch,
    find_most_powerful_features,
    run_forward_search,
)
from annot.selectors.bpfs.mutual_information import find_most_informative_features
from annot.selectors.sums_of_squares import compute_sums_of_squares

DEFAULT_SIZE = 150
DEFAULT_SHORTLIST = 10
MAX_SIZE = 2_000
SUBSAMPLE_FRACTION = 0.8

_SUBSAMPLES_PER_PARTITION = 13
_FEATURES_PER_PARTITION = 1024
_SUBSAMPLE_STREAM, _EDGE_STREAM = range(2)


@dataclass(frozen=True, kw_only=True)
class GraphCoverageSummary(Summary):
    """The summary of a BPFS selection that used a graph.

    Attributes:
        resolved_features: The number of features that have a gene in the graph.
        resolved_share: The same as a fraction of all features.
        unresolved_influence: The influence assumed for the other features.
    """

    resolved_features: int
    resolved_share: float
    unresolved_influence: float


@dataclass(frozen=True)
class BPFS(SelectionAlgorithm):
    """Add genes that improve a linear SVM and are far apart in a pathway graph. For two classes.

    A gene scores more the earlier a subsample selects it, summed over the subsamples.
    """

    example = "leukaemia --name apart --pathways kegg"

    size: int | None = declare_size(
        f"Number of genes to select. Default: {DEFAULT_SIZE}.", MAX_SIZE
    )
    pathways: str | None = declare_option(
        None, "The pathway graph. Without one, only marginal power is used.", "GRAPH", kind=GRAPH
    )
    cliques: bool = declare_option(
        False, "Connect all genes of each pathway, as for the sets of a GMT."
    )
    shortlist: int | None = declare_option(
        None,
        "Number of genes with the greatest marginal power, of which the one that the selected "
        f"genes influence least is added. Default: {DEFAULT_SHORTLIST}.",
        bounds=(1, 1_000),
    )
    unresolved: str | None = declare_option(
        None,
        "Influence of a gene that is not in the graph: the mean over those that are (the "
        "default), the paper's estimate, or a number from 0 to 2.",
        "mean|paper|P",
    )
    first: str = declare_option(
        "information",
        "The criterion for the first gene: mutual information or marginal power.",
        choices=("information", "power"),
    )
    subsamples: int = declare_option(
        50, "Number of subsamples, each with 80% of the samples.", bounds=(1, 10_000)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unresolved not in (None, "mean", "paper") and not _is_influence(self.unresolved):
            raise UsageError(
                f"unresolved must be mean, paper or a number from 0 to 2, not {self.unresolved!r}"
            )
        graph_options = {
            "cliques": self.cliques or None,
            "shortlist": self.shortlist,
            "unresolved": self.unresolved,
        }
        for name, value in graph_options.items():
            if value is not None and self.pathways is None:
                raise UsageError(f"{name} has no effect without pathways")

    @property
    def graph_name(self) -> str | None:
        """The value of `pathways`."""
        return self.pathways

    @property
    def uses_pathway_cliques(self) -> bool:
        """The value of `cliques`."""
        return self.cliques

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by summed rank weights; see `SelectionAlgorithm.rank`."""
        matrix, classes, n_features = examples.matrix, examples.classes, examples.matrix.n_features
        z_scores = examples.require_standardized_values("bpfs", MAX_EXAMPLES)
        examples.check_class_count("bpfs", 2)
        size = self.resolve_feature_count(DEFAULT_SIZE, matrix)
        progress(0, self.subsamples)
        between_squares, _ = compute_sums_of_squares(matrix, classes)
        # By subsample and example: +1 or -1 for the class, or 0 if the subsample omits it.
        signs = (2.0 * classes - 1) * draw_subsamples(classes, self.subsamples, seed)
        first_features = self._find_first_features(
            z_scores, sort_features(matrix, between_squares), signs, executor
        )
        influences, coverage = self._build_influence_model(examples.distances, n_features, seed)
        shortlist_length = int(self.shortlist or DEFAULT_SHORTLIST) if examples.distances else 1
        search = ForwardSearch(
            z_scores, z_scores.T.astype(np.float32, order="C"), influences, size, shortlist_length
        )
        batches = [
            slice(start, start + _SUBSAMPLES_PER_PARTITION)
            for start in range(0, len(signs), _SUBSAMPLES_PER_PARTITION)
        ]
        partitions = [(signs[batch], first_features[batch]) for batch in batches]
        selection_rows: list[Int64Array] = []
        for rows in executor.map(run_forward_search, search, partitions):
            selection_rows.extend(rows)
            progress(len(selection_rows), self.subsamples)
        selections = np.stack(selection_rows)
        weights = sum_rank_weights(selections, n_features)
        selection_counts = np.bincount(selections.ravel(), minlength=n_features)
        order = sort_features(matrix, weights, selection_counts, between_squares)
        subsample_numbers, ranks = np.indices(selections.shape).reshape(2, -1) + 1
        tables: dict[str, DetailTable] = {
            "bpfs_picks": {
                "subsample": subsample_numbers,
                "place": ranks,
                "feature": FeatureIndices(selections.ravel()),
            }
        }
        if coverage is None:
            return Ranking(order, size, weights, tables)
        return Ranking(order, size, weights, tables, coverage, [_format_note(coverage)])

    def _find_first_features(
        self, z_scores: Float64Array, order: Int64Array, signs: Float64Array, executor: Executor
    ) -> Int64Array:
        """Return each subsample's first feature. Of tied features, the earlier in `order` wins."""
        starts = np.arange(0, len(order), _FEATURES_PER_PARTITION)
        blocks = (z_scores[order[start : start + _FEATURES_PER_PARTITION]] for start in starts)
        find_best_features = (
            find_most_informative_features
            if self.first == "information"
            else find_most_powerful_features
        )
        results = executor.map(find_best_features, signs, blocks)
        best_rows, best_scores = map(np.stack, zip(*results, strict=True))
        best_blocks = best_scores.argmax(axis=0)
        return order[starts[best_blocks] + best_rows[best_blocks, np.arange(len(signs))]]

    def _build_influence_model(
        self, distances: FeatureDistances | None, n_features: int, seed: int
    ) -> tuple[InfluenceModel, GraphCoverageSummary | None]:
        """Return the influences between features, and the graph's coverage if there is a graph."""
        if distances is None:
            return InfluenceModel.create_empty(n_features), None
        mapping = distances.mapping
        if self.unresolved == "paper":
            rng = create_rng(seed, _EDGE_STREAM)
            unresolved_influence = estimate_unresolved_influence(mapping.graph, rng)
        elif self.unresolved is None or self.unresolved == "mean":
            unresolved_influence = compute_mean_influence(distances)
        else:
            unresolved_influence = float(self.unresolved)
        is_resolved = mapping.node_set_by_feature >= 0
        coverage = GraphCoverageSummary(
            resolved_features=int(is_resolved.sum()),
            resolved_share=round(float(is_resolved.mean()), 4),
            unresolved_influence=unresolved_influence,
        )
        influences = InfluenceModel(
            mapping.node_set_by_feature, distances.path_lengths, unresolved_influence
        )
        return influences, coverage


def draw_subsamples(classes: Int64Array, subsample_count: int, seed: int) -> NDArray[np.bool_]:
    """Return `subsample_count` example masks, stratified by `classes` and determined by `seed`."""
    rngs = (create_rng(seed, _SUBSAMPLE_STREAM, index) for index in range(subsample_count))
    return np.stack([draw_stratified_subsample(classes, SUBSAMPLE_FRACTION, rng) for rng in rngs])


def sum_rank_weights(selections: Int64Array, n_features: int) -> Float64Array:
    """Return each feature's weight, summed over the subsamples.

    Args:
        selections: Shape (n_subsamples, N): the features in the order added. The feature at
            1-based rank k has the weight N - k.
        n_features: The length of the result.
    """
    weights = np.broadcast_to(np.arange(selections.shape[1])[::-1], selections.shape)
    return np.bincount(selections.ravel(), weights.ravel(), n_features).astype(np.float64)


def _is_influence(value: Any) -> bool:
    """Return whether `value` is a number from 0 to 2, or the text of one."""
    try:
        return 0 <= float(value) <= 2
    except (TypeError, ValueError):
        return False


def _format_note(coverage: GraphCoverageSummary) -> str:
    return (
        f"the graph resolves {coverage.resolved_features:,} features "
        f"({coverage.resolved_share:.0%}); each of the others has the influence "
        f"p = {coverage.unresolved_influence:.4g}"
    )
