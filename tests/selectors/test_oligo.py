"""Oligo kernels against the double loop that defines them, and `select oligo`."""

import math
import random

import numpy as np
import polars as pl
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score

from annot import InputError, UsageError
from annot.genome.encoding import list_kmers
from annot.selectors import OligoSelector
from annot.selectors.oligo import algorithm
from annot.selectors.oligo.kernel import OligoKernel
from annot.selectors.oligo.model import LAMBDAS, KernelSum, OligoModel, compute_markov_log_odds
from annot.sequences.feature_sets import compute_features


def make_windows(seed, count, length=24):
    """Return sequences and alternating classes. Most positives have GGA near position 8."""
    rng, sequences = random.Random(seed), []
    for index in range(count):
        sequence, offset = "".join(rng.choices("ACGT" * 20 + "N", k=length)), rng.randint(6, 8)
        if index % 2 and index % 16 != 1:
            sequence = sequence[:offset] + "GGA" + sequence[offset + 3 :]
        sequences.append(sequence)
    return sequences, np.arange(count) % 2


def encode_bases(sequences):
    return compute_features(pl.Series(sequences), "oligos:1-1", None).bits.base_codes


def find_kmers(sequence, k):
    """Return the unambiguous k-mers of `sequence` by position."""
    kmers = {start: sequence[start : start + k] for start in range(len(sequence) - k + 1)}
    return {start: kmer for start, kmer in kmers.items() if "N" not in kmer}


def compute_reference_kernel(first, second, k, sigma):
    second_kmers = find_kmers(second, k)
    return sum(
        math.exp(-((first_position - second_position) ** 2) / (4 * sigma**2))
        for first_position, first_kmer in find_kmers(first, k).items()
        for second_position, second_kmer in second_kmers.items()
        if first_kmer == second_kmer
    )


def compute_reference_gram(sequences, k, sigma):
    gram = np.array(
        [
            [compute_reference_kernel(first, second, k, sigma) for second in sequences]
            for first in sequences
        ]
    )
    return gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))


@pytest.mark.parametrize(("k", "sigma"), [(1, 0.5), (2, math.inf), (3, 2), (6, 1)])
def test_oligo_kernel_matches_double_loop(k, sigma):
    sequences, _ = make_windows(0, 37)
    kernel = OligoKernel.from_codes(encode_bases(sequences), k, sigma)
    expected = compute_reference_gram(sequences, k, sigma)
    assert kernel.compute_gram_matrix() == pytest.approx(expected, abs=1e-5)
    weights = np.random.default_rng(0).normal(size=20)
    scores = kernel.score_sequences(kernel.build_score_table(weights))
    assert scores == pytest.approx(expected[:, :20] @ weights, abs=1e-5)


def test_oligo_model_scores_match_kernel_ridge():
    (sequences, y), kmer_lengths, sigmas = make_windows(1, 50), [2, 3], [0.5, 1.5]
    gram = sum(
        compute_reference_gram(sequences, k, sigma)
        for k, sigma in zip(kmer_lengths, sigmas, strict=True)
    )
    oracle = KernelRidge(alpha=0.3, kernel="precomputed").fit(gram[:35, :35], 2 * y[:35] - 1)
    model = OligoModel.fit(encode_bases(sequences[:35]), y[:35], kmer_lengths, sigmas, 0.3)
    expected, test_codes = oracle.predict(gram[35:, :35]), encode_bases(sequences[35:])
    assert model.score_sequences(test_codes) == pytest.approx(expected, abs=1e-3)
    assert model.compute_contributions(test_codes).sum(axis=0) == pytest.approx(expected, abs=1e-3)


def test_compute_weight_functions_matches_sum_of_gaussians():
    sequences, _ = make_windows(2, 10)
    weights, expected = np.random.default_rng(0).normal(size=10), np.zeros((16, 23))
    for sequence, weight in zip(sequences, weights, strict=True):
        norm = compute_reference_kernel(sequence, sequence, 2, 1.5) ** 0.5
        for position, kmer in find_kmers(sequence, 2).items():
            gaussian = np.exp(-((np.arange(23) - position) ** 2) / (2 * 1.5**2))
            expected[list_kmers(2).index(kmer)] += weight * gaussian / norm
    kernel = OligoKernel.from_codes(encode_bases(sequences), 2, 1.5)
    assert kernel.compute_weight_functions(weights) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("with_gram", [True, False])
def test_tune_lambda_matches_grid_search(with_gram):
    sequences, y = make_windows(3, 120)
    base_codes, signs = encode_bases(sequences), 2.0 * y - 1
    gram = OligoKernel.from_codes(base_codes, 3, 1).compute_gram_matrix()
    errors = []
    for lambda_ in LAMBDAS:
        oracle = KernelRidge(alpha=70 * lambda_, kernel="precomputed")
        oracle.fit(gram[:70, :70], signs[:70])
        errors.append(((oracle.predict(gram[70:, :70]) > 0) != y[70:]).mean())
    kernel_sum = KernelSum.from_codes(base_codes, [3], [1], with_gram=with_gram)
    error, _, best_lambda = kernel_sum.tune_lambda(signs, np.arange(70), np.arange(70, 120))
    assert error == min(errors) == errors[LAMBDAS.tolist().index(best_lambda)]


def test_oligo_gram_and_table_solvers_give_same_scores(monkeypatch):
    sequences, y = make_windows(4, 200)
    with_gram = OligoSelector(k="1-4", runs=3).fit(sequences, y)
    monkeypatch.setattr(algorithm, "MAX_GRAM_EXAMPLES", 0)
    monkeypatch.delattr(OligoKernel, "compute_gram_matrix")
    with_tables = OligoSelector(k="1-4", runs=3, n_jobs=1).fit(sequences, y)
    assert (with_gram.summary_["solver"], with_tables.summary_["solver"]) == ("gram", "tables")
    assert with_tables.scores_ == pytest.approx(with_gram.scores_, rel=0.01)


