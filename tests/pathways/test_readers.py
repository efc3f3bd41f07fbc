"""KGML, SIF, GMT and edge tables, through `load pathways`."""

from itertools import product

import pytest

from annot import InputError
from annot.pathways.readers import read_pathways

KGML = """<?xml version="1.0"?>
<pathway name="path:x01">
  <entry id="1" name="hsa:10 hsa:11" type="gene"/>
  <entry id="2" name="hsa:20" type="gene"/>
  <entry id="3" name="hsa:30" type="gene"/>
  <entry id="4" name="undefined" type="group"><component id="2"/><component id="3"/></entry>
  <entry id="5" name="cpd:C00001" type="compound"/>
  <relation entry1="1" entry2="4" type="PPrel"><subtype name="activation"/></relation>
  <relation entry1="1" entry2="5" type="PCrel"/>
  <relation entry1="2" entry2="1" type="maplink"/>
</pathway>
"""


def test_read_kgml_expands_groups_and_multi_gene_entries(workspace, write_file, tmp_path):
    write_file("x01.kgml", KGML)
    workspace.load_pathways("g", tmp_path)
    expected = {*product(["10", "11"], ["20", "30"], ["activation"]), ("20", "30", "complex")}
    rows = workspace.sql(
        "select source, target, relation from pathway_edges where pathway = 'x01'"
    ).rows()
    assert sorted(rows) == sorted(expected)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.sif", "A pp B C\nB pp C\nC pp D\n"),
        ("g.sif", "A\tpp\tB\r\nA\tpp\tC\r\nB\tpp\tC\r\nC\tpp\tD\r\nD\r\n"),
        ("g.gmt", "one\tnote\tA\tB\tC\t\ntwo\t\tC\tD\n"),
        ("g.csv", "weight,target,source\n1,B,A\n1,C,A\n1,C,B\n1,D,C\n1,D,D\n"),
        ("g.tsv", "gene1\tgene2\nA\tB\nA\tC\nB\tC\nC\tD\n"),
        ("g.csv", "pathway,gene\none,A\none,B\none,C\ntwo,C\ntwo,D\n"),
        ("g.tsv", "WP1\tA\nWP1\tB\nWP1\tC\nWP2\tC\nWP2\tD\n"),
        ("g.tsv", "S phase\tA\nS phase\tB\nS phase\tC\nM phase\tC\nM phase\tD\n"),
        ("g.csv", "V1,V2\nA,S phase\nB,S phase\nC,S phase\nC,M phase\nD,M phase\n"),
        ("g.csv", "values,ind\nA,one\nB,one\nC,one\nC,two\nD,two\n"),
        ("g.txt", "A B\nA C\nB C\nC D\n"),
        ("g.sif", "source\ttarget\ttype\nA\tB\tpp\nA\tC\tpp\nB\tC\tpp\nC\tD\tpp\n"),
        ("g.sif", "from type to weight\nA pp B 1\nA pp C 1\nB pp C 2\nC pp D 1\n"),
        ("g.csv", "source,gene1,gene2\nKEGG,A,B\nKEGG,A,C\nKEGG,B,C\nKEGG,C,D\nKEGG,-,D\n"),
        ("g.sif", "from\ttype\tto\tweight\nA\tpp\tB\t1\nA\tpp\tC\t1\nB\tpp\tC\t2\nC\tpp\tD\t1\n"),
        ("g.gmt", "one\tnote\tA\tB\tC\ntwo\tnote\tC\tD\tNA\n"),
        ("g.csv", '"","V1","V2"\n"1",A,B\n"2",A,C\n"3",B,C\n"4",C,D\n'),
        (
            "g.tsv",
            "".join(
                f"hsa:{gene}\tpath:hsa0000{number}\n"
                for gene, number in ("A1", "B1", "C1", "C2", "D2")
            ),
        ),
        ("g.txt", "A B 0.5\nA C 1\nB C 1\nC D 1\n"),
        ("g.txt", "A 0.5 B\nA 1e-05 C\nB 1 C\nC 1 D\n"),
        ("g.txt", "A B up\nA C up\nB C down\nC D up\n"),
        ("g.txt", "A pp B\nA pp C\nB pp C\nC pp D\n"),
        ("g.csv", "SRC,DST\nA,B\nA,C\nB,C\nC,D\n"),
        ("g.sif", "# note\nsource interaction target\nA pp B C\nB pp C\nC pp D\n"),
    ],
)
@pytest.mark.slow
def test_read_pathways_accepts_equivalent_layouts(workspace, write_file, name, content):
    workspace.load_pathways("g", write_file(name, content))
    edges = sorted("".join(sorted(edge)) for edge in workspace.graph("g").edges)
    assert edges == ["AB", "AC", "BC", "CD"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g.xml", KGML[:300], "truncated"),
        ("g.xml", '<!DOCTYPE p [<!ENTITY a "b">]><pathway/>', "entities"),
        ("g.xml", "<sbml/>", "not KGML"),
        ("g.sif", "A pp B\nA B\n", "line 2"),
        ("g.gmt", "one,note,A,B\n", "tabs"),
        ("g.tsv", "target\trelation\nA\tpp\n", "source and target"),
        ("g.tsv", "source\ttarget\nA\tA\n", "no edge"),
        ("g.txt", "A B up\nC D down\n", "which of its three columns"),
        ("g.txt", "a b score\nA B 0.5\n", "source and target"),
        ("g.xml", KGML.replace('entry2="5"', 'entry2="9"'), "the entry 9"),
    ],
)
def test_load_pathways_rejects_invalid_files(workspace, write_file, name, content, message):
    with pytest.raises(InputError, match=message):
        workspace.load_pathways("g", write_file(name, content))


def test_read_pathways_rejects_gmt_without_descriptions(workspace, write_file):
    with pytest.raises(InputError, match="these are genes: 'MDM2', 'TP53'"):
        workspace.load_pathways(
            "g", write_file("sets.gmt", "a\tTP53\tMDM2\tATM\nb\tMDM2\tTP53\tRB1\n")
        )


@pytest.mark.parametrize(
    ("name", "content", "expected_edges"),
    [
        ("g.txt", "7157.0 pp 672.0\n672.0 pp 207.0\n", [("7157", "672"), ("672", "207")]),
        ("g.txt", "A B\nID1 ID2\n", [("A", "B"), ("ID1", "ID2")]),
        ("g.sif", "SRC pp DST\nA pp B\n", [("SRC", "DST"), ("A", "B")]),
    ],
)
def test_read_pathways_keeps_genes_that_resemble_weights_or_headers(
    workspace, write_file, name, content, expected_edges
):
    workspace.load_pathways("g", write_file(name, content))
    assert workspace.sql("select source, target from pathway_edges").rows() == expected_edges


@pytest.mark.parametrize(
    "header",
    ["ligand receptor", "X1 X2", "GENE_X GENE_Y", "TF gene", "preferredName_A preferredName_B"],
)
def test_read_pathways_recognizes_common_headers(write_file, header):
    edges = read_pathways(write_file("g.txt", f"{header}\nTP53 MDM2\n")).edges
    assert edges["source", "target"].rows() == [("TP53", "MDM2")]


@pytest.mark.parametrize(
    "content",
    [",0,1\n1,A,B\n2,B,C\n", "SRC DST\nA SRC\n", "ID1 ID2 0.5\nA B 0.7\n", "SRC pp DST\nA pp B\n"],
)
def test_read_pathways_rejects_ambiguous_first_row(workspace, write_file, content):
    with pytest.raises(InputError, match=r"line 1: .* may be a header or an edge"):
        workspace.load_pathways("g", write_file("g.txt", content))
