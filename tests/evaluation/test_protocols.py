"""Cross-validation against scikit-learn, the size of the baselines, and interval coverage."""

import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from annot.datasets.dataset import Cohort
from annot.datasets.value_matrix import ValueMatrix
from annot.evaluation.baselines import BaselineComparison
from annot.evaluation.protocols import cross_validate
from annot.evaluation.setup import EvaluationSetup, FeatureSelection
from annot.evaluation.splits import make_splits
from annot.parallel import ThreadExecutor, ignore_progress
from annot.selectors import TTestSelector
from annot.selectors.ttest.algorithm import TTest
from tests.support.evaluations import get_signature_estimate
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data


def make_cohort(X, y):
    """Return a cohort in which each sample is its own group."""
    return Cohort(ValueMatrix(np.ascontiguousarray(X.T)), y, np.arange(len(y)))


@pytest.mark.parametrize("size_in_folds", [2, 9])
def test_cross_validate_gives_baselines_the_size_that_each_fold_selects(size_in_folds):
    cohort = make_cohort(*make_expression_data(0, 40, 30, effect_size=0.5))
    selection = FeatureSelection(np.arange(30), 4)
    setup = EvaluationSetup(cohort, TTest(size=size_in_folds), None, selection, "lda", 0)
    result = cross_validate(setup, make_splits(cohort, 0, 3, 1), ThreadExecutor(1), ignore_progress)
    aucs = {
        estimate.subject: estimate.value
        for estimate in result.estimates
        if (estimate.n_features, estimate.metric) == (4, "auc")
    }
    assert aucs["signature"] == aucs["ttest"]
    assert f"the folds selected {size_in_folds}," in result.verdict
    subsets = BaselineComparison.from_setup(setup)._resize_random_subsets(4, size_in_folds)
    assert [len(set(subset)) for subset in subsets] == [size_in_folds] * 100
    assert len(set(subsets[:, -1])) > 20


def test_evaluate_matches_a_scikit_learn_pipeline_in_folds_of_whole_groups(workspace):
    X, y = make_expression_data(0, 48, effect_size=0.6)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    patients = np.arange(48) // 4
    load_expression_arrays(workspace, "d", X, y, groups=patients)
    workspace.select("ttest", "d", name="s", size=5)
    estimates = workspace.evaluate("s", classifier="centroid", repeats=2)
    held_out = workspace.sql("select *, example[2:]::int as row from held_out_scores order by row")
    selection_counts, aucs = np.zeros(X.shape[1]), []
    for repeat in held_out.partition_by("repeat"):
        aucs.append(roc_auc_score(y, repeat["score"]))
        for fold in repeat.partition_by("fold"):
            is_test = np.isin(np.arange(48), fold["row"])
            assert not set(patients[is_test]) & set(patients[~is_test])
            selector = TTestSelector(size=5)
            pipeline = make_pipeline(SimpleImputer(), selector, StandardScaler(), NearestCentroid())
            pipeline.fit(X[~is_test], y[~is_test])
            assert pipeline.predict(X[is_test]).tolist() == fold["predicted"].cast(int).to_list()
            selection_counts += selector.get_support()
    assert get_signature_estimate(estimates, 5).value == pytest.approx(np.mean(aucs))
    frequencies = dict(workspace.sql("select feature, frequency from selection_frequencies").rows())
    assert frequencies == {
        f"G{gene}": selection_counts[gene] / 10 for gene in np.flatnonzero(selection_counts)
    }
    assert set(estimates["subject"]) == {"signature", "ttest", "random", "all_features"}


def test_cross_validate_intervals_cover_chance_on_noise():
    covers_chance = []
    for seed in range(40):
        cohort = make_cohort(*make_expression_data(seed, 40, 100, effect_size=0))
        selection = FeatureSelection(np.arange(10), 10)
        setup = EvaluationSetup(cohort, TTest(size=10), None, selection, "lda", seed)
        splits = make_splits(cohort, seed, 5, 2)
        result = cross_validate(setup, splits, ThreadExecutor(1), ignore_progress)
        (auc,) = [
            estimate for estimate in result.estimates if estimate[:3] == ("signature", 10, "auc")
        ]
        covers_chance.append(auc.low <= 0.5 <= auc.high)
    assert np.mean(covers_chance) >= 0.9
