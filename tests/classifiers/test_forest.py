"""The compiled random forest, compared with NumPy reference implementations and scikit-learn."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from annot.classifiers.forest import RandomForest, compute_z_scores, growth
from annot.classifiers.forest.trees import COLUMN, LEFT, RIGHT, THRESHOLD
from annot.datasets.bit_matrix import BitMatrix, pack_bits
from annot.datasets.value_matrix import ValueMatrix
from annot.numeric.random import derive_stream
from tests.support.paths import REPOSITORY_ROOT
from tests.support.waiting import TIMEOUT_SECONDS

FEATURE_TYPES = ["binary", "real"]


def make_examples(feature_type, seed, n_examples, n_features, n_classes=2):
    """Return X and y, where the first three columns of X depend on the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_examples)
    X = rng.normal(size=(n_examples, n_features))
    X[:, :3] += y[:, None]
    return (X > 0.8 if feature_type == "binary" else X.round(1)), y


def create_forest(X, y):
    if X.dtype == bool:
        return RandomForest.from_matrix(BitMatrix(pack_bits(X.T.copy()), len(X)), y)
    return RandomForest.from_matrix(ValueMatrix(X.T.copy()), y)


def grow_one_tree(X, y, seed):
    data, tree = create_forest(X, y)._allocate_buffers(np.arange(X.shape[1]), 0, np.uint64(0))
    node_count = growth.grow_tree(data, tree, y, np.argsort(y, kind="stable"), np.uint64(seed))
    return data, tree, node_count


@numba.njit
def redraw_candidates(tree, seed, node):
    tree.candidate_tags[:] = 0
    growth._draw_candidates(tree, derive_stream(seed, node))
    return tree.candidates.ravel()[: tree.candidate_count].copy()


@numba.njit
def sample_permutation_losses(data, tree, node_count, draw_count):
    losses = np.zeros((draw_count, data.column_count), np.int32)
    for draw in range(draw_count):
        stream = derive_stream(np.uint64(1), draw)
        growth._compute_permutation_losses(data, tree, node_count, stream, losses[draw])
    return losses


def get_threshold_value(X, nodes, node):
    """Return the highest value that goes left at `node`."""
    return np.unique(X[:, nodes[node, COLUMN]])[nodes[node, THRESHOLD]]


def compute_gini_purity(weights, y, goes_left):
    class_weights = (np.bincount(y[side], weights[side]) for side in (goes_left, ~goes_left))
    return sum((counts**2).sum() / counts.sum() for counts in class_weights)


@pytest.mark.parametrize("feature_type", FEATURE_TYPES)
@pytest.mark.parametrize(
    ("n_examples", "n_features", "n_classes"),
    [(7, 2, 2), (90, 10, 3), (60, 1100, 2), (1100, 30, 4), (20, 9000, 2)],
)
def test_grow_tree_chooses_the_best_candidate_split(
    feature_type, n_examples, n_features, n_classes
):
    X, y = make_examples(feature_type, n_examples, n_examples, n_features, n_classes)
    _, tree, node_count = grow_one_tree(X, y, 5)
    weights, root = tree.draw_counts[:n_examples], tree.n_classes
    assert weights.sum() == n_examples
    node_rows = {root: np.flatnonzero(weights)}
    for node in range(root, node_count):
        rows, (column, left, right) = node_rows[node], tree.nodes[node, [COLUMN, LEFT, RIGHT]]
        candidates = redraw_candidates(tree, np.uint64(5), node)
        assert len(set(candidates)) == int(n_features**0.5)
        purities = [
            compute_gini_purity(weights[rows], y[rows], X[rows, candidate] <= value)
            for candidate in candidates
            for value in np.unique(X[rows, candidate])[:-1]
        ]
        if not purities:
            class_sizes = np.bincount(y[rows], weights[rows])
            assert left == right
            assert class_sizes[left] == class_sizes.max()
            continue
        values, threshold = X[:, column] * 1.0, get_threshold_value(X, tree.nodes, node)
        goes_left = values[rows] <= threshold
        assert column in candidates
        purity = compute_gini_purity(weights[rows], y[rows], goes_left)
        assert purity == pytest.approx(max(purities))
        midpoint = (values[rows][goes_left].max() + values[rows][~goes_left].min()) / 2
        assert threshold - 1e-6 <= midpoint <= values[values > threshold].min() + 1e-6
        for child, child_rows in ((left, rows[goes_left]), (right, rows[~goes_left])):
            node_rows[child] = child_rows
            child_classes = set(y[child_rows])
            assert (child_classes == {child}) if child < root else (len(child_classes) > 1)


