"""Random forests as ranger grows them, with out-of-bag permutation importance."""

from annot.classifiers.forest.random_forest import RandomForest, compute_z_scores

__all__ = ["RandomForest", "compute_z_scores"]
