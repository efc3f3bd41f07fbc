"""Datasets in memory: feature matrices, class labels, groups and cross-validation folds."""
