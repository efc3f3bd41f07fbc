"""The figure of the selected genes and their connections in a pathway graph."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from annot.errors import format_count
from annot.expression.gene_ids import match_genes, normalize_gene_names
from annot.pathways.declarations import GRAPH
from annot.report import style
from annot.report.content import CatalogEntry, ReportCatalog, Section
from annot.selectors.declarations import SIGNATURE

if TYPE_CHECKING:
    import networkx as nx

# The number of top selected features that are looked up, and of their genes that are drawn.
_MAX_FEATURES = 500
_MAX_GENES = 50
# A signature that used no graph is looked up in this many of the newest graphs.
_MAX_CANDIDATE_GRAPHS = 5


def add_pathway_graph(section: Section, catalog: ReportCatalog, signature: CatalogEntry) -> None:
    """Add the subgraph that connects the selected genes, or a note on why there is none.

    The graph is the one that the selection used, or else the one with the most selected genes.

    Args:
        section: The section of the signature.
        catalog: Lists the graphs, and runs the queries.
        signature: A signature of expression features.
    """
    graph_names = [name for name, entry in catalog.entries.items() if GRAPH.matches(entry)]
    selected = catalog.run_query("selected_genes", signature=signature.name, max_rank=_MAX_FEATURES)
    if selected.frame.is_empty():
        return
    if not graph_names:
        section.notes.append("To see these genes among their neighbours, run annot load pathways.")
        return
    source_graphs = [name for name in graph_names if name in signature.source_runs]
    genes = selected.frame.rename({"rank": "row"})
    matches_by_graph = {
        name: _match_graph_genes(catalog, name, genes)
        for name in source_graphs or graph_names[-_MAX_CANDIDATE_GRAPHS:]
    }
    graph_name, matches = max(matches_by_graph.items(), key=lambda item: item[1]["key"].n_unique())
    if matches.is_empty():
        section.notes.append(f"None of the selected genes is in the graph {graph_name}.")
        return
    section.referenced_names.append(graph_name)

    matched_count = matches["key"].n_unique()
    gene_keys = matches["key"].unique(maintain_order=True).head(_MAX_GENES).to_list()
    node_names = matches.filter(pl.col("key").is_in(gene_keys))["gene"].to_list()
    neighbors = catalog.run_query("graph_neighbors", graph=graph_name, genes=node_names)
    graph = _build_connecting_subgraph(gene_keys, neighbors.frame)
    isolated = [key for key in gene_keys if not graph.degree(key)]
    coverage = _describe_coverage(
        graph_name, matched_count, SIGNATURE.get_summary(signature).selected
    )
    if len(isolated) == len(gene_keys):
        reason = (
            "None is within two steps of another"
            if matched_count > 1
            else "That is too few to connect"
        )
        section.notes.append(f"{coverage} {reason}, so no graph is drawn.")
        return
    graph.remove_nodes_from(isolated)
    caption = (
        f"{coverage} An edge between two of them is dark. A grey gene was not selected: it is "
        "drawn because it connects selected genes that would otherwise be disconnected, which "
        "other genes may also do."
    )
    if isolated:
        caption += f" More than two steps from all the others: {', '.join(isolated)}."
    figure = _draw_graph(graph, set(gene_keys))
    section.add_item(
        "pathways", "The selected genes in their pathways", caption, figure, selected, neighbors
    )


def _describe_coverage(graph_name: str, matched_count: int, selected_count: int) -> str:
    """Return the sentence on how many genes of the selected features the graph has."""
    noun = "best selected feature" if selected_count > _MAX_FEATURES else "selected feature"
    features = format_count(min(selected_count, _MAX_FEATURES), noun)
    text = f"The graph {graph_name} has {format_count(matched_count, 'gene')} of the {features}."
    if matched_count > _MAX_GENES:
        text += f" Only the best {_MAX_GENES} are considered."
    return text


def _match_graph_genes(
    catalog: ReportCatalog, graph_name: str, genes: pl.DataFrame
) -> pl.DataFrame:
    """Return the graph's name (`gene`) and the normalised `key` of each of `genes` that it has."""
    nodes = catalog.run_query("graph_genes", graph=graph_name).frame
    nodes = nodes.with_columns(key=normalize_gene_names(nodes["gene"]))
    return match_genes(genes, nodes).unique("gene", keep="first", maintain_order=True)


