"""Readers of expression matrices, sample sheets, probe tables and gene lists."""
