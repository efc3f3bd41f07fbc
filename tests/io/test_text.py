"""Compression, text encodings and line lengths."""

import random

import pytest

from annot import InputError
from annot.io import text
from tests.support.file_variants import COMPRESSORS, make_bgzip_blocks, shrink_read_buffers
from tests.support.genome_queries import query_sequences
from tests.support.synthetic_genomes import format_gff, make_random_bases


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_load_genome_rejects_truncated_file(workspace, write_file, synthetic_genome, compression):
    content = COMPRESSORS[compression](synthetic_genome.to_fasta().encode())
    with pytest.raises(InputError, match=r"cut\.fa is truncated"):
        workspace.load_genome("g", write_file("cut.fa", content[: len(content) // 2]))
    assert not workspace.path.exists()


def test_load_genome_rejects_bgzip_truncated_between_blocks(
    workspace, write_file, synthetic_genome
):
    blocks = make_bgzip_blocks(synthetic_genome.to_fasta().encode())
    with pytest.raises(InputError, match=r"g\.fa\.gz is truncated"):
        workspace.load_genome("g", write_file("g.fa.gz", b"".join(blocks[:2])))


def test_load_genome_rejects_binary_file(workspace, write_file):
    with pytest.raises(InputError, match=r"a\.2bit is binary"):
        workspace.load_genome("g", write_file("a.2bit", random.Random(0).randbytes(5000)))


@pytest.mark.parametrize("has_small_buffers", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.slow
def test_load_genome_decodes_non_ascii_text_at_end_of_file(
    workspace, write_file, monkeypatch, has_small_buffers, encoding
):
    if has_small_buffers:
        shrink_read_buffers(monkeypatch)
    rows = [f"c . gene {position} {position} . + . ID=g{position}" for position in range(1, 500)]
    content = format_gff(*rows, "c . gene 1 2 . + . ID=Müller").encode(encoding)
    workspace.load_genome("g", write_file("a.gff", content))
    assert workspace.sql("select id from annotations")["id"][-1] == "Müller"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_read_lines_detects_encoding_of_short_files(write_file, encoding):
    rng, words = random.Random(0), ["µg", "lésé", "größe", "±", "37°C", "“x”", "case"]
    words += [] if encoding == "cp1252" else ["TGFβ", "NF-κB", "肿瘤"]
    for _ in range(100):
        lines = [",".join(rng.sample(words, 2)) for _ in range(rng.choice([1, 2, 5, 300]))]
        file = write_file("a.csv", "\n".join(lines).encode(encoding))
        assert [line.rstrip("\n") for line in text.read_lines(file)] == lines


def test_read_lines_rejects_utf_16_without_byte_order_mark(write_file):
    with pytest.raises(InputError, match="byte-order mark"):
        list(text.read_lines(write_file("a.csv", "a,b\n".encode("utf-16-le"))))


def test_load_genome_accepts_overlong_line_only_in_fasta(workspace, write_file, monkeypatch):
    for limit in ("_READ_BUFFER_BYTES", "BLOCK_BYTES", "MAX_LINE_BYTES"):
        monkeypatch.setattr(text, limit, 1000)
    bases = make_random_bases(20_000)
    workspace.load_genome("g", write_file("a.fa", f">a\n{bases}\n>b\nAC\n"))
    assert query_sequences(workspace, "g") == {"a": bases, "b": "AC"}
    annotation = format_gff("c . gene 1 2 . + . ID=a", "c . gene 1 2 . + . " + bases)
    with pytest.raises(InputError, match="line 2: the line is over"):
        workspace.load_genome("h", write_file("a.gff", annotation))
