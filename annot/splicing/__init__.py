"""Splice sites: labelled datasets, the whole-genome site model, scans and intron audits."""
