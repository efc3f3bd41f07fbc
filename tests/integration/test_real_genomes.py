"""The splice site study on public genomes, from loading to feature selection."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.svm import LinearSVC

import annot
from annot.classifiers.svm import coordinate_descent
from annot.selectors.fitness import compute_subset_fitness
from tests.support.all_commands import assert_same_tables
from tests.support.fitness import compute_sklearn_fitness, train_naive_bayes_folds
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.synthetic_features import compute_site_features

pytestmark = pytest.mark.slow


def find_chr1_file(data_directory, pattern):
    (path,) = (data_directory / "genomes" / "athaliana_chr1").glob(pattern)
    return path


def run_study(data_directory, store_path, jobs):
    """Select donor and acceptor features on Arabidopsis chromosome 1; return the workspace."""
    workspace = annot.open(store_path)
    paths = (find_chr1_file(data_directory, pattern) for pattern in ("*.fna.gz", "*.gff.gz"))
    workspace.load_genome("ath", *paths, jobs=jobs)
    for kind in ("donor", "acceptor"):
        workspace.sites(f"{kind}s", genome="ath", kind=kind, jobs=jobs)
        workspace.select("eda", f"{kind}s", name=kind, jobs=jobs)
    return workspace


@pytest.fixture(scope="module")
def study_workspace(data_directory, tmp_path_factory):
    return run_study(data_directory, tmp_path_factory.mktemp("arabidopsis"), jobs=2)


def read_acceptor_features(workspace):
    """Return the bit matrix and the labels of the acceptor dataset."""
    examples = workspace.sql("from examples where dataset = 'acceptors'")
    matrix = compute_site_features(examples["sequence"], "dimers")
    return matrix.bits, examples["positive"].to_numpy()


def test_load_genome_gives_the_same_introns_from_gff3_and_gtf(
    study_workspace, data_directory, workspace
):
    paths = (find_chr1_file(data_directory, pattern) for pattern in ("*.gtf.gz", "*.fna.gz"))
    workspace.load_genome("ath", *paths)
    introns = workspace.sql("from introns")
    assert introns.height == 36_402
    assert introns.equals(study_workspace.sql("from introns"))


def test_sites_windows_match_the_genome_and_contain_their_dinucleotide(study_workspace):
    groups = study_workspace.sql("""
        select dataset, strand, label, count(*) as example_count,
            bool_and(bases(genome, contig, start_pos, end_pos, strand) = sequence),
            list(distinct sequence[51:52]),
            list(distinct bases(genome, contig, left_pos, left_pos + 1, strand))
        from examples,
            (select position - ((dataset = 'donors') != (strand = '+'))::int as left_pos)
        group by all
    """)
    assert groups.height == 8
    for dataset, _, _, _, matches_genome, in_window, at_position in groups.iter_rows():
        assert matches_genome
        assert in_window == at_position == ["GT" if dataset == "donors" else "AG"]
    assert groups.filter(label="1")["example_count"].sum() == 6000
    assert groups["example_count"].sum() == 42_000


def test_select_eda_reproduces_the_published_features(study_workspace):
    def read_top_features(signature):
        query = "select feature from signatures where signature = ? and rank <= 20"
        return set(study_workspace.sql(query, [signature])["feature"])

    assert read_top_features("acceptor") >= {"C@-1", "G@+1"}
    assert read_top_features("donor") >= {"G@-1", "AG@-2", "A@+1", "G@+3"}
    upstream_ag_score = study_workspace.sql("""
        select avg(score) from signatures
        where signature = 'acceptor' and kmer = 'AG' and shift between -20 and -4
    """)
    assert upstream_ag_score.item() >= 0.75


def test_compute_subset_fitness_equals_scikit_learn_at_full_size(study_workspace):
    bits, y = read_acceptor_features(study_workspace)
    X = bits.to_dense()
    model, folds = train_naive_bayes_folds(X, y)
    subsets = np.random.default_rng(0).random((4, X.shape[1])) < [[0.05], [0.3], [0.5], [0.9]]
    expected = [compute_sklearn_fitness(X, y, folds, subset) for subset in subsets]
    np.testing.assert_allclose(compute_subset_fitness(model, subsets), expected, rtol=1e-12)


def test_train_svm_batches_equals_liblinear_at_full_size(study_workspace):
    bits, y = read_acceptor_features(study_workspace)
    folds, X = np.arange(len(y)) % 5, sparse.csr_array(bits.to_dense()).astype(float)
    svm_folds = coordinate_descent.SvmFolds.from_matrix(
        bits, y, folds, coordinate_descent.get_default_cost(bits, y)
    )
    subsets = np.random.default_rng(0).random((2, bits.n_features)) < 0.5
    expected_scores = np.zeros((2, 5))
    for fold, batch in coordinate_descent.train_svm_batches(bits, subsets, svm_folds.problems):
        for lane, subset in enumerate(subsets):
            X_subset, is_test = X[:, subset], folds == fold
            oracle = LinearSVC(loss="hinge", C=0.005, tol=1e-3, max_iter=10**5)
            oracle.fit(X_subset[~is_test], y[~is_test])
            weights = batch.examples.state[:-1, lane][subset[subsets.any(axis=0)]]
            assert np.corrcoef(weights, oracle.coef_[0])[0, 1] > 0.99
            expected_scores[lane, fold] = f1_score(y[is_test], oracle.predict(X_subset[is_test]))
    np.testing.assert_allclose(
        compute_subset_fitness(svm_folds, subsets), expected_scores.mean(axis=1), atol=0.01
    )


def test_select_sbe_with_an_svm_keeps_the_donor_consensus(workspace):
    workspace.load_genome("ath", *EXAMPLES_DIRECTORY.glob("arabidopsis.*"))
    workspace.sites("d", genome="ath", kind="donor", positives=300, negatives=1200, flank=20)
    ranking = workspace.select("sbe", "d", name="s", learner="svm", features="nucleotides")
    assert {"G@-1", "G@+3"} <= set(ranking["feature"][:10])


def test_positional_profile_reproduces_the_published_enrichments(study_workspace):
    def compute_enrichment(dataset, kmer):
        """Return the ratio of the k-mer's frequencies in true and in false sites, by shift."""
        query = """
            select shift, sum(frequency) filter (positive) / sum(frequency) filter (not positive)
            from positional_profile(?, ?) group by shift
        """
        return dict(study_workspace.sql(query, [dataset, kmer]).rows())

    acceptors = {kmer: compute_enrichment("acceptors", kmer) for kmer in ("AG", "T", "TG")}
    assert max(acceptors["AG"][shift] for shift in range(-12, -3)) < 0.25
    assert min(acceptors["T"][shift] for shift in range(-20, -2)) > 1.3
    assert np.mean([acceptors["TG"][shift] for shift in range(-20, -3)]) > 1.3
    donor_g = compute_enrichment("donors", "G")
    assert [shift for shift in range(1, 21) if donor_g[shift] > 1] == [3]


def test_study_gives_the_same_tables_on_one_thread(study_workspace, data_directory):
    serial_workspace = run_study(data_directory, "serial", jobs=1)
    assert "signatures" in assert_same_tables(study_workspace.path, serial_workspace.path)


@pytest.mark.parametrize(
    ("species", "annotation_pattern", "intron_count"),
    [
        ("dmelanogaster_chr4", "*.gff.gz", 914),
        ("dmelanogaster_chr4", "*.gtf.gz", 899),
        ("dmelanogaster_chr2R", "*.gtf.gz", 8514),
        ("spombe", "*.gff.gz", 5255),
        ("celegans", "*.gff3.gz", 992),
    ],
)
def test_study_finds_the_donor_consensus_in_other_eukaryotes(
    workspace, data_directory, species, annotation_pattern, intron_count
):
    directory = data_directory / "genomes" / species
    workspace.load_genome("g", directory.glob("*.f*a.gz"), directory.glob(annotation_pattern))
    assert workspace.sql("from introns").height == intron_count
    workspace.sites("s", genome="g", kind="donor")
    assert "G@+3" in workspace.select("eda", "s", name="donor")["feature"][:20]
