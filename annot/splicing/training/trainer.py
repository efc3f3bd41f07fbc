"""Training the splice model one pass at a time, with hard-negative sampling of false sites."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.classifiers.logistic import expit
from annot.classifiers.network import Network, TrainingSet, train_network
from annot.errors import InputError
from annot.genome.chunks import PaddedChunk, iter_padded_chunks
from annot.genome.intervals import Intervals
from annot.genome.sequence import Genome
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.splicing import local_features
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.model import PASS_COUNT, CandidateSites, ChunkScorer, SpliceModel
from annot.splicing.training.calibration import HeldOutMetrics, calibrate_model
from annot.splicing.training.initial_model import fit_initial_model
from annot.splicing.training.state import SiteLabels, TrainingState
from annot.splicing.training.tiles import TRAINING_MARGIN, TrainingTiles

MIN_INTRON_COUNT = 300

# A false site is sampled with this multiple of its current probability, but at least the minimum.
_HARD_NEGATIVE_FACTOR, _MIN_SAMPLING_PROBABILITY = 10.0, 0.02
_EPOCHS_BY_PASS = (8, 6, 6)
_TILE_STREAM, _SAMPLE_STREAM, _NETWORK_STREAM = range(3)

# The columns of a `TrainingSet`, followed by each site's cross-fitting half.
_SampleColumns = list[NDArray]


class TrainingResult(NamedTuple):
    """The result of `train_model`.

    Attributes:
        model: The calibrated model.
        regions: The offsets whose labels were used, held-out tiles included.
        intron_count: The number of GT-AG and GC-AG introns that start in `regions`.
        base_count: The total length of `regions`.
        metrics: The held-out accuracy, indexed by kind.
        score_bins: The rows of `model_scores`.
    """

    model: SpliceModel
    regions: Intervals
    intron_count: int
    base_count: int
    metrics: list[HeldOutMetrics]
    score_bins: pl.DataFrame


def train_model(
    genome: Genome,
    annotated_sites: AnnotatedSites,
    regions: Intervals,
    seed: int,
    executor: Executor,
    progress: ProgressCallback,
) -> TrainingResult:
    """Fit the count tables, train the networks of each pass, and calibrate on held-out tiles.

    Args:
        genome: The sequence.
        annotated_sites: The true sites. All other candidates are labelled as false.
        regions: The offsets that training may use.
        seed: Seeds the choice of tiles, the sampling of false sites, and the networks.
        executor: Processes the chunks and trains the networks.
        progress: Called with the numbers of completed and of total stages.

    Raises:
        InputError: If the regions have fewer than `MIN_INTRON_COUNT` canonical introns.
    """
    tiles = TrainingTiles.sample(genome, annotated_sites, regions, create_rng(seed, _TILE_STREAM))
    used_regions, training_regions = tiles.merge_all(), tiles.merge_training_folds()
    introns, exons = (
        features.filter(training_regions.contains(features["first_offset"].to_numpy()))
        for features in (annotated_sites.introns, annotated_sites.exons)
    )
    canonical_introns = annotated_sites.introns.filter(pl.col("motif").is_in(["GT-AG", "GC-AG"]))
    intron_count = int(used_regions.contains(canonical_introns["first_offset"].to_numpy()).sum())
    if intron_count < MIN_INTRON_COUNT:
        raise InputError(
            f"{intron_count:,} GT-AG and GC-AG introns are too few to train on; "
            f"{MIN_INTRON_COUNT} are needed. Train on a related genome, and apply that model to "
            "this one"
        )
    stage_count = 2 + 2 * PASS_COUNT
    progress(0, stage_count)
    chunks = list(iter_padded_chunks(genome, *tiles.to_spans(genome), TRAINING_MARGIN))
    state = TrainingState(replace(annotated_sites, introns=introns, exons=exons), tiles, seed)
    model = fit_initial_model(state, chunks, executor)
    state = replace(state, model=model)
    sites_by_chunk: list[list[CandidateSites] | None] = [None] * len(chunks)
    for pass_index in range(PASS_COUNT):
        progress(1 + 2 * pass_index, stage_count)
        partitions = [
            (index, *pair) for index, pair in enumerate(zip(chunks, sites_by_chunk, strict=True))
        ]
        sites_by_chunk, chunk_samples = map(
            list, zip(*executor.map(_sample_chunk, state, partitions), strict=True)
        )
        samples = [_concatenate_samples(chunk_samples, kind) for kind in range(2)]
        del chunk_samples
        progress(2 + 2 * pass_index, stage_count)
        # -1 excludes no half. Only the first pass is also cross-fitted.
        excluded_halves = [-1] if pass_index else [-1, 0, 1]
        network_keys = list(product(excluded_halves, range(2)))
        networks = list(executor.map(_fit_network, (samples, seed, pass_index), network_keys))
        model = model._replace(networks=[*model.networks, networks[:2]])
        state = replace(state, model=model, cross_fitted_networks=[networks[2:4], networks[4:]])
    test_partitions = [
        (chunk, site_groups)
        for chunk, site_groups in zip(chunks, sites_by_chunk, strict=True)
        if _has_held_out_tile(tiles, chunk)
    ]
    held_out_chunks = list(executor.map(_score_held_out_sites, state, test_partitions))
    model, metrics, score_bins = calibrate_model(model, held_out_chunks)
    progress(1, 1)
    base_count = int((tiles.ends - tiles.starts).sum())
    return TrainingResult(model, used_regions, intron_count, base_count, metrics, score_bins)


def _has_held_out_tile(tiles: TrainingTiles, chunk: PaddedChunk) -> bool:
    first, last = tiles.find_tile_indices(np.array([chunk.span_starts[0], chunk.span_ends[-1] - 1]))
    return bool(tiles.is_held_out[first : last + 1].any())


def _apply_latest_pass(
    state: TrainingState, chunk: PaddedChunk, site_groups: list[CandidateSites] | None
) -> ChunkScorer:
    """Return a scorer in which the latest trained pass has rescored a copy of `site_groups`.

    In the first pass, each training site is scored by the network that excluded its half.
    """
    assert state.model is not None
    scorer = ChunkScorer(
        state.model, chunk.bases, site_groups and [replace(sites) for sites in site_groups]
    )
    if len(state.model.networks) == 1:
        networks_by_half = [state.model.networks[0], *state.cross_fitted_networks]
        for sites, (features, token_ids) in zip(
            scorer.site_groups, scorer.compute_inputs(0), strict=True
        ):
            halves = state.label_sites(chunk, sites, sites.boundaries).halves
            sites.log_odds = np.empty_like(sites.log_odds)
            for half, networks in enumerate(networks_by_half, -1):
                is_in_half = halves == half
                sites.log_odds[is_in_half] = networks[sites.kind].predict_log_odds(
                    features[is_in_half], token_ids[is_in_half]
                )
    elif state.model.networks:
        scorer.apply_pass(len(state.model.networks) - 1)
    return scorer


def _sample_chunk(
    state: TrainingState, partition: tuple[int, PaddedChunk, list[CandidateSites] | None]
) -> tuple[list[CandidateSites], list[_SampleColumns]]:
    """Rescore a chunk, and return its site groups with each one's examples for the next pass."""
    assert state.model is not None
    (chunk_index, chunk, site_groups), pass_index = partition, len(state.model.networks)
    scorer = _apply_latest_pass(state, chunk, site_groups)
    rng = create_rng(state.seed, _SAMPLE_STREAM, pass_index, chunk_index)
    selected_rows, targets = [], []
    for sites in scorer.site_groups:
        is_true, weights, _, halves = state.label_sites(chunk, sites, sites.boundaries)
        sampling_probabilities = np.clip(
            _HARD_NEGATIVE_FACTOR * expit(sites.log_odds), _MIN_SAMPLING_PROBABILITY, 1
        )
        is_sampled = rng.random(len(sampling_probabilities)) < sampling_probabilities
        rows = np.flatnonzero((weights > 0) & (is_true | is_sampled))
        rows = np.intersect1d(rows, sites.get_rescoring_indices()) if pass_index else rows
        selected_rows.append(rows)
        # Added to the log odds in training, which corrects for the sampling of false sites.
        logit_offsets = -np.log(sampling_probabilities)
        columns = is_true, weights, logit_offsets, halves
        targets.append([column[rows].astype(np.float32) for column in columns])
    inputs = scorer.compute_inputs(pass_index, selected_rows)
    return scorer.site_groups, [
        [*group_inputs, *group_targets]
        for group_inputs, group_targets in zip(inputs, targets, strict=True)
    ]


