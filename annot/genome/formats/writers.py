"""Writers of GFF3 and FASTA."""

import re
from collections.abc import Iterable
from typing import BinaryIO
from urllib.parse import quote

import polars as pl

from annot.genome.formats.attributes import escape_attribute, has_attribute

# The punctuation that the GFF3 specification allows unescaped in the seqid column.
_SEQID_SAFE_CHARACTERS = ".:^*$@!+_?-|"
_FASTA_LINE_WIDTH = 60


def write_gff3(rows: pl.DataFrame, contigs: pl.DataFrame, file: BinaryIO) -> None:
    """Write a complete GFF3 file.

    Args:
        rows: Rows of `annotations`, with attributes in GFF3 syntax.
        contigs: Rows of `contigs`. A circular contig that `rows` do not mark as such gets a
            `region` row with `Is_circular=true`.
        file: The output stream.
    """
    write_gff3_header(contigs, file)
    marked_names = rows.filter(has_attribute("Is_circular", "true"))["contig"]
    unmarked_contigs = contigs.filter("circular", ~pl.col("contig").is_in(marked_names.implode()))
    for name, length in unmarked_contigs["contig", "length"].drop_nulls().rows():
        region = f"{_escape_seqid(name)}\t.\tregion\t1\t{length}\t.\t.\t."
        file.write(f"{region}\tID={escape_attribute(name)};Is_circular=true\n".encode())
    write_gff3_rows(rows, file)


def write_gff3_header(contigs: pl.DataFrame, file: BinaryIO) -> None:
    """Write the version, and a `##sequence-region` for `contigs` of known length, to `file`."""
    file.write(b"##gff-version 3\n")
    for name, length in contigs.select("contig", "length").drop_nulls().iter_rows():
        file.write(f"##sequence-region {_escape_seqid(name)} 1 {length}\n".encode())


def _escape_seqid(name: str) -> str:
    return quote(name, safe=_SEQID_SAFE_CHARACTERS)


def write_gff3_rows(rows: pl.DataFrame, file: BinaryIO) -> None:
    """Write annotation `rows` to `file` as GFF3 lines. A CDS without a phase gets phase 0."""
    seqids = {name: _escape_seqid(name) for name in rows["contig"].unique()}
    phase = pl.when(pl.col("type") == "CDS").then(pl.col("phase").fill_null(0)).otherwise("phase")
    columns = rows.select(
        pl.col("contig").replace(seqids),
        *("source", "type", "start_pos", "end_pos"),
        pl.col("score").cast(pl.String).str.strip_suffix(".0"),
        "strand",
        phase.alias("phase"),
        pl.col("attributes").replace("", None),
    )
    text = columns.write_csv(
        separator="\t", include_header=False, quote_style="never", null_value="."
    )
    file.write(text.encode())


def write_fasta(records: Iterable[tuple[str, str]], file: BinaryIO) -> None:
    """Write `records`, which are (header, sequence) pairs, to `file` as FASTA."""
    for header, sequence in records:
        lines = (
            sequence[start : start + _FASTA_LINE_WIDTH]
            for start in range(0, len(sequence), _FASTA_LINE_WIDTH)
        )
        file.write("\n".join([">" + re.sub(r"\s", " ", header), *lines, ""]).encode())
