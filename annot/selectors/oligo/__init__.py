"""Oligo kernels: position-dependent k-mer weights for sequence windows."""
