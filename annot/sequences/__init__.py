"""Labelled DNA and RNA sequences, their k-mer and positional features, and motifs."""
