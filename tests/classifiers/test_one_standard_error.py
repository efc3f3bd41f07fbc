"""The one-standard-error rule for choosing a model's size."""

import numpy as np

from annot.classifiers.metrics import select_by_one_standard_error


def test_select_by_one_standard_error_returns_first_row_near_the_best():
    # The best row has mean 0.8 and standard error 0.1.
    scores = np.array([[0.69, 0.69], [0.71, 0.71], [0.7, 0.9], [0.75, 0.75]])
    assert select_by_one_standard_error(scores) == 1
