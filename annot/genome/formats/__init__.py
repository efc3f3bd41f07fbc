"""Readers and writers of FASTA, GFF3, GTF and GenBank files."""
