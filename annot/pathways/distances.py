"""Shortest-path distances between a dataset's features, by bit-parallel breadth-first search."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from annot.errors import InputError
from annot.numeric.arrays import Int32Array, Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.simd import (
    LANE_COUNT,
    allocate_vectors,
    bitwise_or,
    count_trailing_zeros,
    load,
    store,
)
from annot.parallel import Executor
from annot.pathways.graph import FeatureNodeMapping, IndexPairs

# The path length between disconnected nodes.
NO_PATH = 255
MAX_NODE_SETS = 40_000

_SOURCES_PER_PARTITION = 32 * LANE_COUNT

# Shape (nodes or cliques, LANE_COUNT): one SIMD vector per row, with a bit for each source.
SourceBitsets = Int32Array


@dataclass(frozen=True)
class FeatureDistances:
    """The shortest-path distances between all features that have a gene in a graph.

    Attributes:
        mapping: Gives each feature's node set.
        path_lengths: Shape (node sets, node sets): the number of edges between the nearest nodes
            of the two sets, or `NO_PATH`.
        pair_counts: The number of ordered pairs of distinct resolved features at each distance,
            from 0 to `NO_PATH`.
    """

    mapping: FeatureNodeMapping
    path_lengths: NDArray[np.uint8]
    pair_counts: Int64Array


def compute_feature_distances(mapping: FeatureNodeMapping, executor: Executor) -> FeatureDistances:
    """Compute the shortest-path distances between all resolved features.

    Args:
        mapping: The graph, and the nodes of each feature.
        executor: Runs one search for each partition of the node sets.

    Returns:
        The distances and their histogram.

    Raises:
        InputError: If there are more than `MAX_NODE_SETS` node sets.
    """
    resolved_node_sets = mapping.node_set_by_feature[mapping.node_set_by_feature >= 0]
    feature_counts = np.bincount(resolved_node_sets)
    node_set_count = len(feature_counts)
    if node_set_count > MAX_NODE_SETS:
        raise InputError(
            f"{node_set_count:,} genes in the graph are over the limit of {MAX_NODE_SETS:,}"
        )
    path_lengths = np.empty((node_set_count, node_set_count), np.uint8)
    pair_counts = np.zeros(NO_PATH + 1, np.int64)
    first_sources = range(0, node_set_count, _SOURCES_PER_PARTITION)
    results = executor.map(_search_from_sources, (mapping, feature_counts), first_sources)
    for first_source, (block, block_pair_counts) in zip(first_sources, results, strict=True):
        path_lengths[:, first_source : first_source + _SOURCES_PER_PARTITION] = block
        pair_counts += block_pair_counts
    pair_counts[NO_PATH] = len(resolved_node_sets) ** 2 - pair_counts.sum()
    # The searches also paired each feature with itself.
    pair_counts[0] -= len(resolved_node_sets)
    return FeatureDistances(mapping, path_lengths, pair_counts)


def _search_from_sources(
    shared: tuple[FeatureNodeMapping, Int64Array], first_source: int
) -> tuple[NDArray[np.uint8], Int64Array]:
    """Run a breadth-first search from each node set of one partition, all at once.

    Args:
        shared: The mapping, and the number of features in each node set.
        first_source: The index of the partition's first node set.

    Returns:
        The path lengths, of shape (node sets, sources), and the number of connected feature pairs
        at each distance.
    """
    mapping, feature_counts = shared
    graph, node_set_count = mapping.graph, len(feature_counts)
    source_count = min(_SOURCES_PER_PARTITION, node_set_count - first_source)
    path_lengths = np.full((node_set_count, source_count), NO_PATH, np.uint8)
    pair_counts = np.zeros(NO_PATH + 1, np.int64)
    visited, frontier, reached = (allocate_vectors(len(graph.gene_names)) for _ in range(3))
    reached_cliques = allocate_vectors(int(graph.cliques[0].max(initial=-1)) + 1)
    visited[:] = reached[:] = reached_cliques[:] = 0
    node_sets, nodes = mapping.node_set_members
    is_source = (first_source <= node_sets) & (node_sets < first_source + _SOURCES_PER_PARTITION)
    lanes, bits = np.divmod(node_sets[is_source] - first_source, 32)
    np.bitwise_or.at(reached, (nodes[is_source], lanes), np.int32(1) << bits)
    visited_node_sets = np.zeros((node_set_count, LANE_COUNT // 2), np.uint64)
    for distance in range(NO_PATH):
        np.bitwise_and(reached, ~visited, out=frontier)
        if not (is_in_frontier := np.logical_or.reduce(frontier, axis=1)).any():
            break
        visited |= frontier
        pair_counts[distance] = _record_distances(
            mapping.node_set_members,
            frontier.view(np.uint64),
            visited_node_sets,
            feature_counts,
            first_source,
            distance,
            path_lengths,
        )
        _expand_frontier(
            graph.edges, graph.cliques, is_in_frontier, frontier, reached_cliques, reached
        )
    return path_lengths, pair_counts


@jit_kernel
def _expand_frontier(
    edges: IndexPairs,
    cliques: IndexPairs,
    is_in_frontier: NDArray[np.bool_],
    frontier: SourceBitsets,
    reached_cliques: SourceBitsets,
    reached: SourceBitsets,
) -> None:
    """Add to `reached[node]` the sources whose `frontier` has a neighbor of that node.

    One vector OR advances all searches along an edge. `is_in_frontier[node]` says whether the
    node's row of `frontier` is nonzero. A clique is traversed through its row of `reached_cliques`,
    in time linear in its size.
    """
    for edge in range(edges.shape[1]):
        source, target = edges[0, edge], edges[1, edge]
        if is_in_frontier[source]:
            store(reached, target, bitwise_or(load(reached, target), load(frontier, source)))
        if is_in_frontier[target]:
            store(reached, source, bitwise_or(load(reached, source), load(frontier, target)))
    for member in range(cliques.shape[1]):
        clique, node = cliques[0, member], cliques[1, member]
        store(
            reached_cliques, clique, bitwise_or(load(reached_cliques, clique), load(frontier, node))
        )
    for member in range(cliques.shape[1]):
        clique, node = cliques[0, member], cliques[1, member]
        store(reached, node, bitwise_or(load(reached, node), load(reached_cliques, clique)))


@jit_kernel
def _record_distances(
    node_set_members: IndexPairs,
    frontier: NDArray[np.uint64],
    visited_node_sets: NDArray[np.uint64],
    feature_counts: Int64Array,
    first_source: int,
    distance: int,
    path_lengths: NDArray[np.uint8],
) -> int:
    """Store `distance` for each source and node set that meet for the first time.

    Args:
        node_set_members: A node set and a node for each membership.
        frontier: Shape (nodes, words), with a bit for each source. The words are 64 bits wide, so
            that set bits are found with few scalar operations.
        visited_node_sets: Shape (node sets, words): the sources that have reached each. Updated.
        feature_counts: The number of features in each node set.
        first_source: The node set of bit 0.
        distance: The current depth of the searches.
        path_lengths: Shape (node sets, sources). Updated.

    Returns:
        The number of ordered feature pairs that the new entries represent.
    """
    pair_count = 0
    for member in range(node_set_members.shape[1]):
        node_set, node = node_set_members[0, member], node_set_members[1, member]
        for word in range(frontier.shape[1]):
            new_sources = frontier[node, word] & ~visited_node_sets[node_set, word]
            visited_node_sets[node_set, word] |= new_sources
            while new_sources:
                source = np.uint64(64 * word + count_trailing_zeros(new_sources))
                path_lengths[node_set, source] = distance
                pair_count += (
                    feature_counts[node_set] * feature_counts[np.uint64(first_source) + source]
                )
                new_sources &= new_sources - np.uint64(1)
    return pair_count
