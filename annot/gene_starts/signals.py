"""The features ("signals") of each candidate start, from tables fitted to other folds' genes.

A learned signal takes the candidates and their soft labels, which are each candidate's current
probability of being the true start, and returns one log odds per candidate. The signals' names are
the keys of `weights` in the stored summary.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from annot.classifiers import kmer_tables
from annot.classifiers.kmer_tables import HEXAMER_COUNT
from annot.classifiers.markov import (
    estimate_fifth_order_chain,
    estimate_transition_probabilities,
    normalize_counts,
)
from annot.gene_starts.candidates import FOLD_COUNT, TRIMER_COUNT, StartCandidates, sum_other_folds
from annot.numeric.arrays import Float64Array, Int64Array

_UPSTREAM_LENGTH = 45
# The positions, relative to the start codon, at which a ribosome-binding site (RBS) hexamer ends.
_RBS_END_POSITIONS = np.arange(-19, -2)
# The prior odds that a gene has no RBS.
_NO_RBS_ODDS = 0.3
_N_TERMINAL_CODON_COUNT = 10
# The coding model skips each gene's first bases, which are atypical and may precede the true start.
_CODING_SKIP_LENGTH = 45
_EM_ITERATIONS = 3
# A power of two above the number of codon codes and of distance bins.
_CATEGORY_COUNT = 128
# The mixture components of upstream regions: an RBS, a promoter, and all others.
_COMPONENT_COUNT = 3
# These split the upstream gaps into long overlap, translationally coupled, close, and first in an
# operon.
_OPERON_CONTEXT_EDGES = [-10, 3, 25]
# The bins of upstream gaps are single bases near 0, and widen geometrically in both directions.
_UPSTREAM_GAP_EDGES: Float64Array = np.concatenate(
    [-10 * 2 ** (np.arange(12, 0, -1) / 2), np.arange(-10, 21), 20 * 2 ** (np.arange(1, 16) / 3)]
)
_GEOMETRIC_EDGES = 10 * (2 ** (np.arange(1, 12) / 2) - 1)
_OPPOSITE_GAP_EDGES = np.concatenate([-_GEOMETRIC_EDGES[::-1], _GEOMETRIC_EDGES])


def compute_fixed_signals(candidates: StartCandidates) -> dict[str, Float64Array]:
    """Return the signals of `candidates` that do not depend on the labels, by name.

    They describe each candidate's coding potential relative to its gene's best candidate, the
    length of the resulting gene, and how far it lies from the gene's most upstream candidate.
    """
    genes, offsets, bounds = candidates.gene_indices, candidates.offsets, candidates.gene_bounds
    coding_counts = np.zeros((FOLD_COUNT, 3, HEXAMER_COUNT))
    gene_bodies = candidates.annotated_starts + _CODING_SKIP_LENGTH, candidates.gene_ends - 3
    kmer_tables.count_kmers_by_frame(
        candidates.hexamers, *gene_bodies, candidates.gene_folds, coding_counts
    )
    background_counts = np.bincount(
        candidates.hexamers[candidates.base_codes < 4], minlength=HEXAMER_COUNT
    )
    tables = np.log(
        estimate_fifth_order_chain(sum_other_folds(coding_counts), 10)
        / estimate_fifth_order_chain(background_counts, 10)
    )
    # Score the segment between consecutive candidates once, and accumulate the segments.
    next_offsets = np.append(offsets[1:], 0)
    next_offsets[bounds[1:] - 1] = offsets[bounds[1:] - 1]
    segment_scores = kmer_tables.sum_scores_by_frame(
        candidates.hexamers, offsets + 3, next_offsets + 3, candidates.folds, tables
    )
    coding_scores = segment_scores - segment_scores.cumsum()
    coding_scores -= np.maximum.reduceat(coding_scores, bounds[:-1])[genes]
    ranks = np.arange(len(genes)) - bounds[genes]
    return {
        "coding": coding_scores,
        "coding_near_best": -np.sqrt(1 - coding_scores),
        "length": np.log(candidates.gene_ends[genes] - offsets),
        "unused_frame": np.log(offsets - offsets[bounds[genes]] + 30),
        "rank": np.log1p(ranks),
        "is_longest": (ranks == 0).astype(np.float64),
    }


def _score_start_codon(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    return _score_categories(candidates, labels, candidates.codons[candidates.offsets], 1)


def _score_upstream_gap(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    bins = np.digitize(candidates.upstream_gaps, _UPSTREAM_GAP_EDGES)
    return _score_categories(candidates, labels, bins, 2)


def _score_opposite_gap(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    bins = np.digitize(candidates.opposite_gaps, _OPPOSITE_GAP_EDGES)
    return _score_categories(candidates, labels, bins, 2)


def _score_categories(
    candidates: StartCandidates, labels: Float64Array, categories: NDArray, pseudocount: float
) -> Float64Array:
    """Return the out-of-fold log ratio of true starts to decoys in each candidate's category."""
    cells = candidates.folds * _CATEGORY_COUNT + categories
    true_counts, decoy_counts = (
        sum_other_folds(
            np.bincount(cells, weights, FOLD_COUNT * _CATEGORY_COUNT).reshape(FOLD_COUNT, -1)
        )
        for weights in (labels, candidates.compute_decoy_weights(labels))
    )
    return np.log((true_counts + pseudocount) / (decoy_counts + pseudocount)).ravel()[cells]


