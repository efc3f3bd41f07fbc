"""Boruta: all-relevant selection by random forest importance against shuffled copies."""
