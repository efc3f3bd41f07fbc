"""The state that the stages of training share, and the labelling of candidate sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annot.classifiers.network import Network
from annot.genome.chunks import PaddedChunk
from annot.numeric.arrays import Float64Array, Int64Array
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.model import CandidateSites, SpliceModel
from annot.splicing.training.tiles import TrainingTiles


class SiteLabels(NamedTuple):
    """The labels and sample weights of candidate sites.

    Attributes:
        is_true: Whether the site is annotated.
        training_weights: The tile's weight; 0 in a held-out tile or in a chunk's padding.
        test_weights: The tile's weight; 0 in a training tile or in a chunk's padding.
        halves: The cross-fitting half, 0 or 1; -1 in a held-out tile.
    """

    is_true: NDArray[np.bool_]
    training_weights: Float64Array
    test_weights: Float64Array
    halves: Int64Array

    def filter(self, mask: NDArray[np.bool_]) -> "SiteLabels":
        """Return the labels of the sites for which `mask` is true."""
        return SiteLabels._make(column[mask] for column in self)


@dataclass(frozen=True)
class TrainingState:
    """The labels, the tiles and the partly trained model.

    Attributes:
        annotated_sites: All sites, but only the introns and exons of the training folds.
        tiles: The sampled ranges of the genome.
        seed: The root of all random streams.
        model: The model with the passes trained so far; None before the count tables exist.
        cross_fitted_networks: First-pass networks, indexed [excluded_half][kind]. Later passes
            train on their out-of-fold scores, because in-sample scores are optimistically biased.
    """

    annotated_sites: AnnotatedSites
    tiles: TrainingTiles
    seed: int
    model: SpliceModel | None = None
    cross_fitted_networks: Sequence[Sequence[Network]] = ()

    def label_sites(
        self, chunk: PaddedChunk, sites: CandidateSites, boundaries: Int64Array
    ) -> SiteLabels:
        """Label the candidates at `boundaries` in `chunk`; `sites` gives their strand and kind."""
        offsets, is_inside = chunk.to_genome_offsets(
            sites.to_forward_positions(boundaries, len(chunk.bases))
        )
        tile_indices = self.tiles.find_tile_indices(offsets)
        weights = self.tiles.weights[tile_indices] * is_inside
        is_held_out = self.tiles.is_held_out[tile_indices]
        return SiteLabels(
            self.annotated_sites.contains(sites.is_reverse, sites.kind, offsets),
            weights * ~is_held_out,
            weights * is_held_out,
            np.where(is_held_out, -1, self.tiles.folds[tile_indices] % 2),
        )