@pytest.mark.parametrize("feature_type", FEATURE_TYPES)
@pytest.mark.parametrize(("n_examples", "n_classes"), [(80, 2), (1100, 3)])
def test_permutation_losses_match_explicit_permutations(feature_type, n_examples, n_classes):
    X, y = make_examples(feature_type, 0, n_examples, 6, n_classes)
    data, tree, node_count = grow_one_tree(X, y, 1)
    is_out_of_bag, nodes = tree.draw_counts[:n_examples] == 0, tree.nodes[:node_count]
    thresholds = np.array([get_threshold_value(X, nodes, node) for node in range(node_count)])

    def count_correct(rows):
        current = np.full(len(rows), n_classes)
        while (current >= n_classes).any():
            goes_right = rows[np.arange(len(rows)), nodes[current, COLUMN]] > thresholds[current]
            current = np.where(current >= n_classes, nodes[current, LEFT + goes_right], current)
        return (current == y[is_out_of_bag]).sum()

    losses, rng = sample_permutation_losses(data, tree, node_count, 4000), np.random.default_rng(0)
    for column in range(6):
        rows, expected = X[is_out_of_bag], []
        correct_count = count_correct(rows)
        for _ in range(400):
            rng.shuffle(rows[:, column])
            expected.append(correct_count - count_correct(rows))
        mean, deviation = np.mean(expected), np.std(expected)
        assert losses[:, column].mean() == pytest.approx(mean, abs=0.2 * deviation + 0.01)
        assert losses[:, column].std() == pytest.approx(deviation, rel=0.15, abs=0.05)
    assert losses.mean() > 0


@pytest.mark.parametrize("feature_type", FEATURE_TYPES)
def test_shadows_are_uniform_permutations(feature_type):
    X, y = make_examples(feature_type, 0, 70, 2)
    data, _ = create_forest(X, y)._allocate_buffers(np.arange(2), 4000, np.uint64(3))
    if feature_type == "binary":
        columns = np.unpackbits(data.by_example, axis=1, count=4002, bitorder="little").T
        assert np.array_equal(columns[:2], X.T)
    else:
        columns = data.ranks
    assert np.array_equal(np.sort(columns[2:]), np.tile(np.sort(columns[:2]), (2000, 1)))
    z_scores = (columns[2::2].mean(axis=0) - columns[0].mean()) / columns[0].std() * 2000**0.5
    assert 0.7 < z_scores.std() < 1.3


@pytest.mark.parametrize("feature_type", FEATURE_TYPES)
def test_count_votes_agrees_with_scikit_learn(feature_type):
    X, y = make_examples(feature_type, 0, 600, 16, 3)
    oracle = RandomForestClassifier(300, oob_score=True, random_state=0).fit(X[:400], y[:400])
    for forest, expected in [
        (create_forest(X[:400], y[:400]), oracle.oob_decision_function_),
        (create_forest(X, y[:400]), oracle.predict_proba(X[400:])),
    ]:
        votes = forest.count_votes(np.arange(16), np.random.default_rng(0), 500)
        assert np.abs(votes / votes.sum(axis=0) - expected.T).mean() < 0.05


def test_compute_z_scores_divides_the_mean_by_its_standard_error():
    losses = np.array([[3, 0, -1], [5, 0, 1], [1, 0, -4], [0, 0, 1]])
    z_scores = compute_z_scores(np.stack([losses.sum(axis=0), (losses**2).sum(axis=0)]), 4)
    varying = losses[:, ::2]
    assert z_scores[::2] == pytest.approx(varying.mean(axis=0) / np.sqrt(varying.var(axis=0) / 4))
    assert z_scores[1] == 0


def print_loss_sums():
    for feature_type in FEATURE_TYPES:
        forest = create_forest(*make_examples(feature_type, 0, 200, 700))
        rng = np.random.default_rng(0)
        print(forest.sum_permutation_losses(np.arange(700), 700, rng, range(20)).tolist())


@pytest.mark.slow
def test_sum_permutation_losses_is_identical_without_vector_extensions():
    native, generic = (
        subprocess.check_output(
            [sys.executable, "-c", f"import {__name__} as module; module.print_loss_sums()"],
            cwd=REPOSITORY_ROOT,
            env=os.environ | cpu_override,
            timeout=TIMEOUT_SECONDS,
        )
        for cpu_override in ({}, {"NUMBA_CPU_NAME": "generic"})
    )
    assert native == generic
