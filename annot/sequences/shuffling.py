"""Shuffles that preserve the dinucleotide counts of a sequence (Altschul and Erickson 1985)."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.numeric.arrays import Int64Array
from annot.numeric.jit import jit_kernel
from annot.numeric.random import RandomStream, derive_stream, draw_integer, swap_random_item

_ASCII_SIZE = 128


def shuffle_dinucleotides(sequences: pl.Series, rng: np.random.Generator) -> pl.Series:
    """Shuffle each sequence, preserving its dinucleotide counts and its first and last base.

    Args:
        sequences: ASCII bases, none empty. An ambiguity code counts as one more base.
        rng: The random generator.

    Returns:
        For each sequence, a uniform draw from all sequences with those properties.
    """
    bases = np.frombuffer(sequences.str.join("\n")[0].encode(), np.uint8).copy()
    lengths = sequences.str.len_bytes().to_numpy().astype(np.int64)
    _shuffle_sequences(bases, lengths, rng.integers(2**64, dtype=np.uint64))
    return pl.Series(sequences.name, bases.tobytes().decode().split("\n"))


@jit_kernel
def _shuffle_sequences(bases: NDArray[np.uint8], lengths: Int64Array, stream: RandomStream) -> None:
    """Shuffle in place the sequences of `lengths` that `bases` holds, one separator byte apart."""
    start = 0
    for index, length in enumerate(lengths):
        _shuffle_sequence(bases[start : start + length], derive_stream(stream, index))
        start += length + 1


@jit_kernel
def _shuffle_sequence(bases: NDArray[np.uint8], stream: RandomStream) -> None:
    """Replace `bases` by a uniformly random Eulerian path in its dinucleotide multigraph.

    Each distinct base is a vertex, indexed by its ASCII code, and each dinucleotide is an edge. A
    walk uses every edge if the last edges out of the vertices form a spanning tree that is rooted
    at the final base. Wilson's algorithm draws that tree uniformly; the other edges are permuted.
    """
    # Adjacency lists in CSR form: `targets[offsets[base] : offsets[base + 1]]` follow `base`.
    offsets = np.zeros(_ASCII_SIZE + 1, np.int64)
    for base in bases[:-1]:
        offsets[base + 1 :] += 1
    targets, cursors = np.empty(len(bases), np.uint8), offsets.copy()
    for position in range(len(bases) - 1):
        targets[cursors[bases[position]]] = bases[position + 1]
        cursors[bases[position]] += 1

    # Wilson's algorithm: a loop-erased random walk from each vertex to the tree.
    last_edges, is_in_tree = np.zeros(_ASCII_SIZE, np.int64), np.zeros(_ASCII_SIZE, np.bool_)
    draw_count = 0
    is_in_tree[bases[-1]] = True
    for start_base in bases:
        base = start_base
        while not is_in_tree[base]:
            degree, draw_count = offsets[base + 1] - offsets[base], draw_count + 1
            last_edges[base] = np.int64(draw_integer(derive_stream(stream, 0), draw_count, degree))
            base = targets[offsets[base] + last_edges[base]]
        base = start_base
        while not is_in_tree[base]:
            is_in_tree[base] = True
            base = targets[offsets[base] + last_edges[base]]

    # Move each vertex's tree edge to the end of its list, and shuffle the rest (Fisher-Yates).
    for vertex in range(1, _ASCII_SIZE):
        edges = targets[offsets[vertex] : offsets[vertex + 1]]
        if len(edges) and vertex != bases[-1]:
            edges[last_edges[vertex]], edges[-1] = edges[-1], edges[last_edges[vertex]]
            edges = edges[:-1]
        for index in range(len(edges)):
            swap_random_item(derive_stream(stream, vertex), edges, index)

    for position in range(len(bases) - 1):
        bases[position + 1] = targets[offsets[bases[position]]]
        offsets[bases[position]] += 1
