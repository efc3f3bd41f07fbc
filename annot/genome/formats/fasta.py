"""A streaming FASTA reader, whose memory use does not depend on the length of a record."""

import re
from collections.abc import Iterable, Iterator

from annot.errors import InputError
from annot.genome.formats.batches import SequenceBatch, SequenceChunker, SequenceRecord
from annot.io.text import TextBlock

# The header tags that Unicycler and NCBI submissions use.
_CIRCULAR_TAG = re.compile(rb"\bcircular=true|\btopology=circular", re.IGNORECASE)


def find_header(text: bytes, start: int = 0) -> int:
    """Return the offset of the first header line in `text` from `start` on, or `len(text)`."""
    # Searching for the single byte ">" is many times faster than searching for "\n>".
    while (start := text.find(b">", start)) >= 0:
        if start == 0 or text[start - 1] == ord("\n"):
            return start
        start += 1
    return len(text)


def read_fasta(
    first_block: TextBlock, remaining_blocks: Iterable[TextBlock]
) -> Iterator[SequenceBatch]:
    """Yield the sequences of the FASTA text in `first_block` and `remaining_blocks`, in batches."""
    chunker = SequenceChunker(first_block.path)
    _parse_block(first_block, chunker)
    for block in remaining_blocks:
        if chunker.is_full:
            yield chunker.flush_batch()
        _parse_block(block, chunker)
    chunker.end_record()
    yield chunker.flush_batch()


def _parse_block(block: TextBlock, chunker: SequenceChunker) -> None:
    """Pass the headers and bases in `block` to `chunker`."""
    text, start, line = block.text, 0, block.first_line
    while True:
        header_offset = find_header(text, start)
        chunker.append_bases(text[start:header_offset], line)
        if header_offset == len(text):
            return
        line += text.count(b"\n", start, header_offset)
        start = text.find(b"\n", header_offset) + 1
        if not start:
            raise InputError.from_line(block.path, line, "the header is megabytes long")
        header = text[header_offset + 1 : start]
        fields = header.decode().split(maxsplit=1)
        if not fields:
            raise InputError.from_line(block.path, line, "the header has no name after '>'")
        chunker.begin_record(SequenceRecord(fields[0], line, bool(_CIRCULAR_TAG.search(header))))
        line += 1
