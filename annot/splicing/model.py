"""The splice model's parameters, and inference on a chunk of sequence.

A position-specific Markov prefilter rejects most candidate sites. Pass 0 scores the others from
their local features. Each later pass rescores them given their neighbours' probabilities, and a
piecewise-linear map calibrates the final log odds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.kmer_tables import encode_hexamers
from annot.classifiers.logistic import expit
from annot.classifiers.network import Network
from annot.genome.encoding import encode_bases
from annot.genome.sequence import BaseArray, reverse_complement
from annot.numeric.arrays import Float32Array, Float64Array, Int32Array, Int64Array, UInt16Array
from annot.splicing import context_features, local_features, tracks
from annot.splicing.context_features import MIN_NEIGHBOR_PROBABILITY, Neighbors
from annot.splicing.tracks import DONOR, FILTER_WINDOW_STARTS, LOG_ODDS_SCALE, StrandTracks

CONTEXT_PASS_COUNT = 2
PASS_COUNT = 1 + CONTEXT_PASS_COUNT
# A score depends on no base further than this from its site.
CONTEXT_RADIUS = tracks.LOCAL_RADIUS + CONTEXT_PASS_COUNT * context_features.NEIGHBOR_RADIUS + 10
# The log odds at which the slope of the calibration may change.
CALIBRATION_KNOTS = np.array([-3.0, 0.0, 2.0])

# The context passes skip sites below these log odds, which no context would make probable.
_MIN_RESCORING_LOG_ODDS = -9.5


class SpliceModel(NamedTuple):
    """The fitted parameters. Those from `filter_tables` on are per site kind.

    Attributes:
        content_table: Hexamer scores for `StrandTracks.from_hexamers`.
        length_densities: The densities of exon lengths (row 0) and of intron lengths (row 1).
        filter_tables: The prefilter's scores, indexed [kind, position, trimer].
        filter_thresholds: The lowest score that passes the prefilter.
        filter_coefficients: The slope and intercept that convert its score to log odds.
        networks: Indexed [pass][kind].
        calibration_weights: The coefficients of `compute_spline_basis`.
    """

    content_table: Int32Array
    length_densities: Float32Array
    filter_tables: Int32Array
    filter_thresholds: Int32Array
    filter_coefficients: Float64Array
    networks: list[list[Network]]
    calibration_weights: Float64Array


@dataclass
class CandidateSites:
    """The candidate sites of one kind on one strand of a chunk.

    Attributes:
        is_reverse: Whether they are on the reverse strand, whose coordinates they then use.
        kind: `DONOR` or `ACCEPTOR`.
        boundaries: The candidates that pass the prefilter, in ascending order.
        log_odds: Their scores after the latest pass.
        rejected: The boundaries of the other candidates, and the prefilter's log odds for them.
    """

    is_reverse: bool
    kind: int
    boundaries: Int64Array
    log_odds: Float32Array
    rejected: tuple[Int64Array, Float32Array]

    @classmethod
    def create_empty(cls, is_reverse: bool, kind: int) -> "CandidateSites":
        """Create a group with no sites, for the strand `is_reverse` and the site `kind`."""
        empty_columns = np.empty(0, np.int64), np.empty(0, np.float32)
        return cls(is_reverse, kind, *empty_columns, empty_columns)

    def get_rescoring_indices(self) -> Int64Array:
        """Return the indices of the sites that score high enough for a context pass."""
        return np.flatnonzero(self.log_odds > _MIN_RESCORING_LOG_ODDS)

    def to_forward_positions(self, boundaries: Int64Array, chunk_length: int) -> Int64Array:
        """Convert boundaries to the forward-strand index of the intron's first or last base.

        Args:
            boundaries: Sites of this group's strand and kind.
            chunk_length: The number of bases in the chunk.
        """
        strand_positions = boundaries - (self.kind != DONOR)
        return chunk_length - 1 - strand_positions if self.is_reverse else strand_positions


class ChunkScorer:
    """Applies the model's passes to both strands of a chunk, reusing its local features.

    Args:
        model: The model, which during training has only its first passes.
        bases: The chunk's forward strand, in ASCII.
        site_groups: The state to resume from. By default the prefilter finds the sites.

    Attributes:
        site_groups: The candidates, indexed by 2 * strand + kind. Each pass updates their scores.
    """

    def __init__(
        self, model: SpliceModel, bases: BaseArray, site_groups: list[CandidateSites] | None = None
    ) -> None:
        strand_codes = [encode_bases(strand) for strand in (bases, reverse_complement(bases))]
        self._model = model
        self._strands = [
            StrandTracks.from_hexamers(
                encode_hexamers(codes, mark_ambiguous=True), model.content_table
            )
            for codes in strand_codes
        ]
        self.site_groups = site_groups or [
            self._apply_prefilter(strand_codes[strand], strand, kind)
            for strand in range(2)
            for kind in range(2)
        ]
        self._local_features = [self._compute_local_features(sites) for sites in self.site_groups]

    def compute_inputs(
        self, pass_index: int, selected_rows: list[Int64Array] | None = None
    ) -> list[tuple[Float32Array, UInt16Array]]:
        """Return the networks' features and token ids for each of `site_groups`.

        Args:
            pass_index: Pass 0 has token ids; later passes have context features instead.
            selected_rows: For each group, the indices of the sites to include. By default, all.
        """
        neighbors = [self._collect_neighbors(strand) for strand in range(2)] if pass_index else []
        inputs = []
        for group, (sites, (features, phase_probabilities)) in enumerate(
            zip(self.site_groups, self._local_features, strict=True)
        ):
            rows = slice(None) if selected_rows is None else selected_rows[group]
            strand, boundaries = self._strands[sites.is_reverse], sites.boundaries[rows]
            features = features[rows]
            features[:, 0] = sites.log_odds[rows]
            if pass_index:
                context = context_features.compute_context_features(
                    strand,
                    sites.kind,
                    boundaries,
                    phase_probabilities[rows],
                    neighbors[sites.is_reverse],
                    neighbors[not sites.is_reverse],
                    self._model.length_densities,
                )
                no_token_ids = np.empty((len(features), 0), np.uint16)
                inputs.append((np.hstack([features, context]), no_token_ids))
            else:
                layout = local_features.TOKEN_LAYOUTS[sites.kind]
                token_ids = local_features.compute_token_ids(strand.hexamers, boundaries, layout)
                inputs.append((features, token_ids))
        return inputs

    def apply_pass(self, pass_index: int) -> None:
        """Update the log odds of `site_groups` with the networks of pass `pass_index`."""
        selected_rows = (
            [sites.get_rescoring_indices() for sites in self.site_groups] if pass_index else None
        )
        inputs = self.compute_inputs(pass_index, selected_rows)
        for group, (sites, (features, token_ids)) in enumerate(
            zip(self.site_groups, inputs, strict=True)
        ):
            network = self._model.networks[pass_index][sites.kind]
            predicted = network.predict_log_odds(features, token_ids)
            if selected_rows is None:
                sites.log_odds = predicted
            else:
                # The update tapers to 0 at the rescoring threshold, which keeps scores continuous.
                previous, log_odds = features[:, 0], sites.log_odds.copy()
                taper = np.minimum(previous - _MIN_RESCORING_LOG_ODDS, 1)
                log_odds[selected_rows[group]] += (predicted - previous) * taper
                sites.log_odds = log_odds

    def _apply_prefilter(
        self, base_codes: NDArray[np.uint8], strand: int, kind: int
    ) -> CandidateSites:
        """Find the candidates of one strand and kind, and split them by the prefilter's score."""
        model, boundaries = self._model, tracks.find_candidate_boundaries(base_codes, kind)
        hexamers, table = self._strands[strand].hexamers, model.filter_tables[kind]
        scores = tracks.compute_filter_scores(
            hexamers, boundaries + FILTER_WINDOW_STARTS[kind], table
        )
        log_odds = np.polyval(model.filter_coefficients[kind], scores / LOG_ODDS_SCALE).astype(
            np.float32
        )
        passes = scores >= model.filter_thresholds[kind]
        rejected = boundaries[~passes], log_odds[~passes]
        return CandidateSites(bool(strand), kind, boundaries[passes], log_odds[passes], rejected)

    def _compute_local_features(self, sites: CandidateSites) -> tuple[Float32Array, Float32Array]:
        """Return the local features and the phase probabilities of `sites`."""
        features, phase_probabilities = (
            np.empty((len(sites.boundaries), column_count), np.float32)
            for column_count in (local_features.FEATURE_COUNT, 3)
        )
        strand = self._strands[sites.is_reverse]
        local_features.fill_local_features(
            strand, sites.boundaries, sites.kind, features, phase_probabilities
        )
        return features, phase_probabilities

    def _collect_neighbors(self, strand: int) -> Neighbors:
        """Return the sites of `strand` above `MIN_NEIGHBOR_PROBABILITY`, sorted by boundary.

        `strand` is 0 for forward and 1 for reverse. The probabilities are from the latest pass.
        """
        groups = []
        for group in (2 * strand, 2 * strand + 1):
            sites, (_, phase_probabilities) = self.site_groups[group], self._local_features[group]
            weights = expit(sites.log_odds) - np.float32(MIN_NEIGHBOR_PROBABILITY)
            rows = np.flatnonzero(weights > 0)
            kinds = np.full(len(rows), sites.kind)
            groups.append((sites.boundaries[rows], kinds, weights[rows], phase_probabilities[rows]))
        columns = list(map(np.concatenate, zip(*groups, strict=True)))
        order = np.argsort(columns[0], kind="stable")
        return Neighbors(*(column[order] for column in columns))


