"""Exporters of scans and audits, in the formats of genome browsers and spliced aligners."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

import polars as pl

from annot.errors import InputError
from annot.genome.commands.stored_genomes import get_source_genome_name
from annot.genome.formats.writers import write_gff3_header, write_gff3_rows
from annot.splicing.declarations import SCAN
from annot.store.parts import read_parts, read_rows
from annot.store.snapshot import Snapshot, StoredObject

logger = logging.getLogger(__name__)

# An aligner scores an unlisted site about as low as a listed site of this probability.
_UNLISTED_SITE_PROBABILITY = 0.001
_POSITIONS_PER_BATCH = 1 << 16
_BIGWIG_MAGIC = b"\x26\xfc\x8f\x88"
_GFF3_TYPES = {"donor": "five_prime_cis_splice_site", "acceptor": "three_prime_cis_splice_site"}
_PROBABILITY, _POSITION = pl.col("probability"), pl.col("position")
_IS_DONOR = pl.col("kind") == "donor"
# Whether the site is the intron's end with the lower position.
_IS_LEFT_END = _IS_DONOR.eq(pl.col("strand") == "+")


def write_scan_bed(snapshot: Snapshot, scan: StoredObject, file: BinaryIO) -> None:
    """Write `scan` from `snapshot` to `file` as BED6, with 1000 times the probability as score."""
    start, score = (_POSITION - 1).alias("start"), (1000 * _PROBABILITY).round().cast(pl.Int32)
    for sites in _iter_site_batches(snapshot, scan):
        _write_tsv(sites.select("contig", start, "position", "kind", score, "strand"), file)


def write_scan_bedgraph(snapshot: Snapshot, scan: StoredObject, file: BinaryIO) -> None:
    """Write `scan` from `snapshot` to `file` as bedGraph, negated on the minus strand."""
    for intervals in _iter_track_batches(snapshot, scan):
        _write_tsv(intervals, file)


def write_scan_bigwig(snapshot: Snapshot, scan: StoredObject, file: BinaryIO) -> None:
    """Write `scan` from `snapshot` to `file` as bigWig, negated on the minus strand.

    Raises:
        InputError: If pybigtools is not installed or fails, or the scan has no sites.
    """
    try:
        import pybigtools
    except ImportError as error:
        raise InputError(
            "bigWig needs annot's bigwig extra, or `pip install pybigtools`"
        ) from error
    contigs = _read_contigs(snapshot, scan).filter("has_sequence")
    if not snapshot.list_parts("site_scores", scan.name):
        raise InputError(f"{scan.name!r} has no sites, and a bigWig file cannot be empty")
    with tempfile.TemporaryDirectory(prefix="annot-") as directory:
        path = Path(directory, "track.bw")
        intervals = (
            row for batch in _iter_track_batches(snapshot, scan) for row in batch.iter_rows()
        )
        pybigtools.open(str(path), "w").write(dict(contigs["contig", "length"].rows()), intervals)
        with path.open("rb") as bigwig_file:
            # pybigtools prints its errors instead of raising them.
            if not bigwig_file.peek().startswith(_BIGWIG_MAGIC):
                raise InputError("pybigtools could not write the track")
            shutil.copyfileobj(bigwig_file, file)


def write_scan_spsc(snapshot: Snapshot, scan: StoredObject, file: BinaryIO) -> None:
    """Write `scan` from `snapshot` to `file` as splice scores for minimap2 and miniprot.

    The offset is the number of bases before the exon-intron boundary. The score is the log ratio
    of the site's odds to the prior odds of its kind, in half bits.
    """
    _, parameters = snapshot.read_run_parameters(scan)
    if parameters["min_probability"] > _UNLISTED_SITE_PROBABILITY:
        logger.warning(
            "aligners penalise unlisted sites; for them, scan with --min-probability %s",
            _UNLISTED_SITE_PROBABILITY,
        )
    summary = SCAN.get_summary(scan)
    prior = pl.when(_IS_DONOR).then(summary.donor_rate).otherwise(summary.acceptor_rate)
    probability, prior = _PROBABILITY.clip(1e-9, 1 - 1e-9), prior.clip(1e-9, 1 - 1e-9)
    odds_ratio = probability / (1 - probability) * (1 - prior) / prior
    for sites in _iter_site_batches(snapshot, scan):
        rows = sites.select(
            "contig",
            _POSITION - _IS_LEFT_END.cast(pl.Int64),
            "strand",
            pl.col("kind").str.head(1).str.to_uppercase(),
            (2 * odds_ratio.log(2)).round().cast(pl.Int32),
        )
        _write_tsv(rows, file)


def write_scan_gff3(snapshot: Snapshot, scan: StoredObject, file: BinaryIO) -> None:
    """Write `scan` from `snapshot` to `file` as GFF3, with one feature per dinucleotide."""
    write_gff3_header(_read_contigs(snapshot, scan), file)
    start_pos, written_count = _POSITION - (~_IS_LEFT_END).cast(pl.Int64), 0
    for sites in _iter_site_batches(snapshot, scan):
        features = sites.with_columns(
            type=pl.col("kind").replace(_GFF3_TYPES),
            start_pos=start_pos,
            end_pos=start_pos + 1,
            score=_PROBABILITY.round(4),
            attributes=pl.format(
                "ID=site{};dinucleotide={};annotated={}",
                pl.int_range(pl.len()) + written_count + 1,
                "dinucleotide",
                "annotated",
            ),
        )
        _write_gff3_features(features, file)
        written_count += sites.height


def write_audit_bed(snapshot: Snapshot, audit: StoredObject, file: BinaryIO) -> None:
    """Write `audit` from `snapshot` to `file` as BED6, with 1000 times the doubt as score."""
    score = (1000 * pl.col("doubt")).round().cast(pl.Int32)
    introns = _read_sorted_introns(snapshot, audit)
    _write_tsv(
        introns.select("contig", pl.col("start_pos") - 1, "end_pos", "rank", score, "strand"), file
    )


def write_audit_gff3(snapshot: Snapshot, audit: StoredObject, file: BinaryIO) -> None:
    """Write `audit` from `snapshot` to `file` as GFF3 introns, with the doubt as score."""
    write_gff3_header(_read_contigs(snapshot, audit), file)
    attribute_names = ["ID", "rank", "motif", "doubtful_end", "better_position", "keeps_frame"]
    features = (
        _read_sorted_introns(snapshot, audit)
        .with_columns(ID=pl.format("intron{}", "rank"))
        .with_columns(
            type=pl.lit("intron"),
            score=pl.col("doubt").round(4),
            attributes=pl.concat_str(
                [pl.format(f"{name}={{}}", name) for name in attribute_names],
                separator=";",
                ignore_nulls=True,
            ),
        )
    )
    _write_gff3_features(features, file)


def _read_contigs(snapshot: Snapshot, result: StoredObject) -> pl.DataFrame:
    """Return the `contigs` of the genome from which `result` was computed."""
    return read_rows(snapshot, "contigs", get_source_genome_name(snapshot, result))


def _read_sorted_introns(snapshot: Snapshot, audit: StoredObject) -> pl.DataFrame:
    return read_rows(snapshot, "intron_doubts", audit.name).sort("contig", "start_pos", "rank")


def _iter_site_batches(snapshot: Snapshot, scan: StoredObject) -> Iterator[pl.DataFrame]:
    """Yield the scan's `site_scores` in batches that never split the sites of one position."""
    for part_path in snapshot.list_parts("site_scores", scan.name):
        sites = read_parts("site_scores", [part_path])
        is_new_position = sites["position"].diff().ne_missing(0)
        batch_starts = is_new_position.arg_true().gather_every(_POSITIONS_PER_BATCH)
        for start, end in pairwise([*batch_starts, sites.height]):
            yield sites[start:end].cast({pl.Enum: pl.String})


def _iter_track_batches(snapshot: Snapshot, scan: StoredObject) -> Iterator[pl.DataFrame]:
    """Yield bedGraph rows with each position's highest probability, negated on the minus strand."""
    is_maximum = _PROBABILITY.max().over("contig", "position") == _PROBABILITY
    value = pl.when(pl.col("strand") == "-").then(-_PROBABILITY).otherwise(_PROBABILITY)
    for sites in _iter_site_batches(snapshot, scan):
        sites = sites.filter(is_maximum).unique(
            ["contig", "position"], keep="first", maintain_order=True
        )
        yield sites.select(
            "contig", start=_POSITION - 1, end="position", value=value.round_sig_figs(4)
        )


def _write_tsv(rows: pl.DataFrame, file: BinaryIO) -> None:
    """Write `rows` with no header and no quoting."""
    file.write(rows.write_csv(separator="\t", include_header=False, quote_style="never").encode())


def _write_gff3_features(features: pl.DataFrame, file: BinaryIO) -> None:
    """Write `features` with annot as their source and no phase."""
    write_gff3_rows(
        features.with_columns(source=pl.lit("annot"), phase=pl.lit(None, pl.Int32)), file
    )
