"""Ranking k-mers by their weight functions under an oligo kernel (Meinicke et al. 2004).

Each run tunes the kernel width sigma and the regularization lambda on a random split, and refits
on all sequences. A k-mer's weight function gives its weight by position, averaged over the runs.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np

from annot.commands import Summary, declare_option
from annot.datasets.bit_matrix import WindowMatrix
from annot.datasets.folds import assign_stratified_group_folds, count_groups_per_class
from annot.errors import InputError, UsageError
from annot.numeric.arrays import Float64Array, Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.selectors.base import (
    DetailTable,
    FeatureIndices,
    Ranking,
    SelectionAlgorithm,
    TrainingExamples,
    declare_size,
    sort_features,
)
from annot.selectors.oligo.kernel import MAX_K
from annot.selectors.oligo.model import MAX_GRAM_EXAMPLES, KernelSum

SIGMAS = (0.5, 0.75, 1.0, 1.5, 2.0)
PAPER_RUN_COUNT = 50
MAX_LENGTH = 2_000
# The ridge penalty that is best for this many sequences also suits larger datasets.
_MAX_TUNING_EXAMPLES = 20_000
# Three of eight folds validate, which is the paper's ratio of 24% validation to 40% training.
_FOLD_COUNT, _VALIDATION_FOLD_COUNT = 8, 3


@dataclass(frozen=True, kw_only=True)
class OligoSummary(Summary):
    """The hyperparameters with which a signature's classifier is trained.

    Attributes:
        solver: `gram` if the Gram matrix was computed, or `tables` for the matrix-free product.
        sigmas: The median sigma of each k-mer length, as text because JSON has no infinity.
        ridge: The median ridge penalty, which is lambda times the number of tuning examples.
    """

    solver: str
    sigmas: list[str]
    ridge: float


class TuningSplit(NamedTuple):
    """The example indices of one run's training, validation and test sets."""

    training: Int64Array
    validation: Int64Array
    test: Int64Array


class TuningResult(NamedTuple):
    """Hyperparameters with their validation errors. The smaller of two results is the better.

    Attributes:
        error: The misclassification rate.
        squared_error: The mean squared difference between the scores and the labels, +1 or -1.
        sigmas: The kernel width of each k-mer length.
        lambda_: The ridge penalty per training example.
    """

    error: float
    squared_error: float
    sigmas: tuple[float, ...]
    lambda_: float


