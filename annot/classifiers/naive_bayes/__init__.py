"""Cross-validated naive Bayes classifiers that score many feature subsets at once."""
