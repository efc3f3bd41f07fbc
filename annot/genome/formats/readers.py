"""Readers that detect the format of a genome file from its content."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import polars as pl

from annot.errors import InputError
from annot.genome.formats.batches import AnnotationBatch, SequenceBatch
from annot.genome.formats.fasta import find_header, read_fasta
from annot.genome.formats.genbank import find_locus_line, read_genbank
from annot.genome.formats.gff import parse_gff
from annot.io.text import TextBlock, read_blocks

# A `TextBlock` is GFF text, left unparsed so that the caller can parse blocks in parallel.
GenomeFileBatch = SequenceBatch | AnnotationBatch | TextBlock

# A GenBank release file has a few header lines before its first record.
_DETECTION_BYTES = 2048
# The pattern that starts each unsupported format, and its description for the error message.
_UNSUPPORTED_FORMATS = {
    rb"ID   ": "EMBL; save the entry as GenBank, or as FASTA and GFF3",
    rb"@": "FASTQ or SAM; give an assembly as FASTA",
    rb"##fileformat=VCF": "VCF; give FASTA, GFF3, GTF or GenBank",
    rb"<(?i:!doctype|html|\?xml)": "HTML or XML, perhaps the page of a failed download",
    rb"version https://git-lfs": "a Git LFS pointer; fetch the file itself",
}


def read_genome_file(path: Path) -> Iterator[GenomeFileBatch]:
    """Yield the content of the FASTA, GFF3, GTF or GenBank file `path`, in batches.

    Raises:
        InputError: The file is empty, malformed, or in an unsupported format.
    """
    blocks = read_blocks(path)
    first_block = next((block for block in blocks if not block.text.isspace()), None)
    if first_block is None:
        raise InputError(f"{path} is empty")
    head = first_block.text[:_DETECTION_BYTES]
    for pattern, description in _UNSUPPORTED_FORMATS.items():
        if re.match(rb"\s*" + pattern, head):
            raise InputError(f"{path} is {description}")
    if not head.lstrip().startswith((b">", b"#")) and find_locus_line(head) is not None:
        yield from read_genbank(first_block, blocks)
    else:
        yield from _read_gff_then_fasta(chain([first_block], blocks))


def _read_gff_then_fasta(blocks: Iterable[TextBlock]) -> Iterator[GenomeFileBatch]:
    """Yield GFF blocks up to the first `>` line, then sequences. Either section may be absent."""
    remaining_blocks = iter(blocks)
    for block in remaining_blocks:
        header_offset = find_header(block.text)
        if header_offset == len(block.text):
            yield block
            continue
        gff_block, fasta_block = block.split(header_offset)
        if gff_block.text.strip():
            yield gff_block
        yield from read_fasta(fasta_block, remaining_blocks)


def read_annotation(path: Path) -> pl.DataFrame:
    """Read all annotation rows of `path` into memory, or raise `InputError` if it has none."""
    batches = (batch for batch in read_genome_file(path) if not isinstance(batch, SequenceBatch))
    frames = [
        (parse_gff(batch) if isinstance(batch, TextBlock) else batch).rows for batch in batches
    ]
    if not sum(frame.height for frame in frames):
        raise InputError(f"{path} has no annotation rows")
    return pl.concat(frames)