@dataclass(frozen=True)
class Oligo(SelectionAlgorithm):
    """Weight each k-mer by position, with an oligo kernel. For equal-length windows in two classes.

    A k-mer's score is the norm of its weight function.
    """

    example = "starts --name signals --k 3"

    size: int | None = declare_size("Number of k-mers to select. Default: all.")
    k: str = declare_option(
        "1-6", f"The k-mer length, or a range of lengths, up to {MAX_K}.", "K[-K]"
    )
    sigma: float | None = declare_option(
        None,
        "Positional uncertainty of a k-mer, in bases; inf gives the spectrum kernel. Default: "
        "tuned for a single length; for a range, 0.5 up to dimers and 1 for longer k-mers.",
        "X",
    )
    runs: int | None = declare_option(
        None,
        f"Number of random splits to tune on and average over. Default: {PAPER_RUN_COUNT}, or 1 "
        f"above {MAX_GRAM_EXAMPLES:,} examples.",
        bounds=(1, 1_000),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.kmer_lengths or not 1 <= self.kmer_lengths[0] <= self.kmer_lengths[-1] <= MAX_K:
            raise UsageError(f"k must be like 3 or 1-6, and at most {MAX_K}; not {self.k!r}")
        if self.sigma is not None and not (
            isinstance(self.sigma, Real) and float(self.sigma) >= 0.01
        ):
            raise UsageError(f"sigma must be at least 0.01, or inf; not {self.sigma!r}")

    @property
    def kmer_lengths(self) -> range:
        """The lengths that `k` specifies; empty if `k` is malformed."""
        match = re.fullmatch(r"(\d)(?:-(\d))?", str(self.k))
        return range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)

    @property
    def feature_set(self) -> str:
        """All k-mers of those lengths, with the sequences' bases by position."""
        return f"oligos:{self.kmer_lengths[0]}-{self.kmer_lengths[-1]}"

    def rank(
        self, examples: TrainingExamples, seed: int, executor: Executor, progress: ProgressCallback
    ) -> Ranking:
        """Rank by the norms of the weight functions; see `SelectionAlgorithm.rank`."""
        windows, classes = self._require_windows(examples), examples.classes
        # Called only for its checks, so that a bad size fails before the tuning.
        self.resolve_feature_count(1, windows)
        uses_gram = len(classes) <= MAX_GRAM_EXAMPLES
        run_count = self.runs or (PAPER_RUN_COUNT if uses_gram else 1)
        splits = [_draw_tuning_split(examples, create_rng(seed, run)) for run in range(run_count)]
        results = self.tune_hyperparameters(windows, classes, splits, executor, progress)
        ridges = [
            result.lambda_ * (len(split.training) + len(split.validation))
            for result, split in zip(results, splits, strict=True)
        ]
        full_split = TuningSplit(np.arange(len(classes)), np.arange(0), np.arange(0))
        weight_functions = [
            np.zeros((4**k, len(windows.base_codes) - k + 1)) for k in self.kmer_lengths
        ]
        for kernel_sum, _, fits in self.refit_splits(
            windows, classes, [full_split] * run_count, results, ridges, executor
        ):
            dual_weights = np.add.reduce([weights for weights, _ in fits]) / run_count
            for total, kernel in zip(weight_functions, kernel_sum.kernels, strict=True):
                total += kernel.compute_weight_functions(dual_weights)
        progress(1, 1)
        scores = np.concatenate(
            [np.sqrt(np.square(functions).sum(axis=1)) for functions in weight_functions]
        )
        errors, _, sigmas, lambdas = map(np.array, zip(*results, strict=True))
        tables: dict[str, DetailTable] = {
            "oligo_weights": _build_weight_table(weight_functions, windows.shifts),
            "oligo_runs": {
                "split": np.arange(run_count) + 1,
                "sigma": sigmas[:, -1],
                "lambda": lambdas,
                "validation_error": errors,
            },
        }
        summary = OligoSummary(
            solver="gram" if uses_gram else "tables",
            sigmas=list(map(str, np.sort(sigmas, axis=0)[run_count // 2].tolist())),
            ridge=float(np.sort(ridges)[run_count // 2]),
        )
        return Ranking(
            sort_features(windows, scores), self.size or windows.n_features, scores, tables, summary
        )

    def tune_hyperparameters(
        self,
        windows: WindowMatrix,
        classes: Int64Array,
        splits: Sequence[TuningSplit],
        executor: Executor,
        progress: ProgressCallback,
    ) -> list[TuningResult]:
        """Return, for each split, the sigmas and lambda with the lowest validation error.

        Args:
            windows: The sequences.
            classes: The class of each sequence, 0 or 1.
            splits: The training and validation sets.
            executor: Runs one partition per split and choice of sigmas.
            progress: Called after each partition, leaving one step for the refit.
        """
        sigma_grid, results = self._build_sigma_grid(), []
        for sigmas in sigma_grid:
            shared = self._build_kernel_sum(windows, sigmas), 2.0 * classes - 1
            for error, squared_error, lambda_ in executor.map(_tune_split, shared, splits):
                results.append(TuningResult(error, squared_error, sigmas, lambda_))
                progress(len(results), len(sigma_grid) * len(splits) + 1)
        return [min(results[run :: len(splits)]) for run in range(len(splits))]

    def refit_splits(
        self,
        windows: WindowMatrix,
        classes: Int64Array,
        splits: Sequence[TuningSplit],
        results: Sequence[TuningResult],
        ridges: Sequence[float],
        executor: Executor,
    ) -> Iterator[tuple[KernelSum, list[int], list[tuple[Float64Array, Float64Array]]]]:
        """Fit each split's training and validation sets together, grouping splits by their sigmas.

        Args:
            windows: The sequences.
            classes: The class of each sequence, 0 or 1.
            splits: The training, validation and test sets.
            results: The tuning result of each split, which gives its sigmas.
            ridges: The ridge penalty of each split.
            executor: Runs one partition per split.

        Yields:
            For each distinct choice of sigmas: its kernels, the indices of the splits that chose
            it, and the dual weights and test scores of each of those splits.
        """
        for sigmas in sorted({result.sigmas for result in results}):
            runs = [run for run, result in enumerate(results) if result.sigmas == sigmas]
            kernel_sum = self._build_kernel_sum(windows, sigmas)
            tasks = [(splits[run], ridges[run]) for run in runs]
            fits = list(executor.map(_fit_split, (kernel_sum, 2.0 * classes - 1), tasks))
            yield kernel_sum, runs, fits

    def _build_sigma_grid(self) -> list[tuple[float, ...]]:
        """Return the choices to tune over, each with one sigma per k-mer length."""
        if self.sigma is not None:
            return [(float(self.sigma),) * len(self.kmer_lengths)]
        if len(self.kmer_lengths) == 1:
            return [(sigma,) for sigma in SIGMAS]
        return [tuple(0.5 if k <= 2 else 1.0 for k in self.kmer_lengths)]

    def _build_kernel_sum(self, windows: WindowMatrix, sigmas: Sequence[float]) -> KernelSum:
        with_gram = windows.n_examples <= MAX_GRAM_EXAMPLES
        return KernelSum.from_codes(
            windows.base_codes, self.kmer_lengths, sigmas, with_gram=with_gram
        )

    def _require_windows(self, examples: TrainingExamples) -> WindowMatrix:
        """Return the examples' sequences, or raise `InputError` if the method cannot use them."""
        examples.check_class_count("oligo", 2)
        windows = examples.matrix
        assert isinstance(windows, WindowMatrix)
        if not self.kmer_lengths[-1] <= len(windows.base_codes) <= MAX_LENGTH:
            raise InputError(
                f"oligo takes sequences of {self.kmer_lengths[-1]} to {MAX_LENGTH:,} bases, not "
                f"{len(windows.base_codes):,}"
            )
        if (windows.base_codes == windows.base_codes[:, :1]).all():
            raise InputError("no feature varies: the labelled sequences are all the same")
        return windows


def _draw_tuning_split(examples: TrainingExamples, rng: np.random.Generator) -> TuningSplit:
    """Split a random sample of the examples into training and validation sets, by group."""
    classes, groups = examples.classes, examples.groups
    group_ids = np.arange(len(classes)) if groups is None else groups
    min_group_count = min(count_groups_per_class(classes, group_ids))
    fold_count = max(2, min(_FOLD_COUNT, min_group_count))
    sample = np.sort(rng.permutation(len(classes))[:_MAX_TUNING_EXAMPLES])
    folds = assign_stratified_group_folds(classes[sample], group_ids[sample], fold_count, rng)
    is_validation = folds < math.ceil(fold_count * _VALIDATION_FOLD_COUNT / _FOLD_COUNT)
    return TuningSplit(sample[~is_validation], sample[is_validation], sample[:0])


def _tune_split(
    shared: tuple[KernelSum, Float64Array], split: TuningSplit
) -> tuple[float, float, float]:
    """Run `KernelSum.tune_lambda` on one split."""
    kernel_sum, signs = shared
    return kernel_sum.tune_lambda(signs, split.training, split.validation)


def _fit_split(
    shared: tuple[KernelSum, Float64Array], task: tuple[TuningSplit, float]
) -> tuple[Float64Array, Float64Array]:
    """Run `KernelSum.fit` on one split's training and validation sets, with its ridge penalty."""
    (kernel_sum, signs), (split, ridge) = shared, task
    training = np.concatenate([split.training, split.validation])
    return kernel_sum.fit(signs, training, split.test, ridge)


def _build_weight_table(weight_functions: list[Float64Array], shifts: Int64Array) -> DetailTable:
    """Flatten one array per k-mer length, indexed [k-mer, position], into `oligo_weights`."""
    position_counts = np.concatenate([np.full(*functions.shape) for functions in weight_functions])
    return {
        "feature": FeatureIndices(np.arange(len(position_counts)).repeat(position_counts)),
        "shift": np.concatenate(
            [
                np.tile(shifts[: functions.shape[1]], len(functions))
                for functions in weight_functions
            ]
        ),
        "weight": np.concatenate([functions.ravel() for functions in weight_functions]),
    }
