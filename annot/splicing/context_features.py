"""Network inputs that summarise the probable sites around a site.

A neighbour of the other kind is a partner, with which the site could delimit an exon or an intron.
A neighbour of the same kind is a competitor.
"""

from typing import NamedTuple

import numpy as np

from annot.numeric.arrays import Float32Array, Int64Array
from annot.numeric.jit import jit_inline, jit_kernel
from annot.splicing.tracks import (
    DONOR,
    EXON_TRACK,
    INTRON_TRACK,
    MAX_ORF_LENGTH,
    StrandTracks,
    get_orf_length,
    sum_track,
)

# The largest distance of a neighbour in one context pass.
NEIGHBOR_RADIUS = 2000
# A neighbour's weight is its probability minus this, which keeps the scores continuous.
MIN_NEIGHBOR_PROBABILITY = 0.005

_DISTANCE_BIN_EDGES = [4, 10, 25, 60, 120, 250, 500, 1000]
_BIN_BY_DISTANCE = np.digitize(np.arange(NEIGHBOR_RADIUS + 1), _DISTANCE_BIN_EDGES)
_BIN_COUNT = len(_DISTANCE_BIN_EDGES) + 1
_OPPOSITE_BIN_BY_DISTANCE = np.digitize(np.arange(NEIGHBOR_RADIUS + 1), [100, 400])
# A nearer neighbour is an alternative for the same exon end, and does not block further ones.
_MIN_BLOCKING_DISTANCE = 25
# The columns of one side are the pair features, then the summed weights by distance bin of the
# competitors, of the partners, and of the sites on the opposite strand.
_PAIR_FEATURE_COUNT = 9
_FEATURES_PER_SIDE = 2 * _BIN_COUNT + 3 + _PAIR_FEATURE_COUNT
FEATURE_COUNT = 2 * _FEATURES_PER_SIDE


class Neighbors(NamedTuple):
    """The probable sites of one strand, sorted by boundary.

    Attributes:
        boundaries: The index of the first base after each splice junction.
        kinds: `DONOR` or `ACCEPTOR`.
        weights: The probability minus `MIN_NEIGHBOR_PROBABILITY`.
        phase_probabilities: Shape (sites, 3), from `fill_local_features`.
    """

    boundaries: Int64Array
    kinds: Int64Array
    weights: Float32Array
    phase_probabilities: Float32Array


def compute_context_features(
    strand: StrandTracks,
    kind: int,
    boundaries: Int64Array,
    phase_probabilities: Float32Array,
    same_strand: Neighbors,
    opposite_strand: Neighbors,
    length_densities: Float32Array,
) -> Float32Array:
    """Return the logarithms of weighted sums over the neighbours on each side of each site.

    Args:
        strand: The tracks of the sites' strand.
        kind: `DONOR` or `ACCEPTOR`.
        boundaries: The sites.
        phase_probabilities: Shape (sites, 3), from `fill_local_features`.
        same_strand: The neighbours on the sites' strand.
        opposite_strand: The neighbours on the other strand, in that strand's coordinates.
        length_densities: The densities of exon lengths (row 0) and of intron lengths (row 1).

    Returns:
        Shape (sites, `FEATURE_COUNT`), with the exon side first.
    """
    sums = np.full((len(boundaries), 2, _FEATURES_PER_SIDE), 0.01, np.float32)
    _add_same_strand_sums(
        strand, kind, boundaries, phase_probabilities, same_strand, length_densities, sums
    )
    _add_opposite_strand_sums(kind, len(strand.hexamers) - boundaries, opposite_strand, sums)
    return np.log(sums, out=sums).reshape(len(boundaries), FEATURE_COUNT)


