"""Evaluation of signatures against baselines, and classification of new examples with them."""
