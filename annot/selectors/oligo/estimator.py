"""The scikit-learn estimator of `annot select oligo`."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from annot.errors import InputError
from annot.genome.encoding import encode_by_position, list_kmers
from annot.numeric.arrays import Float64Array
from annot.selectors.estimator_base import BaseSelector
from annot.selectors.oligo.algorithm import Oligo, OligoSummary
from annot.selectors.oligo.model import OligoModel
from annot.sequences.feature_sets import compute_features


class OligoSelector(ClassifierMixin, BaseSelector):
    """Rank k-mers and classify sequences in two classes, as `annot select oligo` does.

    Unlike for the other selectors, `X` is a list or one column of sequences of equal length. The
    features are all k-mers, ordered by length and then alphabetically.

    Args:
        size: The number of k-mers to select. By default, all.
        k: The k-mer length, or a range such as `"1-6"`, up to 7.
        sigma: The positional uncertainty of a k-mer, in bases; infinity gives the spectrum kernel.
            By default it is tuned for a single length; for a range, it is 0.5 up to dimers and 1
            for longer k-mers.
        runs: The number of random splits to tune on and average over. By default 50, or 1 above
            4,000 sequences.
        random_state: An integer, which gives the same ranking as `--seed`; or a
            `numpy.random.RandomState`, or None for NumPy's global one, from which a seed is drawn.
        n_jobs: The number of threads, which does not change the result. None or -1 uses all cores.

    Attributes:
        scores_: The norm of each k-mer's weight function.
        ranking_: The rank of each k-mer; 1 is best.
        n_selected_: The number of k-mers that `transform` returns.
        length_: The length of the sequences.
        model_: The classifier, trained on all sequences with the median hyperparameters.
        tables_: The views `oligo_weights` and `oligo_runs`, each a dict of arrays by column name.
            K-mers are given as indices into `scores_`.
        summary_: A dict with the `solver`, and the median `sigmas` and `ridge` penalty.
        classes_: The sorted class labels.
    """

    _algorithm_class = Oligo
    _requires_two_classes = True

    def __init__(
        self,
        *,
        size: int | None = None,
        k: str | int = Oligo.k,
        sigma: float | None = None,
        runs: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.k = k
        self.sigma = sigma
        self.runs = runs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rank the k-mers, and train the classifier.

        Args:
            X: A list or one column of DNA or RNA sequences of equal length.
            y: The class label of each sequence.
            groups: The group of each sequence. Tuning keeps a group on one side of each split.

        Returns:
            This estimator.

        Raises:
            ValueError: A parameter is invalid, or the method does not support the data.
        """
        sequences, labels = _parse_sequences(X), column_or_1d(y)
        check_consistent_length(sequences, labels)
        self._fit_validated(sequences, labels, groups)
        self.length_ = len(sequences[0])
        summary = OligoSummary.from_json_object(self.summary_)
        self.model_ = OligoModel.fit(
            self._encode_sequences(X),
            self._encode_labels(labels),
            Oligo(**self._get_algorithm_options()).kmer_lengths,
            list(map(float, summary.sigmas)),
            summary.ridge,
        )
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Return each selected k-mer's contribution to the score of each sequence in `X`.

        The result is a sparse array of shape (n_sequences, n_selected_).
        """
        selected = self.get_support(indices=True)
        return self.model_.compute_contributions(self._encode_sequences(X))[selected].T.tocsr()

    def decision_function(self, X: ArrayLike) -> Float64Array:
        """Return the score of each sequence in `X`; a positive score predicts `classes_[1]`.

        An unselected k-mer contributes its mean over the training sequences.
        """
        is_selected = self.get_support()
        if is_selected.all():
            return self.model_.score_sequences(self._encode_sequences(X))
        return self.transform(X).sum(axis=1) + self.model_.mean_contributions[~is_selected].sum()

    def predict(self, X: ArrayLike) -> NDArray:
        """Return the predicted class label of each sequence in `X`."""
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the selected k-mers in the order of `transform`, ignoring `input_features`."""
        kmers = [kmer for k in self.model_.kmer_lengths for kmer in list_kmers(k)]
        return np.array(kmers, object)[self.get_support()]

    def _build_matrix(self, values: Any) -> Any:
        feature_set = Oligo(**self._get_algorithm_options()).feature_set
        return compute_features(values, feature_set, None).bits

    def _encode_sequences(self, X: ArrayLike) -> NDArray[np.uint8]:
        """Check the lengths of the sequences, and return their base codes by position."""
        check_is_fitted(self)
        sequences = _parse_sequences(X)
        if (sequences.str.len_bytes() != self.length_).any():
            raise InputError(f"every sequence must have {self.length_:,} bases")
        return encode_by_position(sequences)


def _parse_sequences(X: ArrayLike) -> pl.Series:
    """Validate `X`, and return its sequences in upper case with T for U."""
    elements = np.asarray(X, object)
    if (
        not elements.ndim
        or elements.size != len(elements)
        or not elements.size
        or not all(isinstance(element, str) for element in elements.flat)
    ):
        raise InputError("X must be a list or one column of sequences, as strings")
    sequences = pl.Series(elements.ravel().tolist()).str.to_uppercase().str.replace_all("U", "T")
    if len(invalid := sequences.filter(sequences.str.contains("[^ACGTNRYKMSWBDHV]"))):
        raise InputError(f"{invalid[0][:40]!r} has a character that is not an IUPAC base code")
    return sequences
