"""Subsets of a dataset's examples."""

import numpy as np
import polars as pl
import pytest

from annot.datasets.dataset import Dataset
from annot.datasets.value_matrix import ValueMatrix


@pytest.fixture
def dataset():
    examples, features = pl.DataFrame({"example": [0, 1, 2]}), pl.DataFrame({"feature": ["f"]})
    return Dataset("d", examples, features, pl.DataFrame(), ValueMatrix(np.arange(3.0)[None]))


@pytest.mark.parametrize("indices", [[2, 0, 1], [0, 0, 2], [0, 2]])
def test_take_examples_follows_the_indices(dataset, indices):
    subset = dataset.take_examples(np.array(indices))
    assert subset.examples["example"].to_list() == indices
    assert subset.matrix.values.tolist() == [indices]


def test_take_examples_does_not_copy_for_the_identity_permutation(dataset):
    assert dataset.take_examples(np.arange(3)) is dataset
