"""Derivation of transcripts, introns and coding sequences from annotation rows."""
