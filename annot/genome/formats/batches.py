"""The batches that genome readers yield, and the validation and chunking of sequences."""

import zlib
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from annot.errors import InputError

# The `bases` macro in sql/macros.sql computes chunk starts from this number.
CHUNK_BASES = 4096
BATCH_BASES = 8 << 20
MAX_CONTIG_NAME_LENGTH = 1000

_IUPAC_BASES = b"ACGTNRYKMSWBDHV"
_INVALID_BASE = b"?"
_WHITESPACE = b" \t\n"


def _build_normalization_table() -> bytes:
    """Build the `bytes.translate` table that maps to upper case, U to T, and X to N."""
    table = bytearray(_INVALID_BASE * 256)
    for character, base in zip(_IUPAC_BASES + b"UX", _IUPAC_BASES + b"TN", strict=True):
        table[character] = table[ord(chr(character).lower())] = base
    return bytes(table)


_NORMALIZATION_TABLE = _build_normalization_table()


def normalize_bases(text: bytes, path: Path, line: int | None, sequence_name: str) -> bytes:
    """Convert sequence text to upper case, with T for U, N for X, and no whitespace.

    Args:
        text: The sequence, as the file has it.
        path: The file, for error messages.
        line: The line on which `text` starts, if known, for error messages.
        sequence_name: The name of the sequence, for error messages.

    Raises:
        InputError: A character is not an IUPAC nucleotide code.
    """
    bases = text.translate(_NORMALIZATION_TABLE, _WHITESPACE)
    if _INVALID_BASE not in bases:
        return bases
    # Whitespace is masked, not removed, so that the offset refers to `text`.
    masked_text = text.translate(bytes.maketrans(_WHITESPACE, b"N" * len(_WHITESPACE)))
    offset = masked_text.translate(_NORMALIZATION_TABLE).index(_INVALID_BASE)
    character = text[offset : offset + 4].decode(errors="replace")[0]
    if character == "#" or text[offset : offset + 200].partition(b"\n")[0].count(b"\t") > 5:
        remedy = "annotation follows the sequence; give the original files, not their concatenation"
    elif character in "EFIJLOPQZefijlopqz*":
        remedy = "it looks like protein, or a modified base; give plain nucleotides only"
    elif character in "-.":
        remedy = "it looks like an alignment; remove the gaps"
    elif character == ">":
        remedy = "a header must start a line; add the missing line break"
    else:
        remedy = "only IUPAC nucleotide codes are allowed"
    problem = f"{character!r} in {sequence_name!r} is not a base: {remedy}"
    if line is None:
        raise InputError(f"{path}: {problem}")
    raise InputError.from_line(path, line + text.count(b"\n", 0, offset), problem)


@dataclass
class SequenceRecord:
    """The metadata of one FASTA or GenBank sequence.

    Attributes:
        contig: The sequence's name.
        line: The line number of its header.
        circular: Whether the header declares it circular.
        length: The number of bases read so far.
        checksum: The CRC-32 of the normalized bases read so far.
    """

    contig: str
    line: int
    circular: bool = False
    length: int = 0
    checksum: int = 0


@dataclass(frozen=True)
class SequenceBatch:
    """A batch of sequence chunks. One sequence can span several batches.

    Attributes:
        chunks: Rows of `sequences`: contig, start_pos and bases.
        completed_records: The records that ended since the previous batch.
    """

    chunks: pl.DataFrame
    completed_records: list[SequenceRecord]


@dataclass(frozen=True)
class AnnotationBatch:
    """A batch of annotation rows, with the contig properties that its file declares.

    Attributes:
        rows: Rows of `annotations`, plus their `line` and `gene`. A row's start can still exceed
            its end, which is how some files write a feature that crosses the origin.
        declared_lengths: The length of each contig that has one in a header.
        circular_contigs: The contigs that are declared circular.
        is_genbank: Whether the rows come from GenBank. If so, all parts of a feature share one ID,
            and parts after the origin already have positions beyond the contig's length.
    """

    rows: pl.DataFrame
    declared_lengths: dict[str, int] = field(default_factory=dict)
    circular_contigs: frozenset[str] = frozenset()
    is_genbank: bool = False


class SequenceChunker:
    """Validates and normalizes the sequences of the file `path`, and splits them into chunks."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._header_lines: dict[str, int] = {}
        self._record: SequenceRecord | None = None
        self._partial_chunk = b""
        self._chunks: list[tuple[str, int, str]] = []
        self._completed_records: list[SequenceRecord] = []
        self._buffered_base_count = 0

    @property
    def is_full(self) -> bool:
        """Whether enough bases are buffered for a batch."""
        return self._buffered_base_count >= BATCH_BASES

    def begin_record(self, record: SequenceRecord) -> None:
        """End the current record and start `record`, whose name must be unique in the file."""
        self.end_record()
        if len(record.contig) > MAX_CONTIG_NAME_LENGTH:
            raise self._create_error(
                record.line, f"the name is over {MAX_CONTIG_NAME_LENGTH:,} characters long"
            )
        if record.contig in self._header_lines:
            raise self._create_error(
                record.line,
                f"the name {record.contig!r} was already used on line "
                f"{self._header_lines[record.contig]}; names end at the first space and must be "
                "unique",
            )
        self._header_lines[record.contig] = record.line
        self._record = record

    def append_bases(self, text: bytes, line: int) -> None:
        """Append the bases in `text`, which starts on `line`, to the current record."""
        record = self._record
        if record is None:
            if text.strip(_WHITESPACE):
                raise self._create_error(line, "text before the first '>' header")
            return
        bases = normalize_bases(text, self._path, line, record.contig)
        offset = record.length - len(self._partial_chunk)
        record.length += len(bases)
        record.checksum = zlib.crc32(bases, record.checksum)
        self._buffered_base_count += len(bases)
        bases = self._partial_chunk + bases
        chunked_length = len(bases) - len(bases) % CHUNK_BASES
        self._chunks += [
            (record.contig, offset + start + 1, bases[start : start + CHUNK_BASES].decode())
            for start in range(0, chunked_length, CHUNK_BASES)
        ]
        self._partial_chunk = bases[chunked_length:]

    def end_record(self) -> None:
        """End the current record, if any, which must have at least one base."""
        record, self._record = self._record, None
        if record is None:
            return
        if not record.length:
            raise self._create_error(
                record.line, f"{record.contig!r} has no bases; remove the record"
            )
        if self._partial_chunk:
            start = record.length - len(self._partial_chunk) + 1
            self._chunks.append((record.contig, start, self._partial_chunk.decode()))
            self._partial_chunk = b""
        self._completed_records.append(record)

    def flush_batch(self) -> SequenceBatch:
        """Return the buffered chunks and completed records, and clear the buffer."""
        schema = {"contig": pl.String, "start_pos": pl.Int64, "bases": pl.String}
        batch = SequenceBatch(
            pl.DataFrame(self._chunks, schema, orient="row"), self._completed_records
        )
        self._chunks, self._completed_records, self._buffered_base_count = [], [], 0
        return batch

    def _create_error(self, line: int, problem: str) -> InputError:
        return InputError.from_line(self._path, line, problem)
