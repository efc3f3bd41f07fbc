"""The candidate starts of a genome's genes, with the arrays from which signals are computed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from annot.classifiers import kmer_tables
from annot.classifiers.kmer_tables import HexamerCodes
from annot.classifiers.markov import estimate_transition_probabilities
from annot.genome.coding_genes import CodingGenes
from annot.genome.encoding import encode_bases
from annot.genome.intervals import OffsetArray
from annot.numeric.arrays import Float64Array, Int64Array

FOLD_COUNT = 5
TRIMER_COUNT = 64

# Candidates with a lower weight are excluded from the counts, for speed.
_MIN_WEIGHT = 1e-3
# The mixture models train only on candidates with a higher label.
_MIN_TRAINING_LABEL = 0.05


@dataclass(frozen=True)
class StartCandidates:
    """The candidates of all scored genes. A gene's candidates are consecutive, from 5' to 3'.

    Offsets refer to a `DoubleStrandedGenome`, in which every gene reads forwards. The methods'
    `labels` are soft: each candidate's current probability of being the true start.

    Attributes:
        base_codes: By offset, A, C, G and T as 0 to 3.
        hexamers: By offset, the code of the hexamer that ends there.
        codons: By offset, the code of the codon that starts there.
        amino_acid_indices: By codon code, the index of its amino acid.
        is_intergenic: By offset, whether the base is unambiguous and in no gene on either strand.
        annotated_starts: By gene, the offset of its annotated or verified start codon.
        gene_ends: By gene, the offset after its stop codon.
        gene_folds: By gene, its cross-validation fold.
        gene_bounds: By gene, the index of its first candidate; then the number of candidates.
        gene_indices: By candidate, its gene.
        offsets: By candidate, the offset of its codon.
        upstream_gaps: By candidate, the distance from the end of the previous gene on its strand.
        opposite_gaps: By candidate, the distance from the start of the previous gene on the
            opposite strand. Both gaps are negative for an overlap.
    """

    base_codes: NDArray[np.uint8]
    hexamers: HexamerCodes
    codons: NDArray[np.uint8]
    amino_acid_indices: NDArray[np.uint8]
    is_intergenic: NDArray[np.bool_]
    annotated_starts: OffsetArray
    gene_ends: OffsetArray
    gene_folds: Int64Array
    gene_bounds: Int64Array
    gene_indices: Int64Array
    offsets: OffsetArray
    upstream_gaps: Int64Array
    opposite_gaps: Int64Array

    @classmethod
    def from_genes(
        cls,
        coding_genes: CodingGenes,
        annotated_starts: OffsetArray,
        gene_ends: OffsetArray,
        max_starts: OffsetArray,
        gene_folds: Int64Array,
    ) -> "StartCandidates":
        """Enumerate the in-frame start codons of the genes to score.

        Args:
            coding_genes: The genome and all its genes, unscored ones included.
            annotated_starts: For each gene to score, the offset of its start codon.
            gene_ends: The offset after its stop codon.
            max_starts: The largest offset that a candidate may have.
            gene_folds: Its fold.
        """
        gene_indices, offsets = coding_genes.find_candidate_starts(
            annotated_starts, gene_ends, max_starts
        )
        base_codes = encode_bases(coding_genes.strands.bases)
        length = len(base_codes)
        all_starts, all_ends = (
            coding_genes.table[name].to_numpy() for name in ("start_offset", "end_offset")
        )
        is_genic = np.zeros(length, np.bool_)
        for start, end in zip(all_starts.tolist(), all_ends.tolist(), strict=True):
            is_genic[start:end] = is_genic[length - end : length - start] = True

        def compute_gaps(boundaries: OffsetArray) -> Int64Array:
            """Return each candidate's distance from the last boundary before its gene's end."""
            boundaries = np.sort(np.append(boundaries, 0))
            return offsets - boundaries[np.searchsorted(boundaries, gene_ends) - 1][gene_indices]

        _, amino_acid_indices = np.unique(coding_genes.code.amino_acids, return_inverse=True)
        return cls(
            base_codes=base_codes,
            hexamers=kmer_tables.encode_hexamers(base_codes, mark_ambiguous=False),
            codons=coding_genes.codons,
            amino_acid_indices=amino_acid_indices.astype(np.uint8),
            is_intergenic=~is_genic & (base_codes < 4),
            annotated_starts=annotated_starts,
            gene_ends=gene_ends,
            gene_folds=gene_folds,
            gene_bounds=np.searchsorted(gene_indices, np.arange(len(annotated_starts) + 1)),
            gene_indices=gene_indices,
            offsets=offsets,
            upstream_gaps=compute_gaps(all_ends),
            opposite_gaps=compute_gaps(length - all_starts),
        )

    @cached_property
    def folds(self) -> Int64Array:
        """The fold of each candidate."""
        return self.gene_folds[self.gene_indices]

    @cached_property
    def is_annotated(self) -> NDArray[np.bool_]:
        """Whether each candidate is its gene's annotated start."""
        return self.offsets == self.annotated_starts[self.gene_indices]

    @cached_property
    def background_chain(self) -> Float64Array:
        """The transition probabilities of a second-order Markov chain of intergenic sequence."""
        counts = np.bincount(
            self.hexamers[self.is_intergenic] % TRIMER_COUNT, minlength=TRIMER_COUNT
        )
        return estimate_transition_probabilities(counts, 0.25, 4)

    def find_training_indices(self, labels: Float64Array, fold: int) -> Int64Array:
        """Return the candidates outside `fold` whose `labels` are not negligible."""
        return np.flatnonzero((labels > _MIN_TRAINING_LABEL) & (self.folds != fold))

    def compute_decoy_weights(self, labels: Float64Array) -> Float64Array:
        """Return each candidate's weight as a negative example, with the same sum as `labels`.

        The weight decreases with the distance from the annotated start.
        """
        distances = np.abs(self.offsets - self.annotated_starts[self.gene_indices])
        weights = (
            (1 - labels) / np.diff(self.gene_bounds)[self.gene_indices] / (1 + distances / 100)
        )
        return weights * labels.sum() / max(weights.sum(), _MIN_WEIGHT)

    def count_kmers_out_of_fold(
        self,
        kmer_codes: NDArray,
        window_starts: OffsetArray,
        step: int,
        weights: Float64Array,
        shape: tuple[int, int],
    ) -> Float64Array:
        """Count the k-mers at each position of a window around each candidate.

        Args:
            kmer_codes: `hexamers` or `codons`.
            window_starts: By candidate, the offset of its window's first k-mer.
            step: The distance between the window's k-mers.
            weights: By candidate, its weight.
            shape: The numbers of positions and of k-mer codes; the latter is a power of two.

        Returns:
            Weighted counts indexed [fold, position, k-mer], each from the other folds' candidates.
        """
        counts, rows = np.zeros((FOLD_COUNT, *shape)), np.flatnonzero(weights > _MIN_WEIGHT)
        kmer_tables.count_kmers_by_position(
            kmer_codes, window_starts[rows], step, weights[rows], self.folds[rows], counts
        )
        return sum_other_folds(counts)


def sum_other_folds(counts: NDArray) -> Float64Array:
    """Return, for each fold on axis 0 of `counts`, the sum over all other folds."""
    return np.maximum(counts.sum(axis=0) - counts, 0)
