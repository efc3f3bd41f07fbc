"""The first phase of `annot load genome`, which streams the files into staged Parquet parts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from annot.errors import InputError
from annot.genome.formats.batches import AnnotationBatch, SequenceBatch, SequenceRecord
from annot.genome.formats.gff import parse_gff
from annot.genome.formats.readers import GenomeFileBatch, read_genome_file
from annot.genome.gene_models.features import extract_gene_features
from annot.io.text import TextBlock
from annot.parallel import Executor
from annot.store.staging import Staging

_IS_REVERSED = pl.col("start_pos") > pl.col("end_pos")


@dataclass
class StagedAnnotation:
    """What is held in memory about one file's annotation, whose rows are staged on disk.

    Attributes:
        path: The input file.
        is_genbank: Whether the file is in GenBank format.
        part_files: The staged parts of `annotations`, one per batch.
        gene_features: The result of `extract_gene_features` for each batch.
        extents: For each batch, each contig's `row_count`, its highest `end_pos`, and the `line`
            of the row that ends there.
        reversed_rows: For each batch, the rows whose start is greater than their end.
        declared_lengths: The contig lengths that the file's headers state.
        circular_contigs: The contigs that are declared or inferred to be circular.
        renamed_contigs: The sequence's name for each contig that the file names differently.
        inferred_circular_contigs: The contigs on which a row crosses the origin.
    """

    path: Path
    is_genbank: bool = False
    part_files: list[Path] = field(default_factory=list)
    gene_features: list[pl.DataFrame] = field(default_factory=list)
    extents: list[pl.DataFrame] = field(default_factory=list)
    reversed_rows: list[pl.DataFrame] = field(default_factory=list)
    declared_lengths: dict[str, int] = field(default_factory=dict)
    circular_contigs: set[str] = field(default_factory=set)
    renamed_contigs: dict[str, str] = field(default_factory=dict)
    inferred_circular_contigs: list[str] = field(default_factory=list)

    def get_contig_names(self) -> set[str]:
        """Return the names of the contigs that have an annotation row."""
        return {contig for extents in self.extents for contig in extents["contig"]}


@dataclass(frozen=True)
class _ParsedAnnotation:
    """One annotation batch, with its entries for the lists of `StagedAnnotation`."""

    batch: AnnotationBatch
    gene_features: pl.DataFrame
    extents: pl.DataFrame
    reversed_rows: pl.DataFrame


class GenomeLoader:
    """Stages the `sequences` and `annotations` tables of a genome, one file at a time.

    Attributes:
        sequences: The record of each contig that has a sequence, in the order of staging.
        sequence_files: The first input file that held each contig's sequence.
        annotations: One entry per input file that has annotation rows.
    """

    def __init__(self, staging: Staging) -> None:
        self._staging = staging
        self.sequences: dict[str, SequenceRecord] = {}
        self.sequence_files: dict[str, Path] = {}
        self.annotations: list[StagedAnnotation] = []

    def load_file(self, path: Path, executor: Executor) -> None:
        """Stage the sequences and annotation rows in `path`, parsing GFF blocks on `executor`."""
        annotation = StagedAnnotation(path)
        staged_contigs = pl.Series([*self.sequences], dtype=pl.String)
        has_sequence = False
        for batch in executor.map(_parse_batch, None, read_genome_file(path)):
            if isinstance(batch, SequenceBatch):
                has_sequence |= bool(batch.completed_records)
                self._add_sequences(path, batch, staged_contigs)
            else:
                self._add_annotations(annotation, batch)
        if annotation.part_files:
            self.annotations.append(annotation)
        elif not has_sequence:
            raise InputError(f"{path} contains no sequence and no feature")

    def rename_contigs(self, annotation: StagedAnnotation, new_names: dict[str, str]) -> None:
        """Replace each contig name of `annotation` that is a key of `new_names` by its value."""

        def replace_names(frame: pl.DataFrame) -> pl.DataFrame:
            return frame.with_columns(pl.col("contig").replace(new_names))

        self._transform_rows(annotation, replace_names)
        annotation.extents = [*map(replace_names, annotation.extents)]
        annotation.reversed_rows = [*map(replace_names, annotation.reversed_rows)]
        annotation.circular_contigs = {
            new_names.get(name, name) for name in annotation.circular_contigs
        }
        annotation.renamed_contigs = new_names

    def unwrap_origin_features(self, annotation: StagedAnnotation) -> None:
        """Interpret the reversed rows of `annotation` as features that cross the origin.

        The contig's length is added to the end of such a row, and the contig becomes circular.

        Raises:
            InputError: A reversed row would cover half of its contig or more, starts beyond it, or
                is on a contig of unknown length.
        """
        rows = pl.concat(annotation.reversed_rows)
        if rows.is_empty():
            return
        lengths = annotation.declared_lengths | {
            name: record.length for name, record in self.sequences.items()
        }
        length = pl.col("contig").replace_strict(lengths, default=None, return_dtype=pl.Int64)
        start, end = pl.col("start_pos"), pl.col("end_pos")
        crosses_origin = ((start - end) * 2 > length) & (start <= length)
        if row := next(rows.filter(~crosses_origin.fill_null(False)).iter_rows(named=True), None):
            remedy = "write the lower position first, on either strand"
            if row["contig"] not in lengths:
                remedy += "; if the feature crosses the origin, load the sequence with it"
            raise InputError.from_line(
                annotation.path,
                row["line"],
                f"start {row['start_pos']:,} is after end {row['end_pos']:,}; {remedy}",
            )
        unwrapped_end = pl.when(_IS_REVERSED).then(end + length).otherwise(end)
        self._transform_rows(annotation, lambda frame: frame.with_columns(unwrapped_end))
        annotation.inferred_circular_contigs = sorted(set(rows["contig"]))
        annotation.circular_contigs.update(annotation.inferred_circular_contigs)

    def _transform_rows(
        self, annotation: StagedAnnotation, transform: Callable[[pl.DataFrame], pl.DataFrame]
    ) -> None:
        """Apply `transform` to the staged parts and the gene features of `annotation`."""
        for part_file in annotation.part_files:
            self._staging.rewrite(part_file, transform)
        annotation.gene_features = [*map(transform, annotation.gene_features)]

    def _add_sequences(self, path: Path, batch: SequenceBatch, staged_contigs: pl.Series) -> None:
        """Stage `batch`, except for the `staged_contigs` of earlier files, which must be equal."""
        # A FASTA file and its GenBank file both hold the sequence.
        is_new = ~pl.col("contig").is_in(staged_contigs.implode())
        self._staging.write("sequences", batch.chunks.filter(is_new))
        for record in batch.completed_records:
            first_record = self.sequences.setdefault(record.contig, record)
            first_path = self.sequence_files.setdefault(record.contig, path)
            first_record.circular |= record.circular
            if (first_record.length, first_record.checksum) != (record.length, record.checksum):
                raise InputError.from_line(
                    path,
                    record.line,
                    f"{record.contig!r} is also in {first_path}, line {first_record.line}, with "
                    "different bases; rename one, or load the files as two genomes",
                )

    def _add_annotations(self, annotation: StagedAnnotation, parsed: _ParsedAnnotation) -> None:
        """Stage the rows of `parsed`, and record them in `annotation`."""
        annotation.is_genbank = parsed.batch.is_genbank
        annotation.declared_lengths |= parsed.batch.declared_lengths
        annotation.circular_contigs |= parsed.batch.circular_contigs
        if part_file := self._staging.write("annotations", parsed.batch.rows.drop("line", "gene")):
            annotation.part_files.append(part_file)
            annotation.gene_features.append(parsed.gene_features)
            annotation.extents.append(parsed.extents)
            annotation.reversed_rows.append(parsed.reversed_rows)


def _parse_batch(_shared: None, file_batch: GenomeFileBatch) -> SequenceBatch | _ParsedAnnotation:
    """Parse and summarize an annotation batch; return a sequence batch unchanged."""
    if isinstance(file_batch, SequenceBatch):
        return file_batch
    batch = parse_gff(file_batch) if isinstance(file_batch, TextBlock) else file_batch
    end = pl.col("end_pos")
    extents = batch.rows.group_by("contig", maintain_order=True).agg(
        end.max(), pl.col("line").get(end.arg_max()), row_count=pl.len()
    )
    reversed_rows = batch.rows.select("contig", "start_pos", end, "line").filter(_IS_REVERSED)
    gene_features = extract_gene_features(batch.rows, has_one_id_per_cds=batch.is_genbank)
    return _ParsedAnnotation(batch, gene_features, extents, reversed_rows)