def _build_connecting_subgraph(selected: list[str], neighbors: pl.DataFrame) -> "nx.Graph":
    """Return all edges among the `selected` genes, plus other genes that join their components.

    Those are added greedily, in the order of `neighbors`: the most selected neighbours first.
    """
    import networkx as nx

    edges = neighbors.explode("selected_neighbors")
    edges = pl.DataFrame(
        [normalize_gene_names(edges[column]).alias(column) for column in edges.columns]
    )
    edges = edges.filter(pl.col("gene") != pl.col("selected_neighbors"))
    is_selected = pl.col("gene").is_in(selected)
    graph = nx.Graph()
    graph.add_nodes_from(selected)
    graph.add_edges_from(edges.filter(is_selected).iter_rows())
    components = nx.utils.UnionFind(selected)
    for edge in graph.edges:
        components.union(*edge)
    linking_genes = edges.filter(~is_selected).group_by("gene", maintain_order=True).all()
    for gene, selected_neighbors in linking_genes.rows():
        neighbor_by_component = {components[neighbor]: neighbor for neighbor in selected_neighbors}
        if len(neighbor_by_component) > 1:
            graph.add_edges_from((gene, neighbor) for neighbor in neighbor_by_component.values())
            components.union(*selected_neighbors)
    return graph


def _draw_graph(graph: "nx.Graph", selected: set[str]) -> Figure:
    height = min(5.5, 0.8 + 0.6 * len(graph) ** 0.5)
    positions = _compute_layout(graph, height)
    figure, (axes,) = style.create_panels(1, 1, height)
    for is_between_selected, color in ((False, style.LIGHT_GREY), (True, style.BLACK)):
        edges = [edge for edge in graph.edges if selected.issuperset(edge) == is_between_selected]
        lines = [[positions[gene] for gene in edge] for edge in edges]
        axes.add_collection(LineCollection(lines, color=color, linewidth=0.7))
    for gene, (x, y) in positions.items():
        text_color, fill_color = (
            ("white", style.BLUE) if gene in selected else (style.BLACK, style.PALE_GREY)
        )
        box = {"boxstyle": "round,pad=0.3", "facecolor": fill_color, "linewidth": 0}
        label = style.format_label(gene, 14)
        axes.text(x, y, label, c=text_color, size=7, ha="center", va="center", bbox=box)
    axes.autoscale_view()
    axes.margins(0.06)
    axes.set_axis_off()
    style.add_legend(figure, {"selected": style.BLUE, "linking gene": style.PALE_GREY})
    return figure


def _compute_layout(graph: "nx.Graph", height: float) -> dict[str, np.ndarray]:
    """Return a Kamada-Kawai position for each gene, in inches, that fills a panel of `height`."""
    import networkx as nx

    path_lengths = dict(nx.all_pairs_shortest_path_length(graph))
    disconnected_distance = (
        max(max(lengths.values()) for lengths in path_lengths.values()) * 0.6 + 1
    )
    distances = {
        source: {
            target: path_lengths[source].get(target, disconnected_distance) for target in graph
        }
        for source in graph
    }
    positions = nx.kamada_kawai_layout(graph, distances)
    points = np.array(list(positions.values()))
    # Rotate the first principal axis to the horizontal.
    points = points @ np.linalg.svd(points, full_matrices=False).Vh.T
    points *= np.array([style.FIGURE_WIDTH - 1, height - 0.3]) / np.ptp(points, axis=0).clip(0.5)
    return dict(zip(positions, _separate_labels(points), strict=True))


def _separate_labels(points: np.ndarray) -> np.ndarray:
    """Push apart the `points`, in inches, whose labels would overlap."""
    label_size = np.array([0.75, 0.27])
    # The jitter gives coincident points a direction to move in.
    scaled = points / label_size + np.random.default_rng(0).normal(0, 0.01, points.shape)
    for _ in range(100):
        offsets = scaled[:, None] - scaled[None]
        distances = np.linalg.norm(offsets, axis=2, keepdims=True).clip(1e-9)
        scaled += 0.25 * (offsets / distances * (1 - distances).clip(0)).sum(axis=1)
    return scaled * label_size
