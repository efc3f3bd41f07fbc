"""The implementation of `annot load genome`."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from annot.commands import CommandContext
from annot.commands.sources import create_run
from annot.errors import InputError, UsageError, format_count, format_names
from annot.genome.commands.gene_models import write_gene_models
from annot.genome.commands.loader import GenomeLoader, StagedAnnotation
from annot.genome.contig_names import match_contig_names
from annot.genome.declarations import GENOME, GenomeSummary, LoadGenome
from annot.parallel import ThreadExecutor
from annot.store.parts import add_missing_columns
from annot.store.staging import open_staging

logger = logging.getLogger(__name__)


def load_genome(command: LoadGenome, context: CommandContext) -> pl.DataFrame:
    """Store the sequences, annotations and gene models of a genome.

    Args:
        command: The genome's name, its files and its circular contigs.
        context: Gives the store.

    Returns:
        The genome's rows of `contigs`.

    Raises:
        UsageError: The name or the files were omitted.
        InputError: A file is malformed, or an annotation does not match the sequence.
    """
    name, paths = command.name, command.files
    executor = ThreadExecutor(command.jobs)
    if Path(name).suffix and Path(name).is_file() and Path(name) not in paths:
        raise UsageError(f"{name} is a file; the genome's name comes first, then its files")
    if not paths:
        raise UsageError("give at least one FASTA, GenBank, GFF3 or GTF file")
    run = create_run(command)
    _require_distinct_content(paths, run.inputs)
    with open_staging(context.layout, run, GENOME) as staging:
        loader = GenomeLoader(staging)
        for path in paths:
            loader.load_file(path, executor)
        for annotation in loader.annotations:
            if loader.sequences:
                _match_annotation_to_sequences(loader, annotation)
            loader.unwrap_origin_features(annotation)
        contigs = _build_contig_table(loader, command.circular)
        introns = write_gene_models(staging, loader, contigs)
        staging.write("contigs", contigs)
        summary = _summarize_genome(loader, contigs, introns)
        staging.commit(summary)
    logger.info("genome %r: %s", name, _format_summary(summary))
    return add_missing_columns("contigs", contigs, genome=name)


def _require_distinct_content(paths: Sequence[Path], checksums: Mapping[str, str]) -> None:
    """Raise `InputError` if two non-empty files have equal `checksums`, keyed by absolute path."""
    paths_by_checksum: dict[str, Path] = {}
    for path in paths:
        checksum = checksums[str(path.absolute())]
        if checksum in paths_by_checksum and path.stat().st_size:
            raise InputError(
                f"{path} has the same content as {paths_by_checksum[checksum]}; give it once"
            )
        paths_by_checksum[checksum] = path


def _match_annotation_to_sequences(loader: GenomeLoader, annotation: StagedAnnotation) -> None:
    """Rename the contigs of `annotation` after the sequences, and report those that have none."""
    annotated_names = annotation.get_contig_names()
    if new_names := match_contig_names(annotated_names, loader.sequences):
        loader.rename_contigs(annotation, new_names)
    unmatched_names = sorted(annotated_names - loader.sequences.keys() - new_names.keys())
    if len(unmatched_names) == len(annotated_names):
        raise InputError(
            f"{annotation.path} names the contigs {format_names(unmatched_names)}, but the "
            f"sequences are {format_names(loader.sequences)}; make the names match, or give the "
            "annotation of this assembly"
        )
    if unmatched_names:
        logger.warning(
            "%s: no sequence, and therefore no sites, for %s: %s",
            annotation.path,
            format_count(len(unmatched_names), "annotated contig"),
            format_names(unmatched_names),
        )


def _build_contig_table(loader: GenomeLoader, circular_option: Sequence[str]) -> pl.DataFrame:
    """Build the rows of `contigs`. Those with a sequence come first, in their chunks' order."""
    lengths: dict[str, int | None] = {
        name: record.length for name, record in loader.sequences.items()
    }
    circular_names = {name for name, record in loader.sequences.items() if record.circular}
    for annotation in loader.annotations:
        circular_names |= annotation.circular_contigs
        for name in sorted(annotation.get_contig_names()):
            lengths[name] = lengths.get(name) or annotation.declared_lengths.get(name)
    if unknown_names := [name for name in circular_option if name not in lengths]:
        raise InputError(
            f"cannot mark {format_names(unknown_names)} circular; contigs: {format_names(lengths)}"
        )
    circular_names.update(circular_option)
    schema = {"contig": pl.String, "length": pl.Int64, "circular": bool, "has_sequence": bool}
    rows = [
        (name, length, name in circular_names, name in loader.sequences)
        for name, length in lengths.items()
    ]
    original_names = {
        new_name: old_name
        for annotation in loader.annotations
        for old_name, new_name in annotation.renamed_contigs.items()
    }
    contigs = pl.DataFrame(rows, schema, orient="row").with_columns(
        annotated_as=pl.Series([original_names.get(name) for name in lengths], dtype=pl.String)
    )
    declared_codes = [
        features.select("contig", "genetic_code").drop_nulls()
        for annotation in loader.annotations
        for features in annotation.gene_features
    ]
    if not declared_codes:
        return contigs.with_columns(genetic_code=pl.lit(None, pl.Int32))
    codes = pl.concat(declared_codes).group_by("contig").agg(pl.col("genetic_code").mode().min())
    return contigs.join(codes, on="contig", how="left", maintain_order="left")


def _summarize_genome(
    loader: GenomeLoader, contigs: pl.DataFrame, introns: pl.DataFrame
) -> GenomeSummary:
    extents = [frame for annotation in loader.annotations for frame in annotation.extents]
    return GenomeSummary(
        contigs=contigs.height,
        bases=sum(record.length for record in loader.sequences.values()),
        annotations=sum(int(frame["row_count"].sum()) for frame in extents),
        introns=introns.height,
        introns_with_motif=introns["motif"].count(),
        gt_ag_introns=int((introns["motif"] == "GT-AG").sum()),
        contigs_matched_by_name=contigs["annotated_as"].count(),
    )


def _format_summary(summary: GenomeSummary) -> str:
    counts = [
        format_count(summary.contigs, "contig"),
        format_count(summary.bases, "base"),
        format_count(summary.annotations, "annotation"),
        format_count(summary.introns, "intron"),
    ]
    if summary.introns_with_motif:
        counts[-1] += f" ({summary.gt_ag_introns / summary.introns_with_motif:.2%} GT-AG)"
    return ", ".join(counts)
