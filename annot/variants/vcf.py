"""Reading the alleles of a VCF file, and writing its lines back with additional INFO fields."""

import csv
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import BinaryIO

import polars as pl

from annot.errors import InputError
from annot.io.rows import split_lines
from annot.io.text import TextBlock, read_line_blocks

MAX_ALLELE_COUNT = 10_000_000

_COLUMN_HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO"
_REQUIRED_FIELDS = ["contig", "position", "id", "ref", "alt"]
_COLUMN_HEADER_PATTERN = r"(?i)^#CHROM\s+POS\s+ID\s+REF\s+ALT"
_POSITION_PATTERN = "^[0-9]{1,11}$"
_TEXT = pl.col("text")


def read_vcf(path: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read the VCF file at `path`, which may be compressed and needs only the first five columns.

    Returns:
        The `line` number and `text` of each non-blank line, and one row per ALT allele with its
        `line`, `contig`, `position`, `id`, `ref` and `alt`.

    Raises:
        InputError: If the file is empty, malformed, or has over `MAX_ALLELE_COUNT` alleles.
    """
    lines, alleles = [], []
    for block in read_line_blocks(path):
        lines.append(_split_nonblank_lines(block))
        alleles.append(_parse_alleles(lines[-1], path))
        if sum(frame.height for frame in alleles) > MAX_ALLELE_COUNT:
            raise InputError(
                f"{path} is over the limit of {MAX_ALLELE_COUNT:,} alleles; split it by region"
            )
    if not any(frame.height for frame in lines):
        raise InputError(f"{path} is empty")
    return pl.concat(lines), pl.concat(alleles)


def _split_nonblank_lines(block: TextBlock) -> pl.DataFrame:
    """Return the lines of `block` without trailing whitespace or a spreadsheet's quotes."""
    lines = split_lines(block)
    # A spreadsheet quotes each cell that contains a comma.
    if b'\t"' in block.text or b'"#' in block.text:
        texts = ["\t".join(next(csv.reader([line], delimiter="\t"))) for line in lines["text"]]
        lines = lines.with_columns(text=pl.Series(texts))
    return lines.with_columns(_TEXT.str.strip_chars_end()).filter(_TEXT != "")


def _parse_alleles(lines: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Return one row per ALT allele in `lines`, or raise `InputError` at the first invalid line."""
    fields = _TEXT.str.split_exact("\t", len(_REQUIRED_FIELDS) - 1).struct.rename_fields(
        _REQUIRED_FIELDS
    )
    rows = lines.with_columns(fields.struct.unnest()).with_columns(
        pl.col(_REQUIRED_FIELDS).str.strip_chars()
    )
    is_record = ~_TEXT.str.starts_with("#")
    is_valid_record = pl.all_horizontal(
        pl.col(_REQUIRED_FIELDS) != "", pl.col("position").str.contains(_POSITION_PATTERN)
    )
    is_invalid_header = _TEXT.str.contains(r"(?i)^#CHROM\t") & ~_TEXT.str.contains(
        _COLUMN_HEADER_PATTERN
    )
    invalid_rows = rows.filter((is_record & ~is_valid_record.fill_null(False)) | is_invalid_header)
    for line, text in invalid_rows.head(1).select("line", "text").iter_rows():
        problem = f"expected VCF's CHROM, POS, ID, REF and ALT between tabs, not {text[:60]!r}"
        raise InputError.from_line(path, line, problem)
    records = rows.filter(is_record).drop("text")
    return records.with_columns(
        pl.col("position").cast(pl.Int64),
        pl.col("id").replace(".", None),
        pl.col("alt").str.split(","),
    ).explode("alt")


def write_vcf(
    lines: Iterable[tuple[str, str | None]],
    info_fields: Mapping[str, tuple[str, str]],
    contigs: Iterable[str],
    file: BinaryIO,
) -> None:
    """Write VCF lines with additional INFO entries, completing the header where necessary.

    Args:
        lines: The text of each input line, and the INFO entries to append to it, if any. Comments
            after the first record are dropped.
        info_fields: The VCF type and the description of each added key, which has one value per
            ALT allele. Existing entries with these keys are replaced.
        contigs: The contig names to declare in the header.
        file: The output stream.
    """
    # None once the header has been written.
    header_lines: list[str] | None = []
    for text, added_info in lines:
        if header_lines is not None and text.startswith("#"):
            header_lines.append(text)
        elif not text.startswith("#"):
            if header_lines is not None:
                file.write(_format_header(header_lines, info_fields, contigs, text.count("\t") + 1))
                header_lines = None
            fields = text.split("\t", 8)
            fields += ["."] * (8 - len(fields))
            retained_info = [
                entry
                for entry in fields[7].split(";")
                if entry.partition("=")[0] not in (*info_fields, ".", "")
            ]
            fields[7] = ";".join(filter(None, [*retained_info, added_info])) or "."
            file.write(("\t".join(fields) + "\n").encode())
    if header_lines is not None:
        file.write(_format_header(header_lines, info_fields, contigs, 0))


def _format_header(
    header_lines: list[str],
    info_fields: Mapping[str, tuple[str, str]],
    contigs: Iterable[str],
    column_count: int,
) -> bytes:
    """Return the input's header, with any missing format, contig, INFO and column lines added."""
    replaced_prefixes = tuple(f"##INFO=<ID={key}," for key in info_fields)
    meta_lines = [
        text
        for text in header_lines
        if text.startswith("##") and not text.startswith(replaced_prefixes)
    ]
    if not any(text.startswith("##fileformat") for text in meta_lines):
        meta_lines.insert(0, "##fileformat=VCFv4.2")
    declared_contigs = set(
        re.findall(r"^##contig=<ID=([^,>]+)", "\n".join(meta_lines), re.MULTILINE)
    )
    meta_lines += [f"##contig=<ID={name}>" for name in contigs if name not in declared_contigs]
    meta_lines += [
        f'##INFO=<ID={key},Number=A,Type={value_type},Description="{description}">'
        for key, (value_type, description) in info_fields.items()
    ]
    # Genotype columns need names even if the input has no column header.
    genotype_columns = (
        ["FORMAT", *(f"sample{number}" for number in range(1, column_count - 8))]
        if column_count > 9
        else []
    )
    column_header = next(
        (
            text
            for text in header_lines
            if text.upper().startswith("#CHROM") and text.count("\t") >= 7
        ),
        "\t".join([_COLUMN_HEADER, *genotype_columns]),
    )
    return "\n".join([*meta_lines, column_header, ""]).encode()
