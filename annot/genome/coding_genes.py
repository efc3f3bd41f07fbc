"""The protein-coding genes of an annotation, and their candidate start codons."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.errors import InputError
from annot.genome.double_stranded import AMBIGUOUS_CODON, DoubleStrandedGenome
from annot.genome.formats.attributes import extract_attribute, has_attribute
from annot.genome.gene_models.chains import ChainBuilder
from annot.genome.gene_models.features import ROWS_PER_LINE, extract_gene_features
from annot.genome.genetic_codes import GeneticCode
from annot.genome.intervals import OffsetArray
from annot.genome.sequence import Genome

_START, _END = pl.col("start_pos"), pl.col("end_pos")
_CDS_START, _CDS_END = pl.col("part_starts").list.min(), pl.col("part_ends").list.max()
# The minimum length in bases of a gene that begins at an alternative start codon.
_MIN_GENE_LENGTH = 60


def build_cds_table(annotations: pl.DataFrame, contigs: pl.DataFrame) -> pl.DataFrame:
    """Return one row per CDS that has a strand and lies on one of `contigs`, in annotation order.

    Args:
        annotations: Rows of the `annotations` table.
        contigs: The `contig`, `length` and `circular` of the contigs that have a sequence.

    Returns:
        The columns of `contigs`, with `strand`, `source`, `gene` (a name), `phase`, `is_pseudo`
        and `is_complete`. The lists `part_starts` and `part_ends` are the positions of the CDS's
        parts, in ascending order. The list `rows` has their indices in `annotations`, in
        transcription order.
    """
    indexed = annotations.with_columns(line=pl.int_range(pl.len()), gene=pl.lit(None, pl.String))
    is_pseudo = pl.col("type").str.contains("(?i)pseudo") | has_attribute("pseudo", "true|1")
    pseudogenes = indexed.filter(is_pseudo)
    parent = pl.col("parents").list.first()
    gene_name = pl.coalesce(
        extract_attribute("locus_tag"),
        "id",
        pl.when(~parent.str.starts_with("unassigned_transcript_")).then(parent),
        extract_attribute("gene_id"),
    )
    row_metadata = indexed.select("line", "source", name=gene_name, is_pseudo=is_pseudo)
    circular_contigs = contigs.filter("circular").select("contig", "length")
    features = extract_gene_features(indexed, has_one_id_per_cds=False)
    parts = ChainBuilder(features, circular_contigs).build_cds_chains()
    parts = parts.with_columns(line=pl.col("row") // ROWS_PER_LINE).join(row_metadata, on="line")
    is_forward = pl.col("strand").first() == "+"
    phase = pl.when(is_forward).then(pl.col("phase").first()).otherwise(pl.col("phase").last())
    has_pseudogene_parent = pl.col("transcript").is_in(pseudogenes["id"].drop_nulls().implode())
    is_pseudo = (pl.col("is_pseudo") | has_pseudogene_parent).any()
    return (
        parts.filter(pl.col("strand") != ".")
        .sort("start_pos")
        .group_by("chain")
        .agg(
            pl.col("contig", "strand", "source").first(),
            gene=pl.col("name").drop_nulls().first(),
            rows="line",
            part_starts=_START,
            part_ends=_END,
            phase=phase.fill_null(0),
            is_pseudo=is_pseudo,
            is_complete=~(pl.col("is_incomplete").any() | is_pseudo) & (phase.fill_null(0) == 0),
        )
        .with_columns(
            rows=pl.when(pl.col("strand") == "+")
            .then("rows")
            .otherwise(pl.col("rows").list.reverse())
        )
        .join(contigs.select("contig", "length", "circular"), on="contig")
        .sort(pl.col("rows").list.min(), "part_starts")
        .drop("chain")
    )


@dataclass(frozen=True)
class CodingGenes:
    """Coding sequences, located on both strands of a genome in memory.

    All offsets index `strands.bases`, in which every gene reads forwards.

    Attributes:
        strands: The genome.
        code: The genetic code.
        codons: The code of the codon that starts at each offset.
        table: One row per gene, as `add_offsets` returns them.
        stop_offsets_by_frame: The offsets of the stop codons in each of the three frames.
        orf_boundaries_by_frame: The same for the codons that are stops or ambiguous.
    """

    strands: DoubleStrandedGenome
    code: GeneticCode
    codons: NDArray[np.uint8]
    table: pl.DataFrame
    stop_offsets_by_frame: list[OffsetArray]
    orf_boundaries_by_frame: list[OffsetArray]

    @classmethod
    def from_cds_table(
        cls, genome: Genome, cds_table: pl.DataFrame, code: GeneticCode
    ) -> "CodingGenes":
        """Read `genome`, index its stop codons under `code`, and locate the rows of `cds_table`."""
        overhang = cds_table.select((_CDS_END - pl.col("length")).max().clip(0)).item() or 0
        strands = DoubleStrandedGenome.from_genome(genome, overhang)
        codons = strands.encode_codons()
        is_stop = code.is_stop[codons]
        stop_offsets = _split_by_frame(np.flatnonzero(is_stop))
        orf_boundaries = _split_by_frame(np.flatnonzero(is_stop | (codons == AMBIGUOUS_CODON)))
        genes = cls(strands, code, codons, cds_table, stop_offsets, orf_boundaries)
        return replace(genes, table=genes.add_offsets(cds_table))

    def add_offsets(self, cds_table: pl.DataFrame) -> pl.DataFrame:
        """Locate the rows of `cds_table` in `strands`, dropping those that exceed their contig.

        Returns:
            The rows with four more columns: `offset`, of the contig's first base; `start_offset`,
            of the start codon; `end_offset`, the offset after the stop codon; and `is_orf`,
            whether the CDS is contiguous and ends at its first in-frame stop codon.
        """
        strands, is_stop = self.strands, self.code.is_stop
        table = cds_table.join(strands.contigs["contig", "offset"], "contig", maintain_order="left")
        table = table.filter(
            pl.col("length") + pl.when("circular").then(strands.wrap_length).otherwise(0)
            >= _CDS_END
        )
        bounds = strands.to_offset(_CDS_START), strands.to_offset(_CDS_END)
        table = table.with_columns(
            start_offset=pl.min_horizontal(bounds), end_offset=pl.max_horizontal(bounds) + 1
        )
        starts, ends = table["start_offset"].to_numpy(), table["end_offset"].to_numpy()
        # GTF and some gene callers exclude the stop codon from the CDS.
        excludes_stop = ~is_stop[self.codons[ends - 3]] & is_stop[self.codons[ends]]
        ends = ends + 3 * (excludes_stop & ((ends - starts) % 3 == 0))
        coding_length = (pl.col("part_ends") - pl.col("part_starts") + 1).list.sum()
        is_contiguous = coding_length == _CDS_END - _CDS_START + 1
        ends_at_first_stop = pl.Series(
            _find_nearest_in_frame(self.stop_offsets_by_frame, starts, 0) == ends - 3
        )
        return table.with_columns(end_offset=ends, is_orf=is_contiguous & ends_at_first_stop)

    def validate_genetic_code(self) -> None:
        """Raise `InputError` if too many complete, unspliced genes are not open reading frames.

        Up to 20% of those genes, or up to 4 genes if that is more, may be invalid.
        """
        genes = self.table.filter("is_complete", pl.col("part_starts").list.len() == 1)
        if 5 * (invalid_count := int((~genes["is_orf"]).sum())) > max(genes.height, 20):
            raise InputError(
                f"{invalid_count:,} of {genes.height:,} genes are not an open reading frame under "
                f"genetic code {self.code.number}; try --genetic-code "
                f"{11 if self.code.number == 4 else 4}"
            )

    def find_candidate_starts(
        self, start_offsets: OffsetArray, end_offsets: OffsetArray, max_offsets: OffsetArray
    ) -> tuple[OffsetArray, OffsetArray]:
        """Find the start codons in the open reading frame of each gene.

        No stop codon or ambiguous codon lies between a candidate and the annotated start. The
        annotated start is always a candidate, whatever its codon.

        Args:
            start_offsets: The offset of each gene's annotated start.
            end_offsets: The offset after each gene's stop codon.
            max_offsets: The highest offset of a candidate for each gene.

        Returns:
            The gene index and the offset of each candidate, sorted by gene and offset.
        """
        boundaries = self.orf_boundaries_by_frame
        search_starts = _find_nearest_in_frame(boundaries, start_offsets, -1) + 3
        search_ends = np.minimum(
            _find_nearest_in_frame(boundaries, start_offsets, 0), max_offsets + 1
        )
        search_starts = np.minimum(search_starts, start_offsets)
        search_ends = np.maximum(search_ends, start_offsets + 1)
        codon_counts = (search_ends - search_starts + 2) // 3
        gene_indices = np.arange(len(start_offsets)).repeat(codon_counts)
        first_indices = codon_counts.cumsum() - codon_counts
        offsets = (search_starts - 3 * first_indices).repeat(codon_counts) + 3 * np.arange(
            len(gene_indices)
        )
        is_annotated = offsets == start_offsets[gene_indices]
        is_candidate = is_annotated | (
            self.code.is_start[self.codons[offsets]]
            & (offsets + _MIN_GENE_LENGTH <= end_offsets[gene_indices])
        )
        return gene_indices[is_candidate], offsets[is_candidate]


def _split_by_frame(offsets: OffsetArray) -> list[OffsetArray]:
    """Split the ascending `offsets` by frame, with a sentinel at both ends of each array."""
    frames = offsets % 3
    return [np.concatenate([[frame - 3], offsets[frames == frame], [2**62]]) for frame in range(3)]


def _find_nearest_in_frame(
    targets_by_frame: list[OffsetArray], offsets: OffsetArray, side: int
) -> OffsetArray:
    """Return the nearest in-frame target before (`side` -1) or at or after (0) each offset."""
    nearest = np.empty_like(offsets)
    for frame, targets in enumerate(targets_by_frame):
        is_in_frame = offsets % 3 == frame
        nearest[is_in_frame] = targets[np.searchsorted(targets, offsets[is_in_frame]) + side]
    return nearest
