"""A simulated bacterial genome, whose genes have a ribosome-binding site and biased codon usage."""

import random
from dataclasses import dataclass, replace
from functools import cache

from annot.genome.encoding import list_kmers
from tests.support.synthetic_genomes import reverse_complement

STOP_CODONS, START_CODONS = ("TAA", "TAG", "TGA"), ("ATG", "GTG", "TTG")
MIN_GENE_LENGTH = 60


@dataclass(frozen=True)
class BacterialGene:
    """A CDS with its stop codon; `start_pos` <= `end_pos` on both strands, as in GFF."""

    name: str
    start_pos: int
    end_pos: int
    strand: str

    @property
    def start_codon_position(self):
        """The position of the start codon's first base."""
        return self.start_pos if self.strand == "+" else self.end_pos

    def move_start(self, shift):
        """Return a copy whose start codon is `shift` bases further downstream."""
        return (
            replace(self, start_pos=self.start_pos + shift)
            if self.strand == "+"
            else replace(self, end_pos=self.end_pos - shift)
        )

    def extract_sequence(self, sequence):
        """Return the gene's bases on its strand, treating `sequence` as circular."""
        bases = (3 * sequence)[len(sequence) + self.start_pos - 1 : len(sequence) + self.end_pos]
        return bases if self.strand == "+" else reverse_complement(bases)

    def find_alternative_start_shifts(self, sequence):
        """Return the shifts to the other in-frame start codons, up to the nearest stop or N."""
        shifts = []
        for step in (-3, 3):
            shift = step
            while True:
                bases = self.move_start(shift).extract_sequence(sequence)
                if bases[:3] in STOP_CODONS or "N" in bases[:3] or len(bases) < MIN_GENE_LENGTH:
                    break
                if bases[:3] in START_CODONS:
                    shifts.append(shift)
                shift += step
        return shifts


@cache
def simulate_bacterium(gene_count=300):
    """Return the sequence of one contig, and its genes in order of position."""
    rng, sequence, genes = random.Random(0), "", []
    codons = [codon for codon in list_kmers(3) if codon not in STOP_CODONS]
    usage = [2 if codon in START_CODONS else rng.expovariate(1) ** 2 for codon in codons]
    for index in range(gene_count):
        spacer = "".join(rng.choices("ACGT", k=rng.randint(30, 90)))
        leader = spacer + "AGGAGG" + "".join(rng.choices("ACT", k=rng.randint(6, 8)))
        cds = "ATG" + "".join(rng.choices(codons, usage, k=rng.randint(80, 160))) + "TAA"
        strand = rng.choice("+-")
        start_pos = len(sequence) + 1 + len(leader) * (strand == "+")
        genes.append(BacterialGene(f"g{index}", start_pos, start_pos + len(cds) - 1, strand))
        sequence += leader + cds if strand == "+" else reverse_complement(leader + cds)
    return sequence, genes


def add_start_errors(sequence, genes):
    """Return `genes` with every fifth start moved to a random alternative in `sequence`."""
    rng = random.Random(1)
    return [
        gene.move_start(rng.choice(gene.find_alternative_start_shifts(sequence) or [0]))
        if index % 5 == 0
        else gene
        for index, gene in enumerate(genes)
    ]


def format_bacterial_gff3(genes, cds_attributes=""):
    """Return a gene row and a CDS row on contig `c` for each of `genes`."""
    lines = []
    for gene in genes:
        location = f"{gene.start_pos}\t{gene.end_pos}\t.\t{gene.strand}"
        lines.append(f"c\tlab\tgene\t{location}\t.\tID={gene.name};Note=a%3Bb\n")
        lines.append(
            f"c\tlab\tCDS\t{location}\t0\tID=cds-{gene.name};Parent={gene.name}{cds_attributes}\n"
        )
    return "".join(lines)
