"""The ready-made queries, against reference implementations in Python."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr

import annot
from annot.store_commands.named_queries import build_overview_query
from tests.support.synthetic_genomes import make_genome

UNUSUAL_NAME = 'it\'s "a" ../name'


@pytest.fixture(scope="module")
def query_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("queries")
    workspace = annot.open(directory / "store")
    for seed in (1, 2):
        genome, files = make_genome(seed=seed), (directory / "g.fa", directory / "g.gff3")
        files[0].write_text(genome.to_fasta())
        files[1].write_text(genome.to_gff3())
        workspace.load_genome(f"g{seed}", *files)
        workspace.sites(f"acceptors{seed}", genome=f"g{seed}", kind="acceptor", flank=6)
        workspace.select("ttest", f"acceptors{seed}", name=f"t{seed}", size=30)
    workspace.sites("donors", genome="g1", kind="donor", flank=6)
    workspace.select("ttest", "donors", name="don", size=30)
    for seed in range(3):
        workspace.select(
            "eda", "acceptors1", name=UNUSUAL_NAME, population=20, iterations=1, seed=seed
        )
    return workspace


def run_named_query(query_workspace, name, *values):
    return query_workspace.sql(name, values)


def read_ranking(query_workspace, name):
    return query_workspace.sql("from signatures where signature = ? order by feature", [name])


def compute_kmer_frequencies(query_workspace, dataset, offset, kmer, pseudocount=0):
    """Return the frequency of `kmer` at `offset` in the false and in the true sites."""
    examples = query_workspace.sql("from examples where dataset = ?", [dataset])
    sequences_by_class = (examples.filter(positive=side)["sequence"] for side in (False, True))
    return [
        ((sequences.str.slice(offset, len(kmer)) == kmer).sum() + pseudocount)
        / (len(sequences) + 2 * pseudocount)
        for sequences in sequences_by_class
    ]


def test_top_features_matches_reference(query_workspace):
    rows = run_named_query(query_workspace, "top_features", "t1", 40)
    assert rows["feature"].equals(read_ranking(query_workspace, "t1").sort("rank")["feature"][:40])
    frequencies = rows.filter(feature="C@-1").select("in_negatives", "in_positives").row(0)
    assert frequencies == pytest.approx(
        compute_kmer_frequencies(query_workspace, "acceptors1", 5, "C"), abs=1e-4
    )
    assert run_named_query(query_workspace, "top_features", UNUSUAL_NAME).height == 20


def test_positional_profile_matches_reference(query_workspace):
    rows = run_named_query(query_workspace, "positional_profile", "donors", "ug")
    assert rows["shift"].unique().to_list() == [*range(-6, -1), *range(1, 6)]
    for shift, offset in ((-6, 0), (-2, 4), (1, 8), (5, 12)):
        expected = compute_kmer_frequencies(query_workspace, "donors", offset, "TG")
        assert rows.filter(shift=shift)["frequency"].to_list() == pytest.approx(expected)


def test_positional_profile_accepts_ambiguity_codes(query_workspace):
    y, c, t = (
        run_named_query(query_workspace, "positional_profile", "donors", k)["frequency"]
        for k in ("YG", "CG", "TG")
    )
    np.testing.assert_allclose(y, c + t)


def test_agreement_rejects_signatures_without_shared_features(workspace_with_signature):
    workspace_with_signature.select("ttest", "sites", name="words", features="kmers:3")
    with pytest.raises(annot.InputError, match=r"^the signatures have no feature in common$"):
        workspace_with_signature.sql("agreement", ["sig", "words"])


def test_a_stale_signature_is_not_mixed_with_its_new_dataset(workspace_with_signature):
    workspace_with_signature.sites("sites", genome="toy", kind="donor", flank=6)
    assert workspace_with_signature.sql("top_features", ["sig"])["in_positives"].is_null().all()
    with pytest.raises(annot.InputError, match="'sig' is stale"):
        workspace_with_signature.sql("species_against_species", ["sig", "sig"])


def test_positional_profile_without_a_site_counts_from_one(workspace, write_file):
    table = write_file("s.csv", "sequence,label\nAACGTT,a\nACGAT,a\nTTTTCG,b\nCGTTTT,b\n")
    workspace.load_sequences("s", table, label="label")
    rows = run_named_query(workspace, "positional_profile", "s", "CG").filter(
        pl.col("frequency") > 0
    )
    assert rows.select("shift", "label").rows() == [(1, "b"), (2, "a"), (3, "a"), (5, "b")]


def test_agreement_matches_reference(query_workspace):
    first, second = read_ranking(query_workspace, "t1"), read_ranking(query_workspace, UNUSUAL_NAME)
    (row,) = run_named_query(query_workspace, "agreement", "t1", UNUSUAL_NAME).iter_rows(named=True)
    in_both, in_either = (
        first["selected"] & second["selected"],
        first["selected"] | second["selected"],
    )
    assert row["jaccard"] == pytest.approx(in_both.sum() / in_either.sum())
    assert row["expected_by_chance"] == pytest.approx(30 * second["selected"].mean())
    assert row["spearman"] == pytest.approx(spearmanr(first["rank"], second["rank"]).statistic)


def test_consensus_matches_reference(query_workspace):
    first, second = read_ranking(query_workspace, "t1"), read_ranking(query_workspace, UNUSUAL_NAME)
    rows = run_named_query(query_workspace, "consensus", "acceptors1")
    assert rows["mean_place"].is_sorted()
    rows = rows.sort("feature")
    np.testing.assert_allclose(
        rows["mean_place"], (first["rank"] + second["rank"] - 2) / 2 / (first.height - 1)
    )
    assert (rows["selected_by"] == first["selected"].cast(int) + second["selected"]).all()


def test_rank_changes_matches_reference(query_workspace):
    history = query_workspace.sql(
        "from signature_history where signature = ? order by run, feature", [UNUSUAL_NAME]
    )
    first, second, third = history.partition_by("run")
    rows = run_named_query(query_workspace, "rank_changes", UNUSUAL_NAME).sort("feature")
    assert (rows["rise"] == second["rank"] - third["rank"]).all()
    rows = run_named_query(
        query_workspace, "rank_changes", UNUSUAL_NAME, first["run"][0], second["run"][0]
    ).sort("feature")
    assert (rows["rise"] == first["rank"] - second["rank"]).all()


def test_donors_against_acceptors_matches_reference(query_workspace):
    rows = run_named_query(query_workspace, "donors_against_acceptors", "don", "t1", 1)
    assert rows.height == 12
    (row,) = rows.filter(part="intron", nearest=1).iter_rows(named=True)
    donors = read_ranking(query_workspace, "don").filter(shift=1)
    acceptors = read_ranking(query_workspace, "t1").filter(
        pl.col("shift") == -pl.col("kmer").str.len_bytes().cast(int)
    )
    assert row["score_at_donors"] == pytest.approx(donors["score"].mean())
    assert row["selected_at_acceptors"] == pytest.approx(acceptors["selected"].mean())


def test_species_against_species_matches_reference(query_workspace):
    rows = run_named_query(query_workspace, "species_against_species", "t1", "t2", 10)
    assert 10 <= rows.height <= 20
    (row,) = rows.filter(feature="C@-1").iter_rows(named=True)
    for column, dataset in (
        ("first_enrichment", "acceptors1"),
        ("second_enrichment", "acceptors2"),
    ):
        negative_frequency, positive_frequency = compute_kmer_frequencies(
            query_workspace, dataset, 5, "C", pseudocount=0.5
        )
        assert row[column] == pytest.approx(np.log2(positive_frequency / negative_frequency))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["top_features", "g1"], "no signature named 'g1'"),
        (["agreement", "t1", "t3"], "no signature named 't3'"),
        (["donors_against_acceptors", "t1", "don"], "not a signature of donor sites"),
        (["species_against_species", "t1", "don"], "different kinds of site"),
        (["positional_profile", "donors", "hello"], "IUPAC"),
        (["rank_changes", "t1"], "two runs are needed"),
        (["rank_changes", UNUSUAL_NAME, "1", "2"], "two runs are needed"),
        (["top_features", "t1", "ten"], "TOP must be an integer"),
        (["agreement", "t1"], "agreement FIRST SECOND"),
        (["select", "1"], "in quotes"),
    ],
)
def test_named_query_reports_invalid_arguments(query_workspace, arguments, message):
    with pytest.raises(annot.AnnotError, match=message):
        run_named_query(query_workspace, *arguments)


def test_sql_command_runs_a_named_query(query_workspace, run_cli):
    output = run_cli(
        "sql", "top_features", UNUSUAL_NAME, 3, "--format", "csv", "--store", query_workspace.path
    ).stdout
    assert output.startswith("rank,feature,") and output.count("\n") == 4
    assert ("top_features", "SIGNATURE [TOP]") in query_workspace.sql(build_overview_query()).rows()
