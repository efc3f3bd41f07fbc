"""Generate the input files of the recorded cases, in the working directory, and load them."""

import gzip
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CONTIG = "NC_003070.9"


def write_table(path, rows):
    Path(path).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def read_example(name):
    return gzip.decompress((EXAMPLES / name).read_bytes()).decode()


def write_plant_genome(length=600_000):
    """Write the first `length` bases of the Arabidopsis example to plant.fa and plant.gff3."""
    bases = "".join(read_example("arabidopsis.fna.gz").splitlines()[1:])[:length]
    Path("plant.fa").write_text(f">{CONTIG}\n{bases}\n")
    rows = []
    for line in read_example("arabidopsis.gff.gz").splitlines():
        fields = line.split("\t")
        if len(fields) == 9 and fields[2] != "region":
            if int(fields[4]) > length:
                break
            rows.append(fields)
    write_table("plant.gff3", rows)
    return bases.upper()


def load_plant_genome(recorder):
    bases = write_plant_genome()
    recorder.call_method("load_genome", "plant", "plant.fa", "plant.gff3")
    return bases


def write_variants(bases):
    """Write substitutions, indels and multi-allelic records around two introns to calls.vcf."""
    rows = [
        ["##fileformat=VCFv4.2"],
        ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"],
    ]
    for index in [*range(3900, 4000), *range(7150, 7240, 3)]:
        reference = bases[index]
        alternatives = [base for base in "ACGT" if base != reference]
        alleles = [
            (reference, alternatives[0]),
            (reference, ",".join(alternatives[1:])),
            (reference, alternatives[2]),
            (bases[index : index + 4], reference),
            (reference, reference + "GTAAG"),
        ]
        rows.append([CONTIG, index + 1, f"v{index}", *alleles[index % 5], ".", ".", "."])
    write_table("calls.vcf", rows)


def generate_cohort(sample_count, class_count=2, seed=0, feature_count=150):
    """Return a samples-by-features matrix in which 12 features differ by class, and its labels."""
    labels = np.arange(sample_count) % class_count
    values = np.random.default_rng(seed).normal(8, 1, (sample_count, feature_count))
    values[:, :12] += 0.9 * (labels[:, None] == np.arange(12) % class_count)
    values[:, 12] = 0.9 * values[:, 0] + 0.1 * values[:, 12]
    return values.round(3), labels


def write_cohort(name, values, labels):
    """Write NAME.tsv, NAME-samples.tsv and probes.tsv."""
    samples = [f"{name}{index}" for index in range(len(labels))]
    rows = [[f"p{index}", *row] for index, row in enumerate(values.T.tolist())]
    write_table(f"{name}.tsv", [["probe", *samples], *rows])
    sheet = [
        [sample, ("control", "case", "other")[label], f"patient{index // 4}-{label}"]
        for index, (sample, label) in enumerate(zip(samples, labels, strict=True))
    ]
    write_table(f"{name}-samples.tsv", [["sample", "label", "patient"], *sheet])
    probes = [[f"p{index}", f"GENE{index}"] for index in range(values.shape[1])]
    write_table("probes.tsv", [["probe", "symbol"], *probes])


def load_cohort(recorder, name, values, labels, **options):
    write_cohort(name, values, labels)
    files = {"samples": f"{name}-samples.tsv", "probes": "probes.tsv"}
    recorder.call_method("load_expression", name, f"{name}.tsv", label="label", **files, **options)


def generate_edges():
    return [(f"GENE{index}", f"GENE{(index * 7 + 1) % 120}") for index in range(120)]


def write_graph():
    write_table("graph.sif", [[source, "pp", target] for source, target in generate_edges()])


def load_leukaemia(recorder, name="leukaemia", **options):
    files = {"samples": "examples/leukaemia-samples.tsv"}
    files["probes"] = "examples/leukaemia-probes.tsv.gz"
    matrix = "examples/leukaemia.tsv.gz"
    recorder.call_method("load_expression", name, matrix, label="label", **files, **options)


def load_promoters(recorder):
    options = {"label": "label", "positive_label": "promoter"}
    recorder.call_method("load_sequences", "promoters", "examples/promoters.tsv", **options)


def generate_sequences(count, motif, seed, lengths=(40, 60)):
    """Return random DNA sequences, each with `motif` inserted after base 15."""
    generator = np.random.default_rng(seed)
    sizes = generator.integers(*lengths, count, endpoint=True) - len(motif)
    sequences = ["".join(generator.choice(list("ACGT"), size)) for size in sizes]
    return [sequence[:15] + motif + sequence[15:] for sequence in sequences]


def write_fasta(path, sequences):
    records = (f">{Path(path).stem}{index}\n{bases}\n" for index, bases in enumerate(sequences))
    Path(path).write_text("".join(records))
