"""The first stage of training: a model with count tables and a prefilter, but no networks."""

import numpy as np
import polars as pl

from annot.classifiers.kmer_tables import HexamerCodes, encode_hexamers
from annot.classifiers.logistic import fit_logistic_regression
from annot.genome.chunks import PaddedChunk
from annot.genome.encoding import encode_bases
from annot.genome.sequence import reverse_complement
from annot.numeric.arrays import Float64Array, Int32Array, Int64Array
from annot.parallel import Executor
from annot.splicing import tracks
from annot.splicing.model import CALIBRATION_KNOTS, CandidateSites, SpliceModel
from annot.splicing.tracks import FILTER_WINDOW_STARTS, LOG_ODDS_SCALE
from annot.splicing.training import count_tables
from annot.splicing.training.count_tables import KmerCounts
from annot.splicing.training.state import SiteLabels, TrainingState
from annot.splicing.training.tiles import TRAINING_MARGIN

# The share of true sites that the prefilter may reject.
_FILTER_FALSE_NEGATIVE_RATE = 0.005
# The prefilter's log odds are fitted to one in this many false sites.
_FALSE_SITE_STRIDE = 16
_BACKGROUND_STRIDE = 4


def fit_initial_model(
    state: TrainingState, chunks: list[PaddedChunk], executor: Executor
) -> SpliceModel:
    """Estimate the content table, the length densities and the prefilter.

    Args:
        state: Gives the labels.
        chunks: The sequence of the training tiles.
        executor: Processes the chunks.

    Returns:
        A model with no networks, whose calibration is the identity.
    """
    content_counts, window_counts = np.zeros(1), np.zeros(1)
    for counts in executor.map(_count_chunk_kmers, state, chunks):
        content_counts = content_counts + counts.content
        window_counts = window_counts + counts.site_windows
    filter_tables = count_tables.estimate_filter_tables(window_counts)
    chunk_samples = list(executor.map(_sample_filter_scores, (state, filter_tables), chunks))
    thresholds, coefficients = np.empty(2, np.int32), np.empty((2, 2))
    for kind in range(2):
        scores, is_true, weights = np.hstack(
            [sample for groups in chunk_samples for sample in groups[kind::2]]
        )
        thresholds[kind] = np.quantile(scores[is_true > 0], _FILTER_FALSE_NEGATIVE_RATE)
        design = np.stack([scores / LOG_ODDS_SCALE, np.ones(len(scores))], axis=1)
        prior_mean = np.array([1.0, -5.0])
        coefficients[kind] = fit_logistic_regression(design, is_true, weights, prior_mean)
    return SpliceModel(
        content_table=count_tables.estimate_content_table(content_counts),
        length_densities=count_tables.estimate_length_densities(
            state.annotated_sites.exons, state.annotated_sites.introns
        ),
        filter_tables=filter_tables,
        filter_thresholds=thresholds,
        filter_coefficients=coefficients,
        networks=[],
        calibration_weights=np.tile([0.0, *[1.0] * (len(CALIBRATION_KNOTS) + 1)], (2, 1)),
    )


def _find_training_candidates(
    state: TrainingState, chunk: PaddedChunk, is_reverse: bool
) -> tuple[HexamerCodes, list[tuple[Int64Array, SiteLabels]]]:
    """Return a strand's hexamers and, by kind, its training candidates' boundaries and labels."""
    bases = reverse_complement(chunk.bases) if is_reverse else chunk.bases
    base_codes, candidates = encode_bases(bases), []
    for kind in range(2):
        boundaries = tracks.find_candidate_boundaries(base_codes, kind)
        labels = state.label_sites(chunk, CandidateSites.create_empty(is_reverse, kind), boundaries)
        is_training = labels.training_weights > 0
        candidates.append((boundaries[is_training], labels.filter(is_training)))
    return encode_hexamers(base_codes, mark_ambiguous=True), candidates


def _count_chunk_kmers(state: TrainingState, chunk: PaddedChunk) -> KmerCounts:
    """Return the k-mer counts of `chunk`, summed over both strands."""
    chunk_length, strand_counts = len(chunk.bases), []
    for is_reverse in (False, True):
        hexamers, candidates = _find_training_candidates(state, chunk, is_reverse)
        _, is_inside = chunk.to_genome_offsets(np.arange(0, chunk_length, _BACKGROUND_STRIDE))
        background_indices = np.flatnonzero(is_inside) * _BACKGROUND_STRIDE
        strand_counts.append(
            count_tables.count_strand_kmers(
                hexamers,
                _locate_features(state.annotated_sites.exons, chunk, is_reverse),
                _locate_features(state.annotated_sites.introns, chunk, is_reverse),
                [(boundaries, labels.is_true) for boundaries, labels in candidates],
                chunk_length - 1 - background_indices if is_reverse else background_indices,
            )
        )
    return KmerCounts(*map(np.add, *strand_counts))


def _locate_features(features: pl.DataFrame, chunk: PaddedChunk, is_reverse: bool) -> Int64Array:
    """Return half-open index ranges, along one strand, of its features that start in `chunk`."""
    features = features.filter(
        pl.col("first_offset").is_between(chunk.span_starts[0], chunk.span_ends[-1] - 1),
        is_reverse=is_reverse,
    )
    ranges = chunk.to_index_ranges(
        features["first_offset"].to_numpy(), features["last_offset"].to_numpy() + 1, TRAINING_MARGIN
    )
    return len(chunk.bases) - ranges[:, ::-1] if is_reverse else ranges


def _sample_filter_scores(
    shared: tuple[TrainingState, Int32Array], chunk: PaddedChunk
) -> list[Float64Array]:
    """Score all true sites and a subsample of the false ones with the prefilter.

    Returns:
        For each strand and kind, an array whose three rows are the scores, labels and weights.
    """
    (state, filter_tables), samples = shared, []
    for is_reverse in (False, True):
        hexamers, candidates = _find_training_candidates(state, chunk, is_reverse)
        for kind, (boundaries, labels) in enumerate(candidates):
            is_true = labels.is_true
            is_sampled = is_true | (np.arange(len(is_true)) % _FALSE_SITE_STRIDE == 0)
            scores = tracks.compute_filter_scores(
                hexamers, boundaries[is_sampled] + FILTER_WINDOW_STARTS[kind], filter_tables[kind]
            )
            weights = labels.training_weights * np.where(is_true, 1, _FALSE_SITE_STRIDE)
            samples.append(np.stack([scores, is_true[is_sampled], weights[is_sampled]]))
    return samples
