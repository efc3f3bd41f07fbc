"""Random genomes with known genes, and their FASTA, GFF3, GTF and GenBank text."""

import random
import textwrap
from dataclasses import dataclass
from itertools import pairwise

_COMPLEMENT = str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD")


def reverse_complement(bases):
    return bases.translate(_COMPLEMENT)[::-1]


def format_gff(*rows):
    """Return GFF text from `rows`, whose columns are separated by spaces for readability."""
    return "".join(
        (row if row.startswith("track") else row.replace(" ", "\t", 8)) + "\n" for row in rows
    )


def make_random_bases(length, seed=0):
    return "".join(random.Random(seed).choices("ACGT", k=length))


@dataclass
class SyntheticGene:
    """A gene. Each of its `isoforms` is an ascending list of 1-based (start, end) exons."""

    name: str
    contig: str
    strand: str
    isoforms: list

    def get_introns(self):
        """Return the set of (start, end) introns of all isoforms."""
        return {
            (left[1] + 1, right[0] - 1)
            for exons in self.isoforms
            for left, right in pairwise(exons)
        }

    def get_extent(self):
        """Return the first and the last position of the gene."""
        return self.isoforms[0][0][0], self.isoforms[0][-1][1]


@dataclass
class SyntheticGenome:
    """The sequences of `contigs` by name, and a list of `genes`."""

    contigs: dict
    genes: list

    def get_bases(self, contig, start, end, strand):
        """Return the bases of `contig` from `start` to `end` inclusive, as read on `strand`."""
        forward = self.contigs[contig][start - 1 : end]
        return forward if strand == "+" else reverse_complement(forward)

    def get_introns(self):
        """Return the sorted (contig, start, end, strand, motif) of all introns."""

        def get_motif(gene, start, end):
            intron = self.get_bases(gene.contig, start, end, gene.strand)
            return f"{intron[:2]}-{intron[-2:]}"

        return sorted(
            (gene.contig, start, end, gene.strand, get_motif(gene, start, end))
            for gene in self.genes
            for start, end in gene.get_introns()
        )

    def to_fasta(self, width=60):
        return "".join(
            f">{name}\n"
            + "".join(bases[start : start + width] + "\n" for start in range(0, len(bases), width))
            for name, bases in self.contigs.items()
        )

    def to_gff3(self):
        return "##gff-version 3\n" + self._format_features(
            gene="ID={gene}",
            mRNA="ID={transcript};Parent={gene}",
            exon="Parent={transcript}",
            CDS="ID=cds-{transcript};Parent={transcript}",
        )

    def to_gtf(self):
        template = 'gene_id "{gene}"; transcript_id "{transcript}";'
        return self._format_features(
            gene='gene_id "{gene}"; transcript_id "";', mRNA=template, exon=template, CDS=template
        )

    def _format_features(self, **attribute_templates):
        """Return the GFF lines of all genes, given an attribute template per feature type."""
        rows = []
        for gene in self.genes:
            features = [("gene", gene.get_extent(), None)]
            for isoform_index, exons in enumerate(gene.isoforms):
                features.append(("mRNA", gene.get_extent(), isoform_index))
                features += [
                    (feature_type, exon, isoform_index)
                    for exon in exons
                    for feature_type in ("exon", "CDS")
                ]
            for feature_type, (start, end), isoform_index in features:
                attributes = attribute_templates[feature_type].format(
                    gene=gene.name, transcript=f"{gene.name}.{isoform_index}"
                )
                rows.append(
                    f"{gene.contig} toy {feature_type} {start} {end} . {gene.strand} . {attributes}"
                )
        return format_gff(*rows)

    def to_genbank(self):
        records = []
        for name, bases in self.contigs.items():
            features = []
            for gene in (gene for gene in self.genes if gene.contig == name):
                gene_features = [("gene", [gene.get_extent()])]
                gene_features += [
                    (feature_type, exons)
                    for exons in gene.isoforms
                    for feature_type in ("mRNA", "CDS")
                ]
                for feature_type, parts in gene_features:
                    location = ",".join(f"{start}..{end}" for start, end in parts)
                    location = f"join({location})" if len(parts) > 1 else location
                    location = f"complement({location})" if gene.strand == "-" else location
                    features.append((feature_type, location, f'/locus_tag="{gene.name}"'))
            records.append(format_genbank_record(name, bases, features))
        return "".join(records)


def format_genbank_record(name, bases, features, topology="linear"):
    """Return a GenBank record. Each of `features` is (type, location, *continuation lines)."""
    lines = [f"LOCUS       {name:16} {len(bases):11} bp    DNA     {topology:8} UNK 01-JAN-2020"]
    lines.append("FEATURES             Location/Qualifiers")
    for feature_type, location, *qualifiers in features:
        lines += [
            f"     {feature_type:16}{location}",
            *(" " * 21 + qualifier for qualifier in qualifiers),
        ]
    lines.append("ORIGIN")
    for start in range(0, len(bases), 60):
        lines.append(
            f"{start + 1:9} " + " ".join(textwrap.wrap(bases[start : start + 60].lower(), 10))
        )
    return "\n".join([*lines, "//\n"])


def make_genome(seed, genes_per_contig=12):
    """Simulate three contigs with genes on both strands, including at the contigs' ends.

    The genes have skipped exons, and some introns have the motif GC-AG or contain an N.
    """
    rng = random.Random(seed)

    def sample_bases(min_length, max_length):
        return "".join(rng.choices("ACGT", k=rng.randint(min_length, max_length)))

    contigs, genes = {}, []
    for contig in ("chr2", "chr1", "chr10"):
        sequence = ""
        for gene_index in range(genes_per_contig):
            gene_bases, exons = "ATG" + sample_bases(0, 40), []
            exons.append((1, len(gene_bases)))
            for _ in range(rng.randint(1, 4)):
                donor = "GC" if rng.random() < 0.08 else "GT"
                intron_body = (
                    sample_bases(20, 60) + ("N" if rng.random() < 0.1 else "") + sample_bases(2, 30)
                )
                gene_bases += donor + "AAG" + intron_body + "TTCAG"
                start = len(gene_bases) + 1
                gene_bases += sample_bases(15, 90)
                exons.append((start, len(gene_bases)))
            strand = rng.choice("+-")
            if strand == "-":
                exons = [
                    (len(gene_bases) - end + 1, len(gene_bases) - start + 1)
                    for start, end in exons[::-1]
                ]
                gene_bases = reverse_complement(gene_bases)
            sequence += sample_bases(20, 1500) if gene_index else ""
            exons = [(start + len(sequence), end + len(sequence)) for start, end in exons]
            isoforms = [exons, exons[:1] + exons[2:]] if len(exons) > 2 else [exons]
            genes.append(SyntheticGene(f"{contig}g{gene_index}", contig, strand, isoforms))
            sequence += gene_bases
        contigs[contig] = sequence
    return SyntheticGenome(contigs, genes)
