"""Prokaryotic gene starts: labelled datasets, the start model, and annotation correction."""
