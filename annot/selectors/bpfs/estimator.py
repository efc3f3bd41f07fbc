"""The scikit-learn estimator of `annot select bpfs`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from annot.errors import UsageError
from annot.expression.gene_ids import parse_gene_columns
from annot.parallel import Executor
from annot.pathways.distances import FeatureDistances, compute_feature_distances
from annot.pathways.graph import FeatureNodeMapping, GeneGraph
from annot.selectors.bpfs.algorithm import BPFS
from annot.selectors.estimator_base import BaseSelector

if TYPE_CHECKING:
    import networkx as nx


class BPFSSelector(BaseSelector):
    """Select features for two classes by BPFS, as `annot select bpfs` does.

    Args:
        size: The number of features to select. By default 150, or all non-constant features if
            there are fewer.
        pathways: A networkx graph whose nodes are gene symbols or Entrez ids. Edge directions are
            ignored. Without one, only marginal power is used.
        genes: The gene of each column: one name, several as `"A /// B"`, or None. By default, the
            column names of `X`.
        shortlist: The number of features with the greatest marginal power, of which the least
            influenced is added. By default 10.
        unresolved: The influence of a gene that is not in the graph: `"mean"` (the default) for the
            mean over those that are, `"paper"` for the paper's estimate, or a number from 0 to 2.
        first: The criterion for the first feature: mutual `"information"` or marginal `"power"`.
        subsamples: The number of subsamples, each with 80% of the samples.
        random_state: An integer, which gives the same ranking as `--seed`; or a
            `numpy.random.RandomState`, or None for NumPy's global one, from which a seed is drawn.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: For each feature, a sum over the subsamples that is higher the earlier they
            select it.
        ranking_: The rank of each feature; 1 is best.
        n_selected_: The number of features that `transform` returns.
        tables_: The view `bpfs_picks`, as a dict of arrays by column name. Features are given as
            column indices.
        summary_: A dict with `resolved_features`, `resolved_share` and `unresolved_influence`;
            empty without a graph.
        classes_: The sorted class labels.
        n_features_in_: The number of columns of `X`.
        feature_names_in_: The column names of `X`, if it has any.
    """

    _algorithm_class = BPFS
    _requires_two_classes = True

    def __init__(
        self,
        *,
        size: int | None = None,
        pathways: "nx.Graph | None" = None,
        genes: Sequence[str | int | None] | None = None,
        shortlist: int | None = None,
        unresolved: str | float | None = None,
        first: str = BPFS.first,
        subsamples: int = BPFS.subsamples,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.pathways = pathways
        self.genes = genes
        self.shortlist = shortlist
        self.unresolved = unresolved
        self.first = first
        self.subsamples = subsamples
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _get_algorithm_options(self) -> dict[str, Any]:
        options = self.get_params(deep=False)
        for estimator_parameter in ("genes", "random_state", "n_jobs"):
            del options[estimator_parameter]
        return options

    def _compute_distances(self, executor: Executor) -> FeatureDistances | None:
        if self.pathways is None:
            return None
        if not hasattr(self.pathways, "adjacency"):
            raise UsageError("pathways must be a networkx graph, such as `Workspace.graph` returns")
        genes = getattr(self, "feature_names_in_", ()) if self.genes is None else self.genes
        if len(genes) != self.n_features_in_:
            raise UsageError(
                f"`genes` must have one entry for each of the {self.n_features_in_:,} columns, "
                f"not {len(genes):,}"
            )
        names = pl.Series([None if gene is None else str(gene) for gene in genes], dtype=pl.String)
        mapping = FeatureNodeMapping.from_genes(
            GeneGraph.from_networkx(self.pathways), parse_gene_columns([names]), len(names)
        )
        return compute_feature_distances(mapping, executor)
