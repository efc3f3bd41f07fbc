"""The compressions, encodings and table dialects in which users save the same content."""

import bz2
import csv
import gzip
import io
import lzma
import struct
import zlib
from pathlib import Path

from xopen import xopen

from annot.genome.formats import batches
from annot.io import tables, text
from tests.support.xlsx import make_xlsx_bytes

SEEDS = range(25)


def compress_zstd(content):
    """Compress `content` through a temporary file in the working directory."""
    path = Path("temporary.zst")
    with xopen(path, "wb", threads=0) as file:
        file.write(content)
    return path.read_bytes()


def make_bgzip_blocks(content):
    """Return the BGZF blocks of `content`, including the empty end-of-file block."""
    blocks = []
    payloads = [content[start : start + 9000] for start in range(0, len(content), 9000)]
    for payload in [*payloads, b""]:
        body = zlib.compress(payload, wbits=-15)
        block_size = struct.pack("<H", len(body) + 25)
        header = bytes.fromhex("1f8b08040000000000ff060042430200") + block_size
        blocks.append(header + body + struct.pack("<II", zlib.crc32(payload), len(payload)))
    return blocks


COMPRESSORS = {
    "gzip": gzip.compress,
    "bgzip": lambda content: b"".join(make_bgzip_blocks(content)),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": compress_zstd,
}


def shrink_read_buffers(monkeypatch):
    """Make a test genome span many read buffers, text blocks and sequence batches."""
    monkeypatch.setattr(text, "_READ_BUFFER_BYTES", 1002)
    monkeypatch.setattr(text, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(batches, "BATCH_BASES", 9000)


def shrink_table_batches(monkeypatch):
    """Make a test table span several batches."""
    monkeypatch.setattr(text, "BLOCK_BYTES", 64)
    monkeypatch.setattr(tables, "_CELLS_PER_BATCH", 150)


def make_random_name(rng, index):
    """Return a name that is unique to `index` and may contain characters that need quoting."""
    infix = "".join(rng.choices("aZ7 ,;|/#-_é\"'", k=rng.randint(0, 5)))
    return f"w{infix}x{index}"


def encode_text_randomly(rng, content):
    """Return `content` as bytes, with random line endings, encoding and compression."""
    content = content.replace("\n", rng.choice(["\n", "\r\n", "\r", "\n\n"]))
    content = content.rstrip("\r\n") if rng.random() < 0.3 else content
    encoded = content.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(encoded) if rng.random() < 0.3 else encoded


def encode_table_randomly(rng, rows):
    """Return `rows` as a workbook, or as text with random delimiter, quoting and decimal separator.

    A title may precede the rows. Numbers in `rows` must be floats.
    """
    rows = [["Table S1"], []] * rng.randint(0, 1) + rows
    if rng.random() < 0.15:
        return make_xlsx_bytes([list(map(str, row)) for row in rows])
    delimiter, decimal_separator = rng.choice(["\t.", "\t,", ",.", ";,", ";."])
    file, quoting = io.StringIO(), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(
        [
            repr(cell).replace(".", decimal_separator) if isinstance(cell, float) else cell
            for cell in row
        ]
        for row in rows
    )
    return encode_text_randomly(rng, file.getvalue())
