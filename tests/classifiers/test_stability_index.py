"""Nogueira's stability index of repeated selections."""

import numpy as np
import pytest

from annot.classifiers.metrics import compute_stability_index


@pytest.mark.parametrize(
    ("feature_counts", "selection_count", "expected"),
    [([4, 4, 0, 0], 4, 1), ([2, 1, 1, 0], 2, 0), ([1, 1, 1, 1], 2, -1), ([2, 2], 2, None)],
)
def test_compute_stability_index_gives_known_values(feature_counts, selection_count, expected):
    assert compute_stability_index(np.array(feature_counts), selection_count) == expected
