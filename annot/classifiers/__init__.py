"""The classifiers and metrics that several subjects share. They take arrays and matrices."""
