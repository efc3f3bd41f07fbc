"""The second phase of `annot load genome`, which derives and validates the gene models."""

import logging

import polars as pl

from annot.errors import InputError, format_count, format_names
from annot.genome.commands.loader import GenomeLoader, StagedAnnotation
from annot.genome.gene_models.transcripts import (
    LOCATION_COLUMNS,
    GeneModels,
    build_gene_models,
    locate_start_codons,
)
from annot.store.staging import Staging

logger = logging.getLogger(__name__)

# A smaller mismatch is more likely a region of poor gene models than a different assembly.
_MAX_MISMATCH_FRACTION = 0.05


def write_gene_models(
    staging: Staging, loader: GenomeLoader, contigs: pl.DataFrame
) -> pl.DataFrame:
    """Stage the `transcripts`, `introns` and `intron_hints` tables.

    Args:
        staging: Receives the tables, and already holds the sequences.
        loader: The loader, after it has read all files.
        contigs: The genome's rows of `contigs`.

    Returns:
        The distinct introns, with their motifs.

    Raises:
        InputError: An annotation does not match the sequence.
    """
    intron_frames, hint_frames = [], []
    for annotation in loader.annotations:
        _require_within_contigs(loader, annotation, contigs)
        models = build_gene_models(
            pl.concat(annotation.gene_features), _select_contigs_to_unwrap(annotation, contigs)
        )
        introns = models.introns.with_columns(motif=pl.lit(None, pl.String))
        if loader.sequences:
            introns = _add_motifs_and_validate(staging, loader, annotation, contigs, models.introns)
        intron_frames.append(introns)
        hint_frames.append(models.intron_hints)
        staging.write("transcripts", models.transcripts)
        _log_annotation_warnings(annotation, models)
    if not intron_frames:
        return pl.DataFrame(schema={"motif": pl.String})
    introns = pl.concat(intron_frames).unique().sort(LOCATION_COLUMNS)
    hints = (
        pl.concat(hint_frames)
        .join(introns, on=LOCATION_COLUMNS, how="anti")
        .unique()
        .sort(pl.all())
    )
    staging.write("introns", introns)
    staging.write("intron_hints", hints)
    if hint_count := hints.n_unique(LOCATION_COLUMNS):
        logger.warning(
            "intron or UTR rows imply %s than the exons and CDS parts define; see intron_hints",
            format_count(hint_count, "more intron"),
        )
    return introns


def _select_contigs_to_unwrap(annotation: StagedAnnotation, contigs: pl.DataFrame) -> pl.DataFrame:
    """Return the circular contigs, or none for GenBank, whose reader already unwraps features."""
    circular_contigs = contigs.filter("circular", not annotation.is_genbank)
    return circular_contigs.select("contig", "length").drop_nulls()


def _require_within_contigs(
    loader: GenomeLoader, annotation: StagedAnnotation, contigs: pl.DataFrame
) -> None:
    """Raise `InputError` if a feature ends past its contig's length, or twice that if circular."""
    length_factor = pl.when("circular").then(2).otherwise(1)
    out_of_bounds = (
        pl.concat(annotation.extents)
        .join(contigs.filter("has_sequence"), on="contig")
        .filter(pl.col("end_pos") > length_factor * pl.col("length"))
        .sort("end_pos")
    )
    if out_of_bounds.height:
        row = out_of_bounds.row(-1, named=True)
        remedy = "give the complete sequence of this assembly, or the annotation alone"
        if row["end_pos"] < 2 * row["length"]:
            remedy += "; if the feature crosses the origin, name the contig with --circular"
        raise InputError.from_line(
            annotation.path,
            row["line"],
            f"a feature ends at {row['end_pos']:,}, but the sequence of {row['contig']!r} in "
            f"{loader.sequence_files[row['contig']]} has {row['length']:,} bases; {remedy}",
        )


def _add_motifs_and_validate(
    staging: Staging,
    loader: GenomeLoader,
    annotation: StagedAnnotation,
    contigs: pl.DataFrame,
    introns: pl.DataFrame,
) -> pl.DataFrame:
    """Return `introns` with their motifs, after checking that `annotation` matches the assembly."""
    # Importing NumPy would add 10% to the time to load an annotation without a sequence.
    from annot.genome.assembly_check import add_splice_motifs, find_assembly_mismatch
    from annot.genome.commands.stored_genomes import open_genome

    genome = open_genome(contigs, staging.list_parts("sequences"))
    introns = add_splice_motifs(introns, genome)
    # A file that holds both the annotation and the sequence is assumed to be consistent.
    if all(
        loader.sequence_files.get(name) == annotation.path for name in annotation.get_contig_names()
    ):
        return introns
    start_codons = locate_start_codons(
        pl.concat(annotation.gene_features), _select_contigs_to_unwrap(annotation, contigs)
    )
    if mismatch := find_assembly_mismatch(
        introns, start_codons, genome, annotation.renamed_contigs.values()
    ):
        problem = f"{annotation.path} does not match the sequence: {mismatch.description}"
        if mismatch.affected_fraction > _MAX_MISMATCH_FRACTION or mismatch.on_renamed_contig:
            raise InputError(f"{problem}; give the annotation of this assembly")
        logger.warning("%s; the rest of the annotation matches", problem)
    return introns


def _log_annotation_warnings(annotation: StagedAnnotation, models: GeneModels) -> None:
    """Log each assumption that was made to interpret `annotation`."""
    warnings = []
    if annotation.renamed_contigs:
        pairs = (f"{old} -> {new}" for old, new in sorted(annotation.renamed_contigs.items()))
        warnings.append(f"matched contig names {format_names(pairs)}")
    if annotation.inferred_circular_contigs:
        warnings.append(
            f"features cross the origin of {format_names(annotation.inferred_circular_contigs)}, "
            "interpreted as circular"
        )
    if models.chain_break_count:
        warnings.append(
            f"derived no intron from {format_count(models.chain_break_count, 'gap')} within "
            "trans-spliced genes or between transcripts that share an ID"
        )
    if models.merged_transcript_count:
        warnings.append(
            "merged the overlapping exons of "
            f"{format_count(models.merged_transcript_count, 'transcript')}; if isoforms share an "
            "ID, some of their introns are missed"
        )
    if models.orphan_exon_count:
        warnings.append(
            f"derived no introns from {format_count(models.orphan_exon_count, 'exon')} with no "
            "Parent or transcript_id"
        )
    for warning in warnings:
        logger.warning("%s: %s", annotation.path, warning)
