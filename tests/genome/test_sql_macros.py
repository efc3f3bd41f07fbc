"""The `bases` and `attribute` SQL macros."""

import random

import polars as pl
import pytest

from tests.support.synthetic_genomes import format_gff, make_random_bases, reverse_complement


def test_bases_macro_equals_string_slicing(workspace, write_file):
    contigs = {
        "linear": make_random_bases(9000, 1),
        "circular": make_random_bases(8192, 2) + "RYKMBVDHN",
    }
    fasta = "".join(f">{name}\n{bases}\n" for name, bases in contigs.items())
    workspace.load_genome("g", write_file("a.fa", fasta), circular="circular")
    workspace.load_genome("other", write_file("b.fa", ">linear\nACGT\n"))

    def get_expected_bases(contig, start, end, strand):
        bases = contigs[contig]
        if end < start or (contig == "linear" and (start < 1 or end > len(bases))):
            return None
        forward = "".join(bases[(position - 1) % len(bases)] for position in range(start, end + 1))
        return forward if strand == "+" else reverse_complement(forward)

    rng = random.Random(0)
    starts = [rng.choice([1, 4096, 8192, 9000]) + rng.randint(-9, 9) for _ in range(400)]
    locations = [
        (
            rng.choice(list(contigs)),
            start,
            start + rng.choice([-1, 0, 1, 9, 5000]),
            rng.choice("+-"),
        )
        for start in starts
    ]
    # These names equal those of the columns that the macro reads, and must not shadow them.
    columns = ["contig", "start_pos", "end_pos", "strand"]
    pl.DataFrame(locations, columns, orient="row").write_parquet("q")
    rows = workspace.sql(
        "select *, bases('g', contig, start_pos, end_pos, strand) from read_parquet('q')"
    )
    assert rows.height == len(locations)
    for *location, bases in rows.iter_rows():
        assert bases == get_expected_bases(*location), location


@pytest.mark.parametrize(
    ("attributes", "key", "expected"),
    [
        ("ID=a;gene_id=b;gene=c%3Bd%2C %C3%A9+#", "gene", "c;d, é+#"),
        ("Note=50%deleted, 100%", "Note", "50%deleted, 100%"),
        ("ID=a; x.y = b ", "x.y", "b"),
        ("ID=a;xzy=b", "x.y", None),
        ('Note="a;b";ID=c', "Note", "a;b"),
        ('db_xref "a"; n "x"; db_xref "b%20";', "db_xref", "a,b%20"),
        ('note "x; gene y"; gene "a; b"; level 2;', "gene", "a; b"),
        ('gene_id "g"; level 2;', "level", "2"),
        ('gene_id "g"; transcript_id "";', "transcript_id", None),
    ],
)
@pytest.mark.slow
def test_attribute_macro_extracts_value(workspace, write_file, attributes, key, expected):
    workspace.load_genome("g", write_file("a", format_gff(f"c . gene 1 2 . + . {attributes}")))
    query = "select attribute(attributes, ?) from annotations"
    assert workspace.sql(query, [key]).item() == expected
