"""Sampling the tiles of a genome on which a splice model is trained, calibrated and tested."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from annot.genome.chunks import BASES_PER_PADDED_CHUNK, split_into_spans
from annot.genome.intervals import Intervals, OffsetArray
from annot.genome.sequence import Genome
from annot.numeric.arrays import Float64Array, Int64Array
from annot.splicing import context_features, tracks
from annot.splicing.annotated_sites import AnnotatedSites

# With this padding a site's neighbours have exact local features, though their own neighbours
# may not.
TRAINING_MARGIN = tracks.LOCAL_RADIUS + context_features.NEIGHBOR_RADIUS
# These limits bound time and memory for a genome of any size. The bases include the margins.
MAX_TRAINING_BASES, MAX_TRAINING_INTRONS = 80_000_000, 40_000

_TILE_LENGTH = 2048
# The share of `MAX_TRAINING_BASES` that is spent on tiles with no annotated site.
_EMPTY_TILE_SHARE = 0.2
_FOLD_COUNT = 11
_MIN_BLOCK_COUNT, _MAX_BLOCK_LENGTH = 50, 100_000


@dataclass(frozen=True)
class TrainingTiles:
    """A weighted sample of short ranges of the genome, in ascending order.

    Attributes:
        starts: The first offset of each tile.
        ends: The offset after its last base.
        weights: The inverse of its sampling probability, scaled so that the minimum is 1.
        folds: Fold 0 is held out. The odd and the even folds among the others are the two halves
            for cross-fitting.
    """

    starts: OffsetArray
    ends: OffsetArray
    weights: Float64Array
    folds: Int64Array

    @classmethod
    def sample(
        cls,
        genome: Genome,
        annotated_sites: AnnotatedSites,
        regions: Intervals,
        rng: np.random.Generator,
    ) -> "TrainingTiles":
        """Tile the annotated part of the regions, and subsample it if it exceeds the limits.

        Args:
            genome: Gives the contig boundaries.
            annotated_sites: Tiles with sites are sampled at least as often as those without.
            regions: The offsets that training may use.
            rng: Draws the folds and the sample.
        """
        usable_regions = regions.intersection(annotated_sites.compute_annotated_extent())
        starts, ends = split_into_spans(genome, usable_regions, _TILE_LENGTH)
        site_offsets = np.sort(annotated_sites.concatenate_offsets())
        site_counts = np.searchsorted(site_offsets, ends) - np.searchsorted(site_offsets, starts)
        folds = _assign_folds(starts, annotated_sites, rng)
        probabilities = np.ones(len(starts))
        max_site_count = 2 * MAX_TRAINING_INTRONS
        if (ends - starts).sum() > MAX_TRAINING_BASES / 2 or site_counts.sum() > max_site_count:
            max_tile_count = MAX_TRAINING_BASES / (_TILE_LENGTH + 2 * TRAINING_MARGIN)
            is_empty = site_counts == 0
            nonempty_rate = (1 - _EMPTY_TILE_SHARE) * max_tile_count / max((~is_empty).sum(), 1)
            probabilities[:] = min(1, nonempty_rate, max_site_count / max(site_counts.sum(), 1))
            probabilities[is_empty] = min(
                probabilities[0], _EMPTY_TILE_SHARE * max_tile_count / max(is_empty.sum(), 1)
            )
        is_sampled = rng.random(len(starts)) < probabilities
        weights = probabilities.max(initial=0) / probabilities[is_sampled]
        return cls(starts[is_sampled], ends[is_sampled], weights, folds[is_sampled])

    @cached_property
    def is_held_out(self) -> NDArray[np.bool_]:
        """Whether each tile is reserved for calibration and testing."""
        return self.folds == 0

    def merge_all(self) -> Intervals:
        """Return the union of all tiles."""
        return Intervals.from_overlapping(self.starts, self.ends - 1, merge_distance=1)

    def merge_training_folds(self) -> Intervals:
        """Return the union of the tiles that are not held out."""
        return Intervals.from_overlapping(
            self.starts[~self.is_held_out], self.ends[~self.is_held_out] - 1, merge_distance=1
        )

    def to_spans(self, genome: Genome) -> tuple[OffsetArray, OffsetArray]:
        """Return the starts and ends of spans of `genome` to read, with adjacent tiles merged."""
        return split_into_spans(genome, self.merge_all(), BASES_PER_PADDED_CHUNK)

    def find_tile_indices(self, offsets: OffsetArray) -> Int64Array:
        """Return the index of the last tile that starts at or before each of `offsets`."""
        return np.searchsorted(self.starts, offsets, side="right") - 1


def _assign_folds(
    tile_starts: OffsetArray, annotated_sites: AnnotatedSites, rng: np.random.Generator
) -> Int64Array:
    """Assign sorted tiles to folds, in blocks whose boundaries are moved out of genes."""
    if not len(tile_starts):
        return tile_starts
    tiles_per_block = max(
        1, min(len(tile_starts) // _MIN_BLOCK_COUNT, _MAX_BLOCK_LENGTH // _TILE_LENGTH)
    )
    block_starts = tile_starts[::tiles_per_block]
    genes = Intervals.from_overlapping(
        annotated_sites.genes["first_offset"].to_numpy(),
        annotated_sites.genes["last_offset"].to_numpy(),
    )
    gene_starts = genes.starts[genes.find_preceding_indices(block_starts)]
    block_starts = np.unique(np.where(genes.contains(block_starts), gene_starts, block_starts))
    block_folds = rng.permutation(len(block_starts)) % _FOLD_COUNT
    return block_folds[np.searchsorted(block_starts, tile_starts, side="right") - 1]
