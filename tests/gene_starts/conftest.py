"""Fixtures for the tests of gene starts."""

import pytest


@pytest.fixture
def load_contig(workspace, write_file):
    """Return a function that loads a sequence, and any annotation, as contig `c` of genome `g`."""

    def load_genome(sequence, annotation=None, **options):
        paths = [write_file("g.fa", f">c\n{sequence}\n")]
        if annotation is not None:
            paths.append(write_file("g.gff", annotation))
        return workspace.load_genome("g", *paths, **options)

    return load_genome
