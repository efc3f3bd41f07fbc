"""Every selector on degenerate data, with the exact outcome expected of each case."""

from dataclasses import dataclass

import numpy as np
import pytest

from annot import InputError, selectors
from annot.commands.options import get_options
from annot.selectors.registry import METHODS, load_algorithm_class

FAST_OPTIONS = {
    "population": 8,
    "iterations": 2,
    "trees": 20,
    "rounds": 10,
    "subsamples": 3,
    "runs": 2,
}
METHOD_VARIANTS = [(method, {}) for method in METHODS] + [
    ("eda", {"learner": "svm", "model": "ebna"}),
    ("eda", {"model": "bmda"}),
    ("sbe", {"learner": "svm"}),
    ("koller-sahami", {"k": 2}),
]
EXPRESSION_ONLY_METHODS = ("fisher", "bpfs", "irelief")
CROSS_VALIDATING_METHODS = ("eda", "sbe", "koller-sahami")

ONE_CLASS_ERROR = "2 to 200 classes"
SINGLETON_CLASS_ERROR = "two examples"
CONSTANT_ERROR = "no feature varies"
TOO_FEW_SAMPLES_ERROR = "at least 3 separate samples or groups"

_rng = np.random.default_rng(0)
NOISE, LABELS = _rng.normal(size=(6, 12)).round(2), "ab" * 6
SEQUENCES = ["".join(row) for row in _rng.choice(list("ACGT"), (12, 8))]


@dataclass(frozen=True)
class Case:
    """A dataset, with the pattern of the error expected at each stage, or None for success.

    Attributes:
        rows: An expression matrix with genes in rows, or a list of sequences.
        labels: One character per example.
        fit_error: From every estimator.
        fold_error: From the estimators that cross-validate.
        load_error: From loading the dataset.
        select_error: From `select`.
        evaluate_error: From `evaluate` and `predict`.
        boruta_confirms: Whether Boruta selects a feature, without which `predict` fails.
    """

    rows: np.ndarray | list[str]
    labels: str = LABELS
    fit_error: str | None = None
    fold_error: str | None = None
    load_error: str | None = None
    select_error: str | None = None
    evaluate_error: str | None = None
    boruta_confirms: bool = False

    @property
    def has_sequences(self):
        return isinstance(self.rows, list)


CASES = {
    "one class": Case(NOISE, "a" * 12, fit_error="one class", select_error=ONE_CLASS_ERROR),
    "three samples": Case(
        NOISE[:, :3], "aab", fold_error="rarest class", select_error=SINGLETON_CLASS_ERROR
    ),
    "four samples": Case(NOISE[:, :4], "aabb", evaluate_error=TOO_FEW_SAMPLES_ERROR),
    "one gene": Case(NOISE[:1]),
    "constant genes": Case(
        np.full((6, 12), 1.5), fit_error=CONSTANT_ERROR, select_error=CONSTANT_ERROR
    ),
    "one non-constant gene": Case(np.vstack([np.ones((5, 12)), NOISE[:1]])),
    "duplicate genes": Case(NOISE[[0] * 6]),
    "gene equal to the class": Case(np.vstack([NOISE, np.arange(12) % 2]), boruta_confirms=True),
    "all values missing": Case(NOISE * np.nan, fit_error=CONSTANT_ERROR, load_error="no values"),
    "values of one class missing": Case(
        np.where(np.arange(12) % 2, NOISE, np.nan), select_error=ONE_CLASS_ERROR
    ),
    "huge values": Case(NOISE * 1e30),
    "no genes": Case(NOISE[:0], fit_error="0 feature", load_error="no rows"),
    "sequences of one class": Case(SEQUENCES, "a" * 12, select_error=ONE_CLASS_ERROR),
    "three sequences": Case(SEQUENCES[:3], "aab", select_error=SINGLETON_CLASS_ERROR),
    "four sequences": Case(SEQUENCES[:4], "aabb", evaluate_error=TOO_FEW_SAMPLES_ERROR),
    "identical sequences": Case(SEQUENCES[:1] * 12, select_error=CONSTANT_ERROR),
    "two distinct sequences": Case(SEQUENCES[:2] * 6),
    "sequences shorter than a k-mer": Case(["AC", "GT", "TT"] * 4),
}