@jit_kernel
def _add_same_strand_sums(
    strand: StrandTracks,
    kind: int,
    boundaries: Int64Array,
    phase_probabilities: Float32Array,
    neighbors: Neighbors,
    length_densities: Float32Array,
    sums: Float32Array,
) -> None:
    """Add the partners and competitors to `sums`, which is indexed [site, side, feature].

    Side 0 is the exon. Neighbours are visited outwards, so that `unblocked` can accumulate the
    probability that no true site lies between the site and the current neighbour.
    """
    next_neighbors = np.searchsorted(neighbors.boundaries, boundaries)
    for site in range(len(boundaries)):
        boundary = boundaries[site]
        for side in range(2):
            direction = (-1 if kind == DONOR else 1) * (1 - 2 * side)
            neighbor, unblocked, row = (
                next_neighbors[site] - (direction < 0),
                np.float32(1),
                sums[site, side],
            )
            while 0 <= neighbor < len(neighbors.boundaries):
                neighbor_boundary, weight = (
                    neighbors.boundaries[neighbor],
                    neighbors.weights[neighbor],
                )
                distance, is_partner = (
                    abs(neighbor_boundary - boundary),
                    neighbors.kinds[neighbor] != kind,
                )
                if distance > NEIGHBOR_RADIUS:
                    break
                if distance:
                    row[
                        _PAIR_FEATURE_COUNT + _BIN_BY_DISTANCE[distance] + _BIN_COUNT * is_partner
                    ] += weight
                if is_partner:
                    phase_agreement = np.float32(0)
                    for phase in range(3):
                        # An intron preserves the phase; an exon advances it by its length.
                        partner_phase = (
                            phase if side else (phase + neighbor_boundary - boundary) % 3
                        )
                        phase_agreement += (
                            phase_probabilities[site, phase]
                            * neighbors.phase_probabilities[neighbor, partner_phase]
                        )
                    _add_partner_sums(
                        strand,
                        boundary,
                        neighbor_boundary,
                        side,
                        weight * unblocked,
                        weight * length_densities[side, distance],
                        phase_agreement,
                        row,
                    )
                    row[1] += weight * unblocked * length_densities[side, distance]
                elif distance >= _MIN_BLOCKING_DISTANCE:
                    row[0] += weight * unblocked
                if distance >= _MIN_BLOCKING_DISTANCE and (is_partner or not side):
                    unblocked *= 1 - weight * min(
                        np.float32(1), length_densities[side, distance] * 20 + (not is_partner)
                    )
                neighbor += direction


@jit_inline
def _add_partner_sums(
    strand: StrandTracks,
    boundary: int,
    partner_boundary: int,
    side: int,
    nearest_weight: float,
    length_weight: float,
    phase_agreement: np.float32,
    row: Float32Array,
) -> None:
    """Add the evidence for the exon (side 0) or intron between two sites to columns 2-8 of `row`.

    The partner is weighted in two ways: `nearest_weight` is the probability that it is the nearest
    true site, and `length_weight` is its weight times the density of that exon or intron length.
    """
    distance = abs(partner_boundary - boundary)
    content_fit = sum_track(strand, INTRON_TRACK, boundary, partner_boundary) - sum_track(
        strand, EXON_TRACK, boundary, partner_boundary
    )
    content_fit = _apply_algebraic_sigmoid(
        (content_fit if side else -content_fit) / np.sqrt(np.float32(distance + 10)) * 3
    )
    coding_fit = np.float32(0)
    for phase in range(3):
        orf_length = get_orf_length(
            strand, boundary, phase, 1 if partner_boundary > boundary else -1
        )
        if orf_length >= min(distance - 2, MAX_ORF_LENGTH):
            coding_fit = max(
                coding_fit,
                np.float32(0.05)
                + _apply_algebraic_sigmoid(
                    sum_track(strand, (boundary - phase) % 3, boundary, partner_boundary) / 3
                ),
            )
    row[2] += nearest_weight
    row[3] += nearest_weight * content_fit
    row[4] += nearest_weight * phase_agreement
    row[5] += nearest_weight * coding_fit
    row[6] += length_weight
    row[7] += length_weight * content_fit * (np.float32(1) if side else coding_fit)
    row[8] += (
        length_weight * content_fit * phase_agreement * (np.float32(1) if side else coding_fit)
    )


@jit_inline
def _apply_algebraic_sigmoid(value: np.float32) -> np.float32:
    """Map `value` to (0, 1), at less cost than the logistic function."""
    return np.float32(0.5) + np.float32(0.5) * value / np.sqrt(np.float32(1) + value * value)


@jit_kernel
def _add_opposite_strand_sums(
    kind: int, mirrored_boundaries: Int64Array, neighbors: Neighbors, sums: Float32Array
) -> None:
    """Add the opposite strand's neighbours to the last three features of each side of `sums`.

    `mirrored_boundaries` are the sites' boundaries in the coordinates of the opposite strand.
    """
    first_neighbors = np.searchsorted(neighbors.boundaries, mirrored_boundaries - NEIGHBOR_RADIUS)
    for site in range(len(mirrored_boundaries)):
        for neighbor in range(first_neighbors[site], len(neighbors.boundaries)):
            displacement = neighbors.boundaries[neighbor] - mirrored_boundaries[site]
            if displacement > NEIGHBOR_RADIUS:
                break
            side = np.int64((displacement > 0) != (kind == DONOR))
            sums[
                site,
                side,
                _PAIR_FEATURE_COUNT + 2 * _BIN_COUNT + _OPPOSITE_BIN_BY_DISTANCE[abs(displacement)],
            ] += neighbors.weights[neighbor]
