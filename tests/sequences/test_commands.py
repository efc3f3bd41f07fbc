"""`load sequences` on tables and FASTA files."""

import pytest

from annot import InputError, UsageError
from tests.support.sequence_files import (
    SEQUENCE_TABLE,
    format_fasta,
    make_random_sequences,
    write_class_files,
)

EXPECTED_ROWS = [("a", "x", "ACGTTGCA"), ("b", "y", "GGNAT"), ("c", "x", "AC")]


def get_example_rows(examples):
    return examples.select("example", "label", "sequence").rows()


@pytest.mark.parametrize(
    "table",
    [
        SEQUENCE_TABLE,
        "Aptamers\r\n\r\nName;RNA sequence;Class\r\na;5'-acgu ugca-3';x\r\nb;GGNAU;y\r\nc;AC;x\r\n",
        SEQUENCE_TABLE + "d\ty\tNA\n",
    ],
)
def test_load_sequences_accepts_equivalent_tables(workspace, write_file, table):
    assert (
        get_example_rows(workspace.load_sequences("d", write_file("t.txt", table), label="class"))
        == EXPECTED_ROWS
    )


def test_load_sequences_reads_class_files_and_unlabelled_fasta(workspace, write_file):
    positive = write_file("p.fa", ">a first\nacgu\r\nUGCA\n\n>b\nGGNAT")
    examples = workspace.load_sequences(
        "d", positive=positive, negative=write_file("n.fa", ">c\nAC\n")
    )
    labels = ["positive", "positive", "negative"]
    assert get_example_rows(examples) == [
        (row[0], label, row[2]) for row, label in zip(EXPECTED_ROWS, labels, strict=True)
    ]
    assert get_example_rows(workspace.load_sequences("new", positive)) == [
        ("a", None, "ACGTTGCA"),
        ("b", None, "GGNAT"),
    ]


def test_load_sequences_labels_target_versus_rest(workspace, write_file):
    table = write_file(
        "t.csv",
        "target,sequence,paper\nHuman IgE,AAAA,1\nnon-IgE antigen,CCCC,1\nATP,AAAA,2\nige,GGGG,3\n",
    )
    examples = workspace.load_sequences("d", table, label="target", target="IgE", group="paper")
    assert examples.select("label", "sequence", "positive", "group_id").rows() == [
        ("IgE", "AAAA", True, "1"),
        ("other", "CCCC", False, "1"),
        ("IgE", "GGGG", True, "3"),
    ]
    with_exact_label = workspace.load_sequences("d", table, label="target", positive_label="ige")
    assert with_exact_label["positive"].to_list() == [False, False, False, True]
    with_shuffles = workspace.load_sequences(
        "d", table, label="target", target="IgE", group="paper", shuffles=2
    )
    assert with_shuffles["label"].to_list() == ["IgE"] * 2 + ["shuffled"] * 4
    assert with_shuffles["group_id"].to_list() == ["1", "3"] * 3


def test_load_sequences_counts_shifts_from_shared_splice_site(workspace, write_file):
    files = {
        label: write_file(
            label,
            format_fasta(
                f"{sequence[:4]}GT{sequence[4:]}"
                for sequence in make_random_sequences(label, 30, 10)
            ),
        )
        for label in ("positive", "negative")
    }
    examples = workspace.load_sequences("d", **files)
    assert examples["example"][0] == "positive:seq 0"
    bases = workspace.sql("""select list(kmer order by shift), list(shift order by shift)
        from features join kmer_features using (feature)
        where kind = 'nucleotide' and example = 'positive:seq 0'""").row(0)
    assert bases == (
        list(make_random_sequences("positive", 1, 10)[0]),
        [-4, -3, -2, -1, 1, 2, 3, 4, 5, 6],
    )
    with pytest.raises(InputError, match="they do at 5"):
        workspace.load_sequences("d", **files, site=4)


def test_load_sequences_accepts_explicit_column_and_site(workspace, write_file):
    table = write_file("t.csv", "sequence,window\nAAAA,AGTCGTA\nCCCC,CGTAGTC\n")
    examples = workspace.load_sequences("d", table, sequence_column="window", site=5)
    assert examples["sequence"].to_list() == ["AGTCGTA", "CGTAGTC"]
    shared_features = workspace.sql(
        "select feature from kmer_features group by all having count(*) = 2"
    )
    assert "GT@-3" in shared_features["feature"]


def test_load_sequences_fingerprint_depends_on_content_and_class_not_path(workspace, write_file):
    def load_fingerprint(positive, negative):
        workspace.load_sequences("d", positive=positive, negative=negative)
        return dict(workspace.show("d").rows())["fingerprint"]

    original, copy = (write_file(name, ">a\nACGTACGT\n") for name in ("original.fa", "copy.fa"))
    other = write_file("other.fa", ">b\nTTGACCAT\n")
    assert (
        load_fingerprint(original, other)
        == load_fingerprint(copy, other)
        != load_fingerprint(other, original)
    )


@pytest.mark.slow
def test_store_new_features_stores_each_feature_once(workspace, write_file):
    files = write_class_files(write_file, 30, 12)
    workspace.load_sequences("d", **files)
    for index, features in enumerate(["kmers:3-5", "kmers:2-4", "nucleotides", "kmers:2"]):
        workspace.select("ttest", "d", name=f"s{index}", features=features)
    feature_counts = workspace.sql("select count(*), count(distinct feature) from features")
    assert feature_counts.row(0) == (1408, 1408)
    assert workspace.sql("from kmer_features where feature like '_@12'").height == 60
    assert not workspace.sql("from objects where stale").height
    assert workspace.check().is_empty()
    workspace.load_sequences("d", **files)
    assert workspace.sql("from features").height == 1344


@pytest.mark.parametrize(
    ("content", "options", "error", "message"),
    [
        (SEQUENCE_TABLE.replace("GGNAT", "GG-AT"), {}, InputError, "'-' in 'b' is not a base"),
        (SEQUENCE_TABLE.replace("sequence", "text"), {}, InputError, "--sequence-column"),
        (
            SEQUENCE_TABLE,
            {"label": "class", "target": "z"},
            InputError,
            "no value of 'class' matches 'z'",
        ),
        (SEQUENCE_TABLE, {"label": "class", "shuffles": 1}, UsageError, "one class"),
        (SEQUENCE_TABLE.replace("GGNAT", "3'-GGNAT-5'"), {}, InputError, "from 3' to 5'"),
        ("ACGTACGT,x\nACGTACGA,y\n", {}, InputError, "no header"),
        (SEQUENCE_TABLE, {"target": "x"}, UsageError, "--label"),
        (SEQUENCE_TABLE, {"seed": 1}, UsageError, "no effect"),
        (">a\nACGT\n>a\nACGT\n", {}, InputError, "line 3: the header 'a' was already used"),
        (">a\nACGT\n>b\n", {}, InputError, "no bases"),
        (">a\nACGT\nMEEPQ\n", {}, InputError, "line 3.*protein"),
        (">a\nMKVHSWDRYA\n", {}, InputError, "protein"),
        (">a\nACGT\n", {"label": "class"}, UsageError, "no columns"),
        ("", {}, InputError, "empty"),
    ],
)
def test_load_sequences_rejects_invalid_input(
    workspace, write_file, content, options, error, message
):
    with pytest.raises(error, match=message):
        workspace.load_sequences("d", write_file("input", content), **options)