def compute_spline_basis(log_odds: NDArray) -> Float64Array:
    """Return the basis of a linear spline of `log_odds` with knots at `CALIBRATION_KNOTS`.

    Column 0 is the intercept. Each other column is the signed length of the interval from 0 to
    the log odds that lies in one segment, so its coefficient is the slope in that segment.
    """
    starts, ends = np.append(-np.inf, CALIBRATION_KNOTS), np.append(CALIBRATION_KNOTS, np.inf)
    lengths = np.clip(log_odds[:, None], starts, ends) - np.clip(0, starts, ends)
    return np.hstack([np.ones((len(log_odds), 1)), lengths])


def compute_probabilities(
    model: SpliceModel, sites: CandidateSites
) -> tuple[Int64Array, Float64Array]:
    """Return the boundaries of `sites` and their probabilities, calibrated by `model`.

    The candidates that the prefilter rejected come last, and keep the prefilter's probability.
    """
    log_odds = compute_spline_basis(sites.log_odds) @ model.calibration_weights[sites.kind]
    rejected_boundaries, rejected_log_odds = sites.rejected
    return (
        np.append(sites.boundaries, rejected_boundaries),
        expit(np.append(log_odds, rejected_log_odds)),
    )


def score_sequence(
    model: SpliceModel, bases: BaseArray
) -> list[tuple[CandidateSites, Int64Array, Float64Array]]:
    """Score the candidate sites on both strands of the ASCII sequence `bases` with `model`.

    Returns:
        For each strand and kind: the site group, the index in `bases` of each candidate (rejected
        ones included), and its probability.
    """
    scorer = ChunkScorer(model, bases)
    for pass_index in range(len(model.networks)):
        scorer.apply_pass(pass_index)
    scored_groups = ((sites, *compute_probabilities(model, sites)) for sites in scorer.site_groups)
    return [
        (sites, sites.to_forward_positions(boundaries, len(bases)), probabilities)
        for sites, boundaries, probabilities in scored_groups
    ]
