"""An annotation's introns, exons and splice sites, as offsets in the concatenated genome."""

import hashlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.genome.intervals import Intervals, OffsetArray, isin_sorted
from annot.genome.sequence import Genome, reverse_complement

# Further than this outside a contig's first and last genes, the annotation may be truncated.
_ANNOTATED_MARGIN = 50_000
_FINGERPRINT_FLANK = 32


@dataclass(frozen=True)
class AnnotatedSites:
    """The labels for training and auditing a splice model.

    Each frame has `is_reverse`, and the inclusive range `first_offset` to `last_offset`.

    Attributes:
        introns: The stranded rows of `introns`.
        exons: The distinct internal exons.
        genes: One row per transcript, with its `gene`.
        site_offsets: The sorted offsets of the intron ends, indexed [is_reverse][kind].
    """

    introns: pl.DataFrame
    exons: pl.DataFrame
    genes: pl.DataFrame
    site_offsets: list[list[OffsetArray]]

    @classmethod
    def from_annotation(
        cls, genome: Genome, introns: pl.DataFrame, transcripts: pl.DataFrame
    ) -> "AnnotatedSites":
        """Locate the rows of the `introns` and `transcripts` tables in `genome`.

        Features that are unstranded, lack a sequence or cross a contig's origin are omitted.
        """

        def add_offsets(features: pl.DataFrame) -> pl.DataFrame:
            features = features.join(genome.contigs, on="contig", maintain_order="left")
            features = features.filter(
                pl.col("strand") != ".", pl.col("end_pos") <= pl.col("length")
            )
            contig_origin = pl.col("offset") - 1
            return features.with_columns(
                is_reverse=pl.col("strand") == "-",
                first_offset=contig_origin + pl.col("start_pos"),
                last_offset=contig_origin + pl.col("end_pos"),
            )

        exons = transcripts.filter(pl.col("intron_starts").list.len() > 1).select(
            "contig",
            "strand",
            start_pos=pl.col("intron_ends").list.head(pl.col("intron_ends").list.len() - 1) + 1,
            end_pos=pl.col("intron_starts").list.slice(1) - 1,
        )
        exons = exons.explode("start_pos", "end_pos").unique().sort(pl.all())
        introns = add_offsets(introns)
        genes = add_offsets(transcripts.select("contig", "strand", "start_pos", "end_pos", "gene"))
        # On the reverse strand, the donor is at the intron's last offset.
        site_offsets = [
            [np.unique(introns.filter(is_reverse=is_reverse)[column]) for column in columns]
            for is_reverse, columns in (
                (False, ("first_offset", "last_offset")),
                (True, ("last_offset", "first_offset")),
            )
        ]
        return cls(introns, add_offsets(exons), genes, site_offsets)

    def contains(self, is_reverse: bool, kind: int, offsets: OffsetArray) -> NDArray[np.bool_]:
        """Return whether each of `offsets` is a site of `kind` on the strand `is_reverse`."""
        return isin_sorted(offsets, self.site_offsets[is_reverse][kind])

    def concatenate_offsets(self) -> OffsetArray:
        """Return the offsets of all sites, with those of the forward strand first."""
        return np.concatenate([offsets for strand in self.site_offsets for offsets in strand])

    def compute_fingerprints(self, genome: Genome) -> tuple[OffsetArray, OffsetArray]:
        """Return each site's offset, and a 64-bit hash of the bases of `genome` around it.

        The bases are read on the site's strand, so the hash identifies it in another assembly.
        """
        offsets = self.concatenate_offsets()
        windows = genome.read_windows(offsets - _FINGERPRINT_FLANK, 2 * _FINGERPRINT_FLANK + 1)
        forward_count = sum(map(len, self.site_offsets[0]))
        windows[forward_count:] = reverse_complement(windows[forward_count:])
        digests = b"".join(
            hashlib.blake2s(window.tobytes(), digest_size=8).digest() for window in windows
        )
        return offsets, np.frombuffer(digests, "<i8")

    def compute_annotated_extent(self) -> Intervals:
        """Return the intervals in which an unannotated candidate can be labelled as false."""
        contig_start = pl.col("offset").first()
        contig_end = (pl.col("offset") + pl.col("length") - 1).first()
        bounds = self.genes.group_by("contig").agg(
            (pl.col("first_offset").min() - _ANNOTATED_MARGIN).clip(contig_start),
            (pl.col("last_offset").max() + _ANNOTATED_MARGIN).clip(None, contig_end),
        )
        return Intervals.from_overlapping(
            bounds["first_offset"].to_numpy(), bounds["last_offset"].to_numpy()
        )
