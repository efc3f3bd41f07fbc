"""Public expression cohorts and pathways, in the files that their producers published."""

import polars as pl
import pytest
from sklearn.preprocessing import StandardScaler

from annot import InputError
from annot.selectors import BPFSSelector, FisherSelector
from annot.selectors.bpfs.algorithm import draw_subsamples
from tests.support import reference_selectors
from tests.support.evaluations import read_verdict


def load_cohort(workspace, data_directory, name, **options):
    directory = data_directory / "expression" / name
    files = {"samples": directory / "samples.tsv", "probes": directory / "probes.tsv"}
    workspace.load_expression(name, directory / "matrix.tsv.gz", label="label", **files, **options)


@pytest.mark.parametrize(
    ("matrix_name", "file_names", "label", "expected_shape"),
    [
        ("GDS507.soft.gz", {"probes": "GPL97.annot.gz"}, "disease state", (17, 22_645)),
        ("GSE20986_series_matrix.txt.gz", {}, "Sample_source_name", (12, 54_675)),
        ("Leukemia_hgu95av2.gct", {"samples": "Leukemia.cls"}, "class", (48, 12_564)),
        ("10x_pbmc68k_reduced.h5ad", {}, "bulk_labels", (700, 765)),
        ("krumsiek11_augmented_v0-8.h5ad", {}, "cell_type", (640, 11)),
    ],
)
def test_load_expression_reads_published_formats(
    workspace, data_directory, matrix_name, file_names, label, expected_shape
):
    directory = data_directory / "expression_formats"
    files = {option: directory / file_name for option, file_name in file_names.items()}
    examples = workspace.load_expression(
        "d", directory / matrix_name, label=label, scale="log", **files
    )
    assert (examples["label"].count(), workspace.sql("from features").height) == expected_shape
    assert examples["label"].n_unique() > 1


def test_load_expression_refers_a_sequencing_series_to_its_counts(workspace, data_directory):
    path = data_directory / "expression_formats" / "GSE52778_series_matrix.txt"
    with pytest.raises(InputError, match="supplementary"):
        workspace.load_expression("d", path)


@pytest.mark.parametrize(
    ("file_name", "gene_count"), [("kegg_2025_edges.tsv.gz", 4910), ("kegg_2014_symbols.sif", 3336)]
)
def test_load_pathways_reads_kegg_graphs(workspace, data_directory, file_name, gene_count):
    genes = workspace.load_pathways("g", data_directory / "pathways" / file_name)
    assert genes["gene"].n_unique() == gene_count


@pytest.mark.slow
def test_fisher_and_bpfs_match_their_reference_implementations(data_directory):
    directory = data_directory / "expression" / "golub_multtest"
    X = pl.read_csv(directory / "matrix.tsv.gz", separator="\t")[:, 1:].to_numpy().T
    y = (pl.read_csv(directory / "samples.tsv", separator="\t")["label"] == "AML").to_numpy() * 1
    candidates = reference_selectors.find_fisher_candidates(X, y)
    expected = reference_selectors.run_forward_search(X, y, candidates, 1e-9)
    assert FisherSelector().fit(X, y).tables_["fisher_steps"]["feature"].tolist() == expected
    picks = BPFSSelector(size=40, subsamples=1).fit(X, y).tables_["bpfs_picks"]["feature"].tolist()
    X, (rows,) = StandardScaler().fit_transform(X), draw_subsamples(y, 1, 0)
    expected = reference_selectors.select_bpfs_features(X[rows], y[rows], picks[0], 40, tol=1e-9)
    assert picks == expected


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ttest", "fisher", "bpfs", "irelief"])
def test_evaluate_finds_lymphoma_outcome_no_better_than_chance(workspace, data_directory, method):
    load_cohort(workspace, data_directory, "shipp_dlbcl_outcome", scale="log")
    workspace.select(method, "shipp_dlbcl_outcome", name="s")
    workspace.evaluate("s", repeats=1)
    assert read_verdict(workspace).startswith("no better than chance")


@pytest.mark.slow
def test_evaluate_finds_the_patients_in_both_breast_cohorts_by_profile(workspace, data_directory):
    load_cohort(workspace, data_directory, "breast_vantveer")
    load_cohort(workspace, data_directory, "breast_nki")
    gene_list = data_directory / "expression" / "signatures" / "vantveer_gene70.tsv"
    assert workspace.load_signature("s", gene_list, dataset="breast_vantveer").height == 70
    workspace.evaluate("s", on="breast_nki")
    duplicates = dict(workspace.sql("select example, training_example from shared_examples").rows())
    sheet_path = data_directory / "expression" / "breast_nki" / "samples.tsv"
    sheet = pl.read_csv(sheet_path, separator="\t", null_values="NA")
    known_duplicates = dict(sheet.select("sample", "vantveer_sample").drop_nulls().rows())
    assert known_duplicates.items() < duplicates.items()
    assert set(duplicates) <= set(sheet.filter(independent_of_vantveer=0)["sample"])
