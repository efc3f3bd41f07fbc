"""Reference implementations of the expression selectors, with scikit-learn, networkx and NumPy.

The tests use them as oracles, and the benchmarks as baselines. Samples are in rows, and `tol` is
the tolerance of scikit-learn's `SVC`.
"""

import networkx as nx
import numpy as np
from scipy.special import logsumexp, softmax
from sklearn.feature_selection import f_classif
from sklearn.metrics import mutual_info_score
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

# scikit-learn's SVM is exact only to its tolerance, so comparisons with it need a small one.
STRICT_SVM_TOLERANCE = 1e-9


def count_leave_one_out_errors(gram, y, max_errors, tol):
    """Count an SVM's leave-one-out errors, stopping at `max_errors`."""
    error_count = 0
    for index in range(len(y)):
        is_training = np.arange(len(y)) != index
        svm = SVC(kernel="precomputed", tol=tol)
        svm.fit(gram[np.ix_(is_training, is_training)], y[is_training])
        error_count += svm.predict(gram[index : index + 1, is_training])[0] != y[index]
        if error_count >= max_errors:
            break
    return error_count


def find_fisher_candidates(X, y):
    """Sort genes by F statistic, dropping those correlated with a better one in all classes."""
    order = np.argsort(-f_classif(X, y)[0], kind="stable")
    is_correlated = np.ones((len(order),) * 2, bool)
    for label in np.unique(y):
        is_correlated &= np.abs(np.corrcoef(X[y == label][:, order].T)) > 0.8
    return order[~np.tril(is_correlated, -1).any(axis=1)]


def run_forward_search(X, y, candidates, tol=1e-3):
    """Return the `candidates` that, added in order, lower the leave-one-out error count."""
    X = StandardScaler().fit_transform(X)
    selected, gram, min_errors = [], 0, len(y) + 1
    for gene in candidates:
        new_gram = gram + np.outer(X[:, gene], X[:, gene])
        if (error_count := count_leave_one_out_errors(new_gram, y, min_errors, tol)) < min_errors:
            selected.append(gene)
            gram, min_errors = new_gram, error_count
            if not error_count:
                break
    return selected


def compute_binned_mutual_information(values, y):
    """Return the mutual information between `y` and three equal-frequency bins of `values`."""
    smaller_counts = (values[:, None] > values).sum(axis=1)
    return mutual_info_score(3 * smaller_counts // len(y), y)


def compute_influence(graph, source, target, unresolved_influence):
    """Return the influence between the genes `source` and `target`."""
    if source not in graph or target not in graph:
        return unresolved_influence
    if not nx.has_path(graph, source, target):
        return 0
    return 2.0 ** (1 - nx.shortest_path_length(graph, source, target))


def select_bpfs_features(X, y, first_gene, size, compute_total_influence=None, tol=1e-3):
    """Return the genes that BPFS adds, in order, on one subsample of the standardized matrix."""
    selected, gram = [first_gene], 0
    while len(selected) < size:
        gram = gram + np.outer(X[:, selected[-1]], X[:, selected[-1]])
        svm = SVC(kernel="precomputed", tol=tol).fit(gram, y)
        multipliers = np.zeros(len(y))
        multipliers[svm.support_] = svm.dual_coef_[0]
        powers = np.abs(multipliers @ X)
        powers[selected] = -1
        if compute_total_influence is None:
            selected.append(powers.argmax())
        else:
            shortlist = np.argsort(-powers)[: min(10, len(powers) - len(selected))]
            selected.append(
                min(shortlist, key=lambda gene: compute_total_influence(gene, selected))
            )
    return selected


def compute_irelief_weights(X, y, sigma=2.0, tolerance=1e-4, dtype=np.float64):
    """Return the I-RELIEF weights, from precomputed differences of all pairs of samples."""
    X = MinMaxScaler().fit_transform(X).astype(dtype)
    n_samples, pairs = len(y), np.triu_indices(len(y), 1)
    differences = np.concatenate([np.abs(X[row + 1 :] - X[row]) for row in range(n_samples)])
    is_hit, weights = y == y[:, None], np.full(X.shape[1], X.shape[1] ** -0.5)
    for _ in range(100):
        log_kernel = np.full((n_samples, n_samples), -np.inf)
        log_kernel[pairs] = log_kernel.T[pairs] = -(differences @ weights.astype(dtype)) / sigma
        hits, misses = np.where(is_hit, log_kernel, -np.inf), np.where(is_hit, -np.inf, log_kernel)
        inlier_probabilities = np.exp(logsumexp(hits, axis=1) - logsumexp(log_kernel, axis=1))
        coefficients = inlier_probabilities[:, None] * (
            softmax(misses, axis=1) - softmax(hits, axis=1)
        )
        margins = np.maximum((coefficients + coefficients.T)[pairs].astype(dtype) @ differences, 0)
        previous_weights, weights = weights, margins / np.linalg.norm(margins)
        if np.linalg.norm(weights - previous_weights) < tolerance:
            break
    return weights