def _concatenate_samples(chunk_samples: list[list[_SampleColumns]], kind: int) -> _SampleColumns:
    """Concatenate the examples of one kind over all chunks and both strands."""
    samples = (sample for groups in chunk_samples for sample in groups[kind::2])
    return list(map(np.concatenate, zip(*samples, strict=True)))


def _fit_network(
    shared: tuple[list[_SampleColumns], int, int], network_key: tuple[int, int]
) -> Network:
    """Train the network of one pass; `network_key` is the excluded half (or -1) and the kind."""
    (samples, seed, pass_index), (excluded_half, kind) = shared, network_key
    *columns, halves = samples[kind]
    training_set = TrainingSet(*(column[halves != excluded_half] for column in columns))
    rng = create_rng(seed, _NETWORK_STREAM, pass_index, kind, excluded_half + 1)
    vocabulary_size = 0 if pass_index else local_features.VOCABULARY_SIZE
    return train_network(training_set, vocabulary_size, _EPOCHS_BY_PASS[pass_index], rng)


def _score_held_out_sites(
    state: TrainingState, partition: tuple[PaddedChunk, list[CandidateSites] | None]
) -> list[tuple[CandidateSites, SiteLabels]]:
    """Apply the last pass to a chunk, and return its held-out candidates with their labels."""
    (chunk, site_groups), held_out_groups = partition, []
    for sites in _apply_latest_pass(state, chunk, site_groups).site_groups:
        rejected_boundaries, rejected_log_odds = sites.rejected
        labels = state.label_sites(chunk, sites, np.append(sites.boundaries, rejected_boundaries))
        is_held_out = labels.test_weights > 0
        passed_mask, rejected_mask = np.split(is_held_out, [len(sites.boundaries)])
        held_out_sites = replace(
            sites,
            boundaries=sites.boundaries[passed_mask],
            log_odds=sites.log_odds[passed_mask],
            rejected=(rejected_boundaries[rejected_mask], rejected_log_odds[rejected_mask]),
        )
        held_out_groups.append((held_out_sites, labels.filter(is_held_out)))
    return held_out_groups
