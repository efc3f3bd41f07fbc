"""The GenBank reader."""

import re

import pytest

from annot import InputError
from tests.support.genome_queries import query_intron_positions
from tests.support.synthetic_genomes import format_genbank_record, make_random_bases


def test_load_genome_converts_genbank_features(workspace, write_file):
    features = [
        ("gene", "complement(join(991..1000,1..20))", '/gene="ring"'),
        ("CDS", "complement(join(991..1000,1..20))", '/gene="ring"', "/transl_table=11"),
        ("CDS", "join(<101..110,131..>140)", "/codon_start=2", '/note="a;b=c', 'on two lines"'),
        ("CDS", "join(301..310,complement(201..210))", "/trans_splicing"),
        ("misc_feature", "order(401..410,451..460)"),
        ("misc_feature", "500^501"),
        ("CDS", "join(601..606,X1.1:1..9,", "701..706, >800)"),
    ]
    record = format_genbank_record("c", make_random_bases(1000), features, "circular")
    contigs = workspace.load_genome("g", write_file("a", record))
    assert contigs.rows() == [("g", "c", 1000, True, True, 11, None)]
    rows = workspace.sql("select type, start_pos, end_pos, strand, phase, parents from annotations")
    assert rows.rows() == [
        ("gene", 991, 1020, "-", None, []),
        ("CDS", 991, 1020, "-", 0, ["gene-1"]),
        ("CDS", 101, 110, "+", 1, []),
        ("CDS", 131, 140, "+", 0, []),
        ("CDS", 301, 310, "+", 0, []),
        ("CDS", 201, 210, "-", 2, []),
        ("misc_feature", 401, 410, "+", None, []),
        ("misc_feature", 451, 460, "+", None, []),
        ("misc_feature", 500, 500, "+", None, []),
        ("CDS", 601, 606, "+", 0, []),
        ("CDS", 701, 706, "+", 0, []),
        ("CDS", 800, 800, "+", 0, []),
    ]
    query = "select attribute(attributes, 'note') from annotations where start_pos = 101"
    assert workspace.sql(query).item() == "a;b=c on two lines"
    assert query_intron_positions(workspace) == [(111, 130), (707, 799)]


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("join(11..20,900..950)", [(21, 899)]),
        ("join(900..950,11..20)", [(951, 1010)]),
        ("join(900..950,991..5,41..50)", [(951, 990), (1006, 1040)]),
        ("complement(join(900..950,991..1000,1..5,41..50))", [(951, 990), (1006, 1040)]),
    ],
)
def test_load_genome_infers_origin_crossing_from_join_order(
    workspace, write_file, location, expected
):
    record = format_genbank_record("c", make_random_bases(1000), [("CDS", location)], "circular")
    workspace.load_genome("g", write_file("a", record))
    assert query_intron_positions(workspace) == expected


@pytest.mark.parametrize(
    "locus_line", ["LOCUS       node_1   100 bp  DNA", "LOCUS       node_1100 bp   DNA linear"]
)
def test_load_genome_accepts_misaligned_locus_line(workspace, write_file, locus_line):
    record = format_genbank_record("x", make_random_bases(100), [("gene", "1..9")])
    body = record.partition("\n")[2]
    contigs = workspace.load_genome("g", write_file("a", f"{locus_line}\n{body}"))
    assert contigs.row(0)[1:3] == ("node_1", 100)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda record: record[:-40], "truncated"),
        (lambda record: record[:-3] + record, "truncated"),
        (lambda record: re.sub(r" +61 .*\n", "", record), "100 bases, but the record has 60"),
        (lambda record: record.replace(" bp ", " aa "), "protein"),
        (lambda record: record.replace("1..9", "join(" * 9999 + "1..9" + ")" * 9999), "nested"),
        (lambda record: record.replace("1..9", "join(1..9,x"), "line 3: cannot read the location"),
        (lambda record: record.replace("1..9", "1..9,20..30"), "line 3: cannot read the location"),
    ],
)
def test_load_genome_rejects_invalid_genbank(workspace, write_file, corrupt, message):
    record = format_genbank_record("c", make_random_bases(100), [("gene", "1..9")])
    with pytest.raises(InputError, match=message):
        workspace.load_genome("g", write_file("a", corrupt(record)))


def test_load_genome_keeps_features_after_unclosed_quote(workspace, write_file):
    features = [("gene", "1..9", '/note="a'), ("CDS", "2..7", '/note="b"'), ("gene", "20..30")]
    record = format_genbank_record("c", make_random_bases(100), features)
    workspace.load_genome("g", write_file("a", record))
    assert workspace.sql("select start_pos from annotations")["start_pos"].to_list() == [1, 2, 20]


def test_load_genome_uses_locus_name_without_version(workspace, write_file):
    records = [
        format_genbank_record(name, "ACGT", []).replace("FEATURES", "VERSION     .\nFEATURES")
        for name in "ab"
    ]
    contigs = workspace.load_genome("g", write_file("a", "".join(records)))
    assert contigs["contig"].to_list() == ["a", "b"]
