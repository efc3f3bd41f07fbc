"""The assignment of grouped examples to stratified folds."""

import numpy as np
import pytest

from annot import InputError
from annot.datasets.folds import assign_stratified_group_folds


@pytest.mark.parametrize("seed", range(5))
def test_assign_folds_keeps_groups_together_and_balances_classes(seed):
    rng = np.random.default_rng(seed)
    groups = rng.geometric(0.02, 3000)
    classes = (rng.random(3000) < 0.15).astype(int)
    folds = assign_stratified_group_folds(classes, groups, 5, rng)
    assert all(len(set(folds[groups == group])) == 1 for group in set(groups))
    for is_member in (classes == 0, classes == 1):
        np.testing.assert_allclose(np.bincount(folds[is_member]) / is_member.sum(), 0.2, atol=0.02)


def test_assign_folds_rejects_fewer_groups_than_folds():
    classes, groups = np.arange(60) % 2, np.arange(60) % 3
    with pytest.raises(InputError, match="the rarest class has 3 groups"):
        assign_stratified_group_folds(classes, groups, 5, np.random.default_rng(0))
