"""Readers of many short sequences: the records of a FASTA file, or a column of a table."""

import logging
from pathlib import Path

import polars as pl

from annot.errors import InputError, format_count, format_names
from annot.genome.formats.batches import normalize_bases
from annot.io.columns import (
    create_header_predicate,
    find_matching_column,
    normalize_name,
    resolve_column,
)
from annot.io.rows import read_first_line
from annot.io.tables import open_table
from annot.io.text import read_lines
from annot.io.workbooks import is_workbook
from annot.sequences.declarations import MAX_BASES

logger = logging.getLogger(__name__)

# Matched against `normalize_name` of each column, in order of preference.
_SEQUENCE_HEADERS = [
    "seq(uence)?s?",
    "(dna|rna|nt|nucleotide|aptamer|oligo)(seq(uence)?)?",
    ".*sequence(53)?",
]
_ID_HEADERS = ["id", "(seq|sequence|example|sample)?(id|name)|accession|example"]
# The marks around a sequence that is written as 5'-ACGT-3'.
_END_MARKS_PATTERN = r"^5['\u2019\u2032]?\s*-?|-?\s*3['\u2019\u2032]?$"
_MIN_ACGTN_FRACTION = 0.75


def is_fasta(path: Path) -> bool:
    """Return whether the first line of `path`, comments aside, is a FASTA header."""
    return read_first_line(path, ";#").startswith(">")


def read_fasta_records(path: Path) -> pl.DataFrame:
    """Read the records of a FASTA file.

    Args:
        path: The file, which may be compressed.

    Returns:
        The columns `example` and `sequence`. An example's name is the first word of its header, or
        the whole header if the first words are not unique.

    Raises:
        InputError: If the file is not DNA or RNA in FASTA format, has an empty record or a
            repeated header, or exceeds `MAX_BASES`.
    """
    if not is_fasta(path):
        if is_workbook(path) or read_first_line(path):
            raise InputError(f"{path} is not FASTA: it does not begin with a '>' header")
        raise InputError(f"{path} is empty")
    header_lines: dict[str, int] = {}
    record_lines: list[list[str]] = []
    character_count = 0
    for line_number, line in enumerate(read_lines(path), 1):
        if line[0] == ">":
            header = line[1:].strip() or f"line {line_number}"
            if header_lines.setdefault(header, line_number) != line_number:
                problem = f"the header {header!r} was already used on line {header_lines[header]}"
                raise InputError.from_line(path, line_number, f"{problem}; rename or remove one")
            record_lines.append([])
        elif record_lines:
            # A comment becomes a blank line, so that errors give correct line numbers.
            record_lines[-1].append(line if line[0] != ";" else "\n")
            character_count += len(line)
            _check_size_limit(character_count, path)
    sequences = []
    for (header, line_number), lines in zip(header_lines.items(), record_lines, strict=True):
        if not (bases := normalize_bases("".join(lines).encode(), path, line_number + 1, header)):
            problem = f"{header!r} has no bases; remove the record"
            raise InputError.from_line(path, line_number, problem)
        sequences.append(bases.decode())
    headers = pl.Series(list(header_lines))
    first_words = headers.str.extract(r"^(\S+)")
    names = first_words if first_words.n_unique() == len(first_words) else headers
    records = pl.DataFrame({"example": names, "sequence": pl.Series(sequences)})
    _check_nucleotides(records["sequence"], path)
    return records


def read_sequence_table(
    path: Path, metadata_columns: list[str], sequence_column: str | None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Read a table that has a column of sequences.

    Args:
        path: A delimited file or a workbook.
        metadata_columns: The columns that other options refer to, which hold no sequences.
        sequence_column: The column of sequences, or None to find it by its name.

    Returns:
        The columns `example` and `sequence`, the latter still to be passed to
        `normalize_table_sequences`; and all the table's other columns.

    Raises:
        InputError: If the table has no header or no sequence column.
    """
    is_header = create_header_predicate([*metadata_columns, sequence_column or "sequence"])
    table = open_table(path, is_header).to_frame()
    if find_matching_column(table.columns, ["[acgtun]{6,}"]):
        raise InputError(f"{path} has no header; add a first line that names a column `sequence`")
    if sequence_column is None:
        metadata_keys = set(map(normalize_name, metadata_columns))
        candidates = [name for name in table.columns if normalize_name(name) not in metadata_keys]
        if (sequence_column := find_matching_column(candidates, _SEQUENCE_HEADERS)) is None:
            raise InputError(
                f"{path} has no column named sequence; name one of "
                f"{format_names(table.columns, 40)} with --sequence-column"
            )
    sequence_column = resolve_column(sequence_column, table.columns, path)
    metadata = table.drop(sequence_column)
    names = pl.format("row {}", pl.int_range(1, pl.len() + 1))
    if id_column := find_matching_column(metadata.columns, _ID_HEADERS):
        names = pl.coalesce(table[id_column], names)
    sequences = table[sequence_column].str.replace_all(_END_MARKS_PATTERN, "")
    return table.select(example=names, sequence=sequences), metadata


def normalize_table_sequences(examples: pl.DataFrame, path: Path) -> pl.Series:
    """Convert a table's sequences to the upper-case DNA alphabet of the store.

    Args:
        examples: The columns `example` and `sequence` from `read_sequence_table`.
        path: The file to name in messages.

    Returns:
        The sequences, with null for an empty cell.

    Raises:
        InputError: If a sequence is not DNA or RNA from 5' to 3', or they exceed `MAX_BASES`.
    """
    names, cells = examples["example"], examples["sequence"].replace("", None)
    _check_size_limit(int(cells.str.len_bytes().cast(pl.Int64).sum()), path)
    if len(empty_names := names.filter(cells.is_null())):
        row_count = format_count(len(empty_names), "row")
        logger.warning("skipped %s with no sequence: %s", row_count, format_names(empty_names))
    if len(reversed_names := names.filter(cells.str.starts_with("3"))):
        raise InputError(
            f"{path}: {format_names(reversed_names)} is written from 3' to 5'; reverse it"
        )
    normalized_cells = [
        cell and normalize_bases(cell.encode(), path, None, name).decode()
        for name, cell in zip(names, cells, strict=True)
    ]
    sequences = pl.Series("sequence", normalized_cells, pl.String)
    _check_nucleotides(sequences, path)
    return sequences


def _check_size_limit(base_count: int, path: Path) -> None:
    if base_count > MAX_BASES:
        raise InputError(f"{path} is over the limit of {MAX_BASES:,} bases")


def _check_nucleotides(sequences: pl.Series, path: Path) -> None:
    """Reject peptides whose letters all happen to be valid IUPAC nucleotide codes."""
    sample = sequences.head(1000)
    acgtn_count = sample.str.count_matches("[ACGTN]").sum()
    if acgtn_count < _MIN_ACGTN_FRACTION * int(sample.str.len_bytes().sum()):
        raise InputError(
            f"{path} has too few of the letters A, C, G, T and U; it appears to contain protein, "
            "or codes for modified bases"
        )