def _score_upstream_mixture(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    """Score the upstream region by a mixture of position-specific Markov chains, fitted by EM.

    The null model is intergenic sequence. The mixture weights depend on the operon context.
    """
    contexts = np.digitize(candidates.upstream_gaps, _OPERON_CONTEXT_EDGES)
    scores, context_count = np.empty(len(labels)), len(_OPERON_CONTEXT_EDGES) + 1
    for fold in range(FOLD_COUNT):
        training_rows = candidates.find_training_indices(labels, fold)
        test_rows = np.flatnonzero(candidates.folds == fold)
        # The initial components are: purine-rich regions, other operon starts, and the rest.
        rbs_regions = candidates.base_codes[
            candidates.offsets[training_rows, None] + np.arange(-14, -4)
        ]
        purine_scores = 2 * (rbs_regions == 2).sum(axis=1) + (rbs_regions == 0).sum(axis=1)
        is_inside_operon = contexts[training_rows] < context_count - 1
        components = np.where(purine_scores > np.median(purine_scores), 0, 1 + is_inside_operon)
        responsibilities = labels[training_rows] * (
            components == np.arange(_COMPONENT_COUNT)[:, None]
        )
        for iteration in range(_EM_ITERATIONS):
            component_counts = np.stack(
                [
                    np.bincount(contexts[training_rows], weights, context_count)
                    for weights in responsibilities
                ]
            )
            # The last E step is applied to the held-out fold.
            scored_rows = training_rows if iteration < _EM_ITERATIONS - 1 else test_rows
            odds = np.stack(
                [
                    _compute_chain_odds(candidates, training_rows, weights, scored_rows)
                    for weights in responsibilities
                ]
            )
            odds *= normalize_counts(component_counts.T + 2).T[:, contexts[scored_rows]]
            responsibilities = labels[scored_rows] * odds / odds.sum(axis=0)
        scores[test_rows] = np.log(odds.sum(axis=0))
    return scores


def _compute_chain_odds(
    candidates: StartCandidates,
    training_rows: Int64Array,
    weights: Float64Array,
    scored_rows: Int64Array,
) -> Float64Array:
    """Fit an upstream chain to `training_rows`; return the likelihood ratios of `scored_rows`."""
    counts = np.zeros((1, _UPSTREAM_LENGTH, TRIMER_COUNT))
    # The kernels choose a table by fold, and here there is only table 0.
    table_indices = np.zeros(max(len(training_rows), len(scored_rows)), np.int64)
    training_starts = candidates.offsets[training_rows] - _UPSTREAM_LENGTH
    kmer_tables.count_kmers_by_position(
        candidates.hexamers, training_starts, 1, weights, table_indices, counts
    )
    background = candidates.background_chain
    prior = estimate_transition_probabilities(2.5 * _smooth_positions(counts, 1), background, 20)
    table = np.log(estimate_transition_probabilities(counts, prior, 20) / background)
    scored_starts = candidates.offsets[scored_rows] - _UPSTREAM_LENGTH
    return np.exp(
        kmer_tables.sum_scores_by_position(
            candidates.hexamers, scored_starts, 1, table_indices, table
        )
    )


def _score_upstream_contrast(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    """Score the upstream region by position-specific Markov chains of true starts and decoys."""
    window_starts, shape = candidates.offsets - _UPSTREAM_LENGTH, (_UPSTREAM_LENGTH, TRIMER_COUNT)

    def estimate_chain(weights: Float64Array) -> Float64Array:
        counts = candidates.count_kmers_out_of_fold(
            candidates.hexamers, window_starts, 1, weights, shape
        )
        return estimate_transition_probabilities(_smooth_positions(counts, 1), 0.25, 5)

    tables = np.log(
        estimate_chain(labels) / estimate_chain(candidates.compute_decoy_weights(labels))
    )
    return kmer_tables.sum_scores_by_position(
        candidates.hexamers, window_starts, 1, candidates.folds, tables
    )


def _score_ribosome_binding_site(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    """Score a motif model with zero or one hexamer per region, fitted by EM with no consensus.

    It learns both the hexamers' enrichment and the distribution of their spacing.
    """
    position_count = len(_RBS_END_POSITIONS)
    region_hexamers = candidates.hexamers[candidates.offsets[:, None] + _RBS_END_POSITIONS]
    background = normalize_counts(np.bincount(region_hexamers.ravel(), None, HEXAMER_COUNT) + 1.0)
    tables = np.empty((FOLD_COUNT, position_count, HEXAMER_COUNT))
    for fold in range(FOLD_COUNT):
        rows = candidates.find_training_indices(labels, fold)
        hexamers = region_hexamers[rows].astype(np.int64)
        weights = np.repeat(labels[rows, None] / position_count, position_count, axis=1)
        for _ in range(2 * _EM_ITERATIONS):
            counts = (
                np.bincount(hexamers.ravel(), weights.ravel(), HEXAMER_COUNT) + 300 * background
            )
            expected = counts.sum() * background
            spacing = normalize_counts(weights.sum(axis=0) + 1)
            # Leave-one-out counts; otherwise each gene would converge on a hexamer unique to it.
            odds = (counts[hexamers] - weights) / expected[hexamers] * spacing
            weights = odds * (labels[rows] / (odds.sum(axis=1) + _NO_RBS_ODDS))[:, None]
        tables[fold] = spacing[:, None] * counts / expected
    odds = kmer_tables.sum_scores_by_position(
        candidates.hexamers, candidates.offsets + _RBS_END_POSITIONS[0], 1, candidates.folds, tables
    )
    return np.log(_NO_RBS_ODDS + odds)


def _score_n_terminus(candidates: StartCandidates, labels: Float64Array) -> Float64Array:
    """Score the first amino acids by position, against their frequencies after all candidates."""
    window_starts, shape = candidates.offsets + 3, (_N_TERMINAL_CODON_COUNT, _CATEGORY_COUNT)
    codons, amino_acids = candidates.codons, candidates.amino_acid_indices
    codon_to_amino_acid = np.zeros((_CATEGORY_COUNT, amino_acids.max() + 1))
    codon_to_amino_acid[np.arange(len(amino_acids)), amino_acids] = 1
    true_counts, all_counts = (
        candidates.count_kmers_out_of_fold(codons, window_starts, 3, weights, shape)
        for weights in (labels, np.ones(len(labels)))
    )
    counts = true_counts @ codon_to_amino_acid
    background = normalize_counts(all_counts.sum(axis=1, keepdims=True) @ codon_to_amino_acid + 1)
    prior = normalize_counts(3 * _smooth_positions(counts, 2) + 20 * background)
    tables = np.log(normalize_counts(counts + 200 * prior) / background) @ codon_to_amino_acid.T
    return kmer_tables.sum_scores_by_position(codons, window_starts, 3, candidates.folds, tables)


def _smooth_positions(counts: Float64Array, sigma: float) -> Float64Array:
    """Smooth `counts` along axis 1, the position, with a Gaussian of standard deviation `sigma`."""
    positions = np.arange(counts.shape[1])
    return normalize_counts(np.exp(-(((positions[:, None] - positions) / sigma) ** 2) / 2)) @ counts


LEARNED_SIGNALS: dict[str, Callable[[StartCandidates, Float64Array], Float64Array]] = {
    "upstream_kinds": _score_upstream_mixture,
    "upstream_contrast": _score_upstream_contrast,
    "ribosome_box": _score_ribosome_binding_site,
    "first_residues": _score_n_terminus,
    "codon": _score_start_codon,
    "gene_before": _score_upstream_gap,
    "gene_opposite": _score_opposite_gap,
}
