"""A test of whether an annotation matches a sequence, by its splice motifs and start codons."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from annot.genome.genetic_codes import INITIATION_CODONS
from annot.genome.sequence import Genome

SPLICE_MOTIFS = ["GT-AG", "GC-AG", "AT-AC"]
# In a matching annotation, over 0.9 of the introns or of the start codons are canonical. With wrong
# coordinates, the fractions are about 0.01 and 0.11.
_MIN_CANONICAL_FRACTION = 0.7
# The number of standard errors by which a fraction must be below that minimum to be significant.
_Z_SCORE_THRESHOLD = 3.5
_MIN_SITES_TO_CONFIRM = 5
# Among thousands of scaffolds, a few with poor gene models do not indicate a different assembly.
_MIN_SITES_PER_SEGMENT = 100
_SITES_PER_SEGMENT = 500

_IS_FORWARD = pl.col("strand") == "+"


@dataclass(frozen=True)
class AssemblyMismatch:
    """Evidence that an annotation was made for a different assembly.

    Attributes:
        description: The counts of canonical sites, as a clause for a message.
        affected_fraction: The fraction of all introns and CDSs that lie in mismatching segments.
        on_renamed_contig: Whether the first segment of a renamed contig is among those.
    """

    description: str
    affected_fraction: float
    on_renamed_contig: bool


def add_splice_motifs(introns: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    """Add `motif` to `introns`: their first and last two bases in `genome`, such as `GT-AG`."""
    start, end = pl.col("start_pos"), pl.col("end_pos")
    forward_positions = [start, start + 1, end - 1, end]
    positions = [
        pl.when(_IS_FORWARD).then(forward).otherwise(reverse)
        for forward, reverse in zip(forward_positions, forward_positions[::-1], strict=True)
    ]
    bases = genome.read_bases_at(introns, positions)
    return introns.with_columns(motif=bases.str.head(2) + "-" + bases.str.tail(2))


def find_assembly_mismatch(
    introns: pl.DataFrame,
    start_codons: pl.DataFrame,
    genome: Genome,
    renamed_contigs: Collection[str],
) -> AssemblyMismatch | None:
    """Test the fraction of canonical sites in the entire annotation, then in each segment.

    Segments of consecutive sites are tested because one insertion shifts only the sites after it.

    Args:
        introns: The result of `add_splice_motifs`.
        start_codons: The result of `locate_start_codons`.
        genome: The sequence.
        renamed_contigs: The contigs that were matched by a similar name. Their first segment is
            tested however few sites it has.

    Returns:
        The mismatch, or None if there is no evidence of one.
    """
    step = pl.when(_IS_FORWARD).then(1).otherwise(-1)
    codons = genome.read_bases_at(
        start_codons, [pl.col("position") + step * index for index in range(3)]
    )
    sites = pl.concat(
        [
            introns.select("contig", position="start_pos", is_intron=True, motif="motif"),
            start_codons.select("contig", "position", is_intron=False, motif=codons),
        ]
    ).filter(~pl.col("motif").str.contains("N"))
    is_intron = pl.col("is_intron")
    is_canonical = pl.col("motif").is_in(SPLICE_MOTIFS + INITIATION_CODONS)
    counts = {
        "site_count": pl.len(),
        "intron_count": is_intron.sum(),
        "canonical_intron_count": (is_intron & is_canonical).sum(),
        "start_count": (~is_intron).sum(),
        "canonical_start_count": (~is_intron & is_canonical).sum(),
    }
    totals = sites.select(**counts).row(0, named=True)
    if _is_mismatch(totals):
        return AssemblyMismatch(_format_counts(totals), 1.0, on_renamed_contig=False)
    segments = (
        sites.sort(pl.all())
        .with_columns(segment=pl.int_range(pl.len()).over("contig") // _SITES_PER_SEGMENT)
        .group_by("contig", "segment", maintain_order=True)
        .agg(start=pl.col("position").min(), end=pl.col("position").max(), **counts)
        .with_columns(
            is_renamed=pl.col("contig").is_in(list(renamed_contigs)) & (pl.col("segment") == 0)
        )
        .filter(pl.col("is_renamed") | (pl.col("site_count") >= _MIN_SITES_PER_SEGMENT))
    )
    mismatches = [segment for segment in segments.iter_rows(named=True) if _is_mismatch(segment)]
    if not mismatches:
        return None
    return AssemblyMismatch(
        "on {contig}:{start}-{end}, ".format(**mismatches[0]) + _format_counts(mismatches[0]),
        sum(segment["site_count"] for segment in mismatches) / totals["site_count"],
        on_renamed_contig=any(segment["is_renamed"] for segment in mismatches),
    )


def _is_mismatch(counts: dict) -> bool:
    """Return whether introns or start codons contradict the assembly, and neither confirms it."""
    # One confirming measure is sufficient, as organelles and bacteria have few canonical introns.
    measures = [
        (counts["canonical_intron_count"], counts["intron_count"]),
        (counts["canonical_start_count"], counts["start_count"]),
    ]
    return any(_contradicts_assembly(*measure) for measure in measures) and not any(
        _confirms_assembly(*measure) for measure in measures
    )


def _contradicts_assembly(canonical_count: int, site_count: int) -> bool:
    """Return whether a one-sided binomial z-test rejects the minimum canonical fraction."""
    fraction = _MIN_CANONICAL_FRACTION
    standard_error = (site_count * fraction * (1 - fraction)) ** 0.5
    return canonical_count < fraction * site_count - _Z_SCORE_THRESHOLD * standard_error


def _confirms_assembly(canonical_count: int, site_count: int) -> bool:
    """Return whether there are enough sites, and at least the minimum fraction is canonical."""
    return (
        site_count >= _MIN_SITES_TO_CONFIRM
        and canonical_count >= _MIN_CANONICAL_FRACTION * site_count
    )


def _format_counts(counts: dict) -> str:
    """Describe the `counts` of canonical introns and start codons, for a message."""
    clauses = []
    if counts["intron_count"]:
        clauses.append(
            f"{counts['canonical_intron_count']:,} of {counts['intron_count']:,} introns are "
            "canonical"
        )
    if counts["start_count"]:
        clauses.append(
            f"{counts['canonical_start_count']:,} of {counts['start_count']:,} CDSs begin with a "
            "start codon"
        )
    return f"only {' and '.join(clauses)}"
