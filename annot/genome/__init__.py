"""Genome sequences and annotations: file formats, gene models, intervals and encodings."""