pytestmark = pytest.mark.filterwarnings("error")


def parametrize_cases(predicate):
    """Parametrize a test's `case` argument with the cases that satisfy `predicate`."""
    return pytest.mark.parametrize(
        "case", [pytest.param(case, id=name) for name, case in CASES.items() if predicate(case)]
    )


def load_case(workspace, write_file, case):
    """Load the case as the dataset `d`."""
    if case.has_sequences:
        table = "sequence,label\n" + "".join(
            f"{sequence},{label}\n" for sequence, label in zip(case.rows, case.labels, strict=True)
        )
        workspace.load_sequences("d", write_file("s.csv", table), label="label")
        return
    samples = [f"s{index}" for index in range(len(case.labels))]
    gene_rows = ([f"g{index}", *map(str, row)] for index, row in enumerate(case.rows))
    matrix = "".join(",".join(row) + "\n" for row in [["gene", *samples], *gene_rows])
    sheet = "sample,label\n" + "".join(
        f"{sample},{label}\n" for sample, label in zip(samples, case.labels, strict=True)
    )
    workspace.load_expression(
        "d", write_file("m.csv", matrix), samples=write_file("y.csv", sheet), label="label"
    )


def iter_method_variants(case):
    """Yield each method that supports the case's type of data, with options that make it fast."""
    for method, options in METHOD_VARIANTS:
        if method in (EXPRESSION_ONLY_METHODS if case.has_sequences else ("oligo",)):
            continue
        declared_options = get_options(load_algorithm_class(method))
        fast_options = {
            name: value for name, value in FAST_OPTIONS.items() if name in declared_options
        }
        if case.has_sequences:
            fast_options |= {"k": "1-2"} if method == "oligo" else {"features": "kmers:1-3"}
        yield method, options | fast_options


@parametrize_cases(lambda case: not case.has_sequences)
def test_fit_on_degenerate_data(case):
    for method, options in iter_method_variants(case):
        estimator_class = getattr(selectors, f"{load_algorithm_class(method).__name__}Selector")
        estimator, X, y = estimator_class(**options), case.rows.T, list(case.labels)
        fold_error = case.fold_error if method in CROSS_VALIDATING_METHODS else None
        if expected_error := case.fit_error or fold_error:
            with pytest.raises(ValueError, match=expected_error):
                estimator.fit(X, y)
        else:
            estimator.fit(X, y)
            assert np.isfinite(estimator.scores_).all(), method
            assert sorted(estimator.ranking_) == list(range(1, len(case.rows) + 1)), method


@parametrize_cases(lambda case: case.load_error)
def test_load_rejects_matrix_without_values(workspace, write_file, case):
    with pytest.raises(InputError, match=case.load_error):
        load_case(workspace, write_file, case)


@parametrize_cases(lambda case: case.select_error)
@pytest.mark.slow
def test_select_rejects_degenerate_data(workspace, write_file, case):
    load_case(workspace, write_file, case)
    for method, options in iter_method_variants(case):
        with pytest.raises(InputError, match=case.select_error):
            workspace.select(method, "d", name="s", **options)


@pytest.mark.slow
@parametrize_cases(lambda case: not (case.load_error or case.select_error))
def test_select_evaluate_and_predict_on_degenerate_data(workspace, write_file, case):
    load_case(workspace, write_file, case)
    for method, options in iter_method_variants(case):
        ranking = workspace.select(method, "d", name="s", **options)
        assert ranking["score"].is_finite().all(), method
        if case.evaluate_error:
            with pytest.raises(InputError, match=case.evaluate_error):
                workspace.evaluate("s", repeats=1)
        else:
            assert workspace.evaluate("s", repeats=1)["value"].is_finite().all(), method
        is_empty = method == "boruta" and not case.boruta_confirms
        if predict_error := "selected no feature" if is_empty else case.evaluate_error:
            with pytest.raises(InputError, match=predict_error):
                workspace.predict("s", "d")
        else:
            assert workspace.predict("s", "d")["probability"].is_between(0, 1).all(), method