@pytest.mark.parametrize("order", [0, 1])
def test_compute_markov_log_odds_matches_kmer_counts(order):
    (sequences, y), k = make_windows(5, 40, 12), order + 1
    expected = []
    for sequence in sequences[30:]:
        log_likelihoods = np.zeros(2)
        for label in (0, 1):
            training_kmers = [find_kmers(training, k) for training in sequences[label:30:2]]
            for position, kmer in find_kmers(sequence, k).items():
                observed = [kmers[position] for kmers in training_kmers if position in kmers]
                probability = (observed.count(kmer) + 1) / (len(observed) + 4**k)
                log_likelihoods[label] += np.log(probability)
        expected.append(log_likelihoods[1] - log_likelihoods[0])
    log_odds = compute_markov_log_odds(
        encode_bases(sequences[:30]), y[:30], encode_bases(sequences[30:]), order
    )
    assert log_odds == pytest.approx(expected)


def test_oligo_selector_classifies_better_than_spectrum_kernel():
    sequences, y = make_windows(6, 240, 60)
    positional_accuracy, spectrum_accuracy = (
        cross_val_score(OligoSelector(k=3, sigma=sigma, runs=2), sequences, y, cv=3).mean()
        for sigma in (1, math.inf)
    )
    assert positional_accuracy > 0.75
    assert positional_accuracy > spectrum_accuracy + 0.05


def test_oligo_selector_of_size_one_selects_inserted_kmer():
    sequences, y = make_windows(6, 240, 60)
    selector = OligoSelector(k=3, size=1, runs=2).fit(sequences, y)
    assert selector.get_feature_names_out().tolist() == ["GGA"]
    assert selector.transform(sequences).shape == (240, 1)
    assert selector.score(sequences, y) > 0.8


@pytest.mark.slow
def test_select_oligo_signature_can_be_evaluated_and_applied(workspace, write_file):
    for name, seed in (("d", 7), ("new", 8)):
        sequences, y = make_windows(seed, 200)
        table = pl.DataFrame({"sequence": sequences, "label": y}).write_csv()
        workspace.load_sequences(name, write_file("t.csv", table), label="label")
    assert workspace.select("oligo", "d", name="s", k=3, runs=4)["feature"][0] == "GGA"
    assert workspace.sql("select arg_max(shift, weight) from oligo_weights").item() == 8
    for estimates in (workspace.evaluate("s", repeats=1), workspace.evaluate("s", on="new")):
        auc_rows = estimates.filter(metric="auc").sort("n_features").unique("subject", keep="last")
        aucs = dict(auc_rows["subject", "value"].rows())
        assert aucs["signature"] > 0.85
        assert min(aucs["markov0"], aucs["markov1"]) > 0.6
    assert (workspace.predict("s", "new")["predicted"].cast(int).to_numpy() == y).mean() > 0.8
    workspace.select("oligo", "d", name="s", k=1, runs=4, sigma=math.inf)
    workspace.evaluate("s", protocol="holdout")
    assert "spectrum" in workspace.evaluate("s", protocol="paper")["subject"]
    assert workspace.sql("select bool_and(json_valid(parameters)) from runs").item()


@pytest.mark.slow
def test_predict_with_oligo_trims_wider_windows_and_rejects_narrower(workspace_with_signature):
    workspace = workspace_with_signature
    workspace.select("oligo", "sites", name="o", k="1-2", runs=1)
    workspace.sites("wide", genome="toy", kind="acceptor", flank=9)
    assert workspace.predict("o", "wide").height
    workspace.sites("narrow", genome="toy", kind="acceptor", flank=4)
    with pytest.raises(InputError, match=r"from -6 to \+6"):
        workspace.predict("o", "narrow")


@pytest.mark.parametrize(
    "options", [{"k": "8"}, {"k": "3-2"}, {"sigma": 0}, {"features": "dimers"}]
)
@pytest.mark.slow
def test_select_oligo_rejects_invalid_option(workspace_with_signature, options):
    with pytest.raises(UsageError):
        workspace_with_signature.select("oligo", "sites", name="o", **options)


@pytest.mark.slow
def test_select_oligo_reproduces_published_results_on_verified_starts(workspace, data_directory):
    genome_directory = data_directory / "genomes" / "ecoli_k12"
    workspace.load_genome(
        "g", genome_directory.glob("*.fna.gz"), genome_directory / "verified.gff.gz"
    )
    class_counts = workspace.sites("d", genome="g", kind="tis")["positive"].value_counts()
    assert class_counts["count"].sort().to_list() == [769, 924]
    ranking = workspace.select("oligo", "d", name="s", k=3, runs=10)
    assert set(ranking["feature"][:4]) == {"ATG", "AGG", "GAG", "GGA"}
    query = "select feature, arg_max(shift, weight) from oligo_weights group by all"
    peak_shifts = dict(workspace.sql(query).rows())
    assert peak_shifts["ATG"] == 0
    assert all(-13 <= peak_shifts[trimer] <= -8 for trimer in ("AGG", "GAG", "GGA"))
    errors = dict(workspace.evaluate("s", protocol="paper")["subject", "value"].rows())
    published_percentages = {"signature": 8.9, "markov0": 11.4, "markov1": 11.3, "spectrum": 44.6}
    for subject, published_percentage in published_percentages.items():
        assert 100 * errors[subject] < published_percentage + 1.5
