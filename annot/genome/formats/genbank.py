"""A reader of GenBank flat files, which converts features to GFF3 rows by NCBI's conventions."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import gb_io
import polars as pl

from annot.errors import InputError
from annot.genome.formats.attributes import escape_attribute
from annot.genome.formats.batches import (
    AnnotationBatch,
    SequenceBatch,
    SequenceChunker,
    SequenceRecord,
)
from annot.genome.formats.genbank_locations import (
    Location,
    LocationPart,
    parse_location,
    split_at_remote_parts,
)
from annot.genome.formats.gff import parse_gff
from annot.io.text import BLOCK_BYTES, TextBlock

_LOCUS_LINE = re.compile(rb"^LOCUS\b", re.MULTILINE)
_RECORD_END = re.compile(rb"\n//[ \t]*\n")
_PLACEHOLDER_LOCUS_LINE = b"LOCUS       record"
_FEATURE_TABLE = re.compile(rb"\nFEATURES.*(?:\n(?![A-Z/]).*)*+")
# A feature's key and its location, which continues up to the first qualifier.
_KEY_AND_LOCATION = re.compile(rb"\n( {5}\S+)(.*(?:\s*\n {6,}+[^/\n].*)*)")


def find_locus_line(text: bytes) -> int | None:
    """Return the offset of the first LOCUS line in `text`, or None if there is none."""
    match = _LOCUS_LINE.search(text)
    return match.start() if match else None


def read_genbank(
    first_block: TextBlock, remaining_blocks: Iterable[TextBlock]
) -> Iterator[SequenceBatch | AnnotationBatch]:
    """Yield the sequences and features of the records in `first_block` and `remaining_blocks`.

    A contig is named after its VERSION line, or after its LOCUS line if it has no version.

    Raises:
        InputError: A record is malformed or truncated, or is a protein.
    """
    chunker, converter = SequenceChunker(first_block.path), _FeatureConverter(first_block)
    for block in _split_records(first_block, remaining_blocks):
        record, locations = _parse_record(block)
        contig = (record.version or "").split(" ")[0].strip(".") or record.name
        if not contig:
            raise block.create_error(0, "the LOCUS line has no name")
        if record.sequence:
            chunker.begin_record(SequenceRecord(contig, block.first_line, record.circular))
            origin_offset = block.text.rfind(b"\nORIGIN") + 1
            chunker.append_bases(bytes(record.sequence), block.get_line_number(origin_offset) + 1)
            chunker.end_record()
        converter.add_record(record, locations, contig, block.first_line)
        if chunker.is_full or converter.is_full:
            yield from (chunker.flush_batch(), converter.flush_batch())
    yield from (chunker.flush_batch(), converter.flush_batch())


def _split_records(
    first_block: TextBlock, remaining_blocks: Iterable[TextBlock]
) -> Iterator[TextBlock]:
    """Yield one block per record, from its LOCUS line to its `//` line."""
    fragments: list[bytes] = []
    line = first_block.first_line
    for block in chain([first_block], remaining_blocks):
        # The leading newline lets the pattern match "//" on a block's first line.
        text, start = b"\n" + block.text, 1
        for match in _RECORD_END.finditer(text):
            record_block = TextBlock(
                first_block.path, line, b"".join([*fragments, text[start : match.end()]])
            )
            locus_offset = find_locus_line(record_block.text)
            if locus_offset is None:
                raise record_block.create_error(0, "a record has no LOCUS line")
            yield record_block.split(locus_offset)[1]
            fragments, start = [], match.end()
            line = record_block.get_line_number(len(record_block.text))
        fragments.append(text[start:])
    if any(fragment.strip() for fragment in fragments):
        raise InputError.from_line(
            first_block.path, line, "the record does not end in '//'; is it truncated?"
        )


def _parse_record(block: TextBlock) -> tuple[gb_io.Record, list[Location]]:
    """Return the record in `block`, and the location of each of its features."""
    locus_line = block.text[: block.text.index(b"\n")]
    if re.search(rb"\d aa\b", locus_line):
        raise block.create_error(0, "the record is a protein; give the nucleotide record")
    if (next_locus_offset := block.text.find(b"\nLOCUS ")) >= 0:
        raise block.create_error(
            next_locus_offset, "the record does not end in '//'; is it truncated?"
        )
    text, locations = _normalize_record(block, len(locus_line))
    try:
        (record,) = gb_io.load(io.BytesIO(text))
    except (ValueError, OSError) as error:
        reason = " ".join(str(error).split())[:200]
        raise block.create_error(0, f"cannot read the GenBank record: {reason}") from error
    _apply_locus_fields(record, locus_line.decode().split()[1:])
    if record.sequence and record.length not in (None, len(record.sequence)):
        raise block.create_error(
            0, f"LOCUS states {record.length:,} bases, but the record has {len(record.sequence):,}"
        )
    if len(record.features) != len(locations):
        raise block.create_error(
            0, "the feature table is malformed; does a qualifier have an unclosed quote?"
        )
    return record, locations


def _normalize_record(block: TextBlock, locus_end: int) -> tuple[bytes, list[Location]]:
    """Return the record in the strict layout that gb-io needs, and its parsed locations.

    Placeholders replace the locations and the LOCUS line, which ends at the offset `locus_end`.
    """
    locations = []
    table = _FEATURE_TABLE.search(block.text)
    table_start, table_end = table.span() if table else (locus_end, locus_end)

    def extract_location(feature: re.Match[bytes]) -> bytes:
        try:
            locations.append(parse_location(feature[2].decode()))
        except ValueError as error:
            raise block.create_error(table_start + feature.start() + 1, str(error)) from error
        return b"\n" + (feature[1] + b" ").ljust(21) + b"1"

    sections = [
        block.text[locus_end:table_start],
        _KEY_AND_LOCATION.sub(extract_location, block.text[table_start:table_end]),
        block.text[table_end:],
    ]
    lines = map(bytes.rstrip, io.BytesIO(b"".join([_PLACEHOLDER_LOCUS_LINE, *sections])))
    return b"\n".join(filter(None, lines)) + b"\n", locations


def _apply_locus_fields(record: gb_io.Record, fields: list[str]) -> None:
    """Set the name, length and topology of `record` from the `fields` of its LOCUS line."""
    # AUGUSTUS, Prokka and others ignore the line's fixed columns, so it is split at whitespace.
    match fields:
        case [name, length, "bp", *_] if length.isdecimal():
            record.name, record.length = name, int(length)
        case [name_and_length, "bp", *_]:
            record.name = name_and_length.removesuffix(str(len(record.sequence)))
        case _:
            record.name = fields[0] if fields else None
    record.circular = "circular" in map(str.lower, fields[1:])


class _FeatureConverter:
    """Buffers the features of successive records as GFF3 lines, and parses them in batches."""

    def __init__(self, first_block: TextBlock) -> None:
        self._path = first_block.path
        self._feature_counts: Counter[str] = Counter()
        self._clear_buffer()

    def _clear_buffer(self) -> None:
        self._gff_lines: list[str] = []
        self._record_line_numbers: list[int] = []
        self._contig_lengths: dict[str, int] = {}
        self._circular_contigs: set[str] = set()
        self._buffered_size = 0

    @property
    def is_full(self) -> bool:
        """Whether enough text is buffered for a batch."""
        return self._buffered_size >= BLOCK_BYTES

    def add_record(
        self, record: gb_io.Record, locations: list[Location], contig: str, line: int
    ) -> None:
        """Buffer the features of `record`, which starts on `line`, at `locations` on `contig`."""
        length = record.length or len(record.sequence)
        if length:
            self._contig_lengths[contig] = length
        if record.circular:
            self._circular_contigs.add(contig)
        features = [
            (feature, _get_gene_name(feature), parts)
            for feature, location in zip(record.features, locations, strict=True)
            for parts in split_at_remote_parts(location, length if record.circular else 0)
        ]
        feature_ids = [self._generate_id(feature.kind) for feature, _, _ in features]
        genes: dict[str | None, list[tuple[str, list[LocationPart]]]] = {}
        for (feature, gene_name, parts), feature_id in zip(features, feature_ids, strict=True):
            if feature.kind == "gene" and gene_name:
                genes.setdefault(gene_name, []).append((feature_id, parts))
        spliced_genes = {
            gene_name
            for feature, gene_name, parts in features
            if len(parts) > 1 and _is_cds_or_transcript(feature.kind)
        }
        for (feature, gene_name, parts), feature_id in zip(features, feature_ids, strict=True):
            # Linking `exon` features to a gene would merge the isoforms that its joins define.
            is_child = feature.kind != "gene" and not (
                feature.kind == "exon" and gene_name in spliced_genes
            )
            parent_id = _find_parent_gene(genes.get(gene_name, []), parts[0]) if is_child else None
            for row in _format_gff_rows(feature, parts, feature_id, parent_id):
                self._gff_lines.append(f"{escape_attribute(contig)}\tGenBank\t{row}\n")
                self._record_line_numbers.append(line)
                self._buffered_size += len(row)

    def flush_batch(self) -> AnnotationBatch:
        """Return the buffered features, and clear the buffer."""
        rows = parse_gff(TextBlock(self._path, 1, "".join(self._gff_lines).encode())).rows
        rows = rows.with_columns(line=pl.Series(self._record_line_numbers, dtype=pl.Int64))
        batch = AnnotationBatch(
            rows, self._contig_lengths, frozenset(self._circular_contigs), is_genbank=True
        )
        self._clear_buffer()
        return batch

    def _generate_id(self, feature_type: str) -> str:
        """Return the next ID for `feature_type`, such as `CDS-3`, which is unique in the file."""
        self._feature_counts[feature_type] += 1
        return escape_attribute(f"{feature_type}-{self._feature_counts[feature_type]}")


def _get_gene_name(feature: gb_io.Feature) -> str | None:
    """Return the `locus_tag` of `feature`, else its `gene` qualifier."""
    names = {
        qualifier.key: qualifier.value
        for qualifier in feature.qualifiers
        if qualifier.key in ("locus_tag", "gene")
    }
    return names.get("locus_tag") or names.get("gene")


def _find_parent_gene(
    genes: list[tuple[str, list[LocationPart]]], part: LocationPart
) -> str | None:
    """Return the ID of the only one of `genes`, else of the first one that overlaps `part`."""
    for gene_id, gene_parts in genes:
        if len(genes) == 1 or any(
            gene_part.start <= part.end and part.start <= gene_part.end for gene_part in gene_parts
        ):
            return gene_id
    return None


def _is_transcript(feature_type: str) -> bool:
    return feature_type.endswith(("RNA", "transcript"))


def _is_cds_or_transcript(feature_type: str) -> bool:
    return feature_type == "CDS" or _is_transcript(feature_type)


def _format_gff_rows(
    feature: gb_io.Feature, parts: list[LocationPart], feature_id: str, parent_id: str | None
) -> Iterator[str]:
    """Yield GFF3 columns 3 to 9: one row per part, or a spliced transcript and its exons."""
    values: dict[str, list[str]] = {"ID": [feature_id], "Parent": [parent_id] if parent_id else []}
    for qualifier in feature.qualifiers:
        key = qualifier.key.lower() if qualifier.key in ("ID", "Parent") else qualifier.key
        text = "true" if qualifier.value is None else qualifier.value
        values.setdefault(escape_attribute(key), []).append(
            escape_attribute(text.replace("\n", "" if key == "translation" else " "))
        )
    if any(part.is_partial for part in parts):
        values["partial"] = ["true"]
    attributes = ";".join(f"{key}={','.join(texts)}" for key, texts in values.items() if texts)

    def format_row(feature_type: str, part: LocationPart, phase: object, attributes: str) -> str:
        return f"{feature_type}\t{part.start}\t{part.end}\t.\t{part.strand}\t{phase}\t{attributes}"

    if _is_transcript(feature.kind) and len(parts) > 1:
        start, end = min(part.start for part in parts), max(part.end for part in parts)
        yield format_row(feature.kind, replace(parts[0], start=start, end=end), ".", attributes)
        yield from (format_row("exon", part, ".", f"Parent={feature_id}") for part in parts)
        return
    phase = {"2": 1, "3": 2}.get(values.get("codon_start", ["1"])[0], 0)
    for part in parts:
        yield format_row(feature.kind, part, phase if feature.kind == "CDS" else ".", attributes)
        phase = (phase - (part.end - part.start + 1)) % 3
