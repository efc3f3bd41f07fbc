"""The cases of the subject `real`, which reads public data and files in unusual dialects."""

import re
from pathlib import Path


def record_real_genomes(recorder, data):
    def find_files(directory, *patterns):
        return [next((data / directory).glob(pattern)) for pattern in patterns]

    genomes = {
        "pombe": find_files("genomes/spombe", "*.fna.gz", "*.gff.gz"),
        "fly": find_files("genomes/dmelanogaster_chr4", "*.fna.gz", "*.gtf.gz"),
        "worm": find_files("genomes/celegans", "*.fa.gz", "*.gff3.gz"),
        "ecoli": find_files("genomes/ecoli_k12", "*.gbff.gz"),
        "halobacterium": find_files("genomes/hsalinarum", "*.fasta.gz", "*prodigal.gff.gz"),
        "brca1": find_files("variants/brca1", "*.fa.gz", "*.gff3.gz"),
    }
    for name, files in genomes.items():
        recorder.call_method("load_genome", name, *files)
    recorder.call_method("sites", "acceptors", genome="pombe", kind="acceptor", positives=1000)
    recorder.call_method("select", "eda", "acceptors", name="acceptor_eda", iterations=8)
    recorder.call_method("evaluate", "acceptor_eda", protocol="holdout")
    recorder.call_method("train", "model", genome="pombe")
    recorder.call_method("scan", "scan", model="model", genome="fly")
    recorder.call_method("audit", "audit", model="model", genome="fly")
    recorder.call_method("audit", "worm_audit", model="model", genome="worm")
    vcf = data / "variants/brca1/variants.vcf.gz"
    recorder.call_method("variants", "effects", vcf, model="model", genome="brca1")
    recorder.call_method("starts", "ecoli_starts", genome="ecoli")
    verified = data / "genomes/hsalinarum/verified.gff.gz"
    recorder.call_method("starts", "verified_starts", genome="halobacterium", verified=verified)
    recorder.call_method("sites", "tis", genome="ecoli", kind="tis", positives=600, negatives=600)
    recorder.call_method("select", "oligo", "tis", name="signals", k="1-4", runs=3)
    recorder.export_files("scan", "spsc", "bw")
    recorder.export_files("audit", "gff3")
    recorder.export_files("effects", "vcf")
    recorder.export_files("ecoli_starts", "gff3", "faa")
    recorder.write_report("audit")


def record_real_cohorts(recorder, data):
    cohorts = {
        "golub": ("golub_leukemia", {"scale": "linear", "where": "split=train"}),
        "golub_test": ("golub_leukemia", {"scale": "linear", "where": "split=test"}),
        "colon": ("alon_colon", {"group": "patient"}),
        "srbct": ("khan_srbct", {}),
        "vantveer": ("breast_vantveer", {}),
        "nki": ("breast_nki", {}),
    }
    for name, (directory_name, options) in cohorts.items():
        directory = data / "expression" / directory_name
        files = {"samples": directory / "samples.tsv"}
        files["probes"] = next(directory.glob("probes.tsv"), None)
        matrix = directory / "matrix.tsv.gz"
        recorder.call_method("load_expression", name, matrix, label="label", **files, **options)
    for path in sorted((data / "pathways").iterdir()):
        # Reactome's gene sets expand to about 30 million edges.
        if path.name != "ReactomePathways.gmt":
            recorder.call_method("load_pathways", path.name.split(".")[0], path)
    for method, dataset, options in (
        ("ttest", "vantveer", {}),
        ("fisher", "golub", {}),
        ("bpfs", "golub", {"pathways": "kgml_2014", "size": 20, "subsamples": 10}),
        ("irelief", "srbct", {}),
        ("boruta", "colon", {"trees": 200, "rounds": 20}),
        ("eda", "colon", {"population": 100, "iterations": 5}),
        ("sbe", "colon", {"share": 0.2}),
    ):
        recorder.call_method("select", method, dataset, name=method, **options)
        recorder.call_method("evaluate", method, folds=3, repeats=1)
    gene_list = data / "expression/signatures/vantveer_gene70.tsv"
    recorder.call_method("load_signature", "gene70", gene_list, dataset="vantveer")
    recorder.call_method("evaluate", "gene70", on="nki")
    recorder.call_method("evaluate", "fisher", on="golub_test")
    recorder.call_method("evaluate", "fisher", protocol="paper")
    recorder.call_method("predict", "ttest", "nki")
    recorder.call_method("predict", "bpfs", "golub_test", classifier="svm")
    recorder.write_report("bpfs", "fisher")


def record_real_sequences(recorder, data):
    for split in ("Train", "Test"):
        files = {
            label.lower(): data / f"splice_windows/nn269/Donor_{split}_{label}.fasta.gz"
            for label in ("Positive", "Negative")
        }
        recorder.call_method("load_sequences", f"nn269_{split}", **files)
    for method, options in (("koller-sahami", {"k": 2}), ("sbe", {"learner": "svm"})):
        name = f"nn269_{method}"
        recorder.call_method("select", method, "nn269_Train", name=name, **options)
        recorder.call_method("evaluate", name, on="nn269_Test")
    options = {"label": "target", "target": "thrombin", "group": "pubmed"}
    recorder.call_method(
        "load_sequences", "aptamers", data / "sequences/utexas_aptamers.tsv", **options
    )
    recorder.select_features("boruta", "aptamers", "aptamer_motifs", trees=200, rounds=20)
    table = data / "sequences/uci_splice.tsv"
    recorder.call_method("load_sequences", "uci", table, label="label")
    recorder.select_features("ttest", "uci", "uci_ttest", features="nucleotides")
    recorder.call_method("evaluate", "uci_ttest", protocol="holdout")


def load_input_files(recorder, directory):
    """Load each file of `directory` by its suffix, with the FASTA file or sheet beside it."""
    for path in sorted(directory.iterdir()):
        name = f"{directory.name}_{path.name}"
        suffix = Path(path.name.removesuffix(".gz")).suffix
        stem = path.name.split(".")[0]
        if re.fullmatch(r"\.(gff\d?|gtf|gbk?|embl|fa)", suffix):
            fasta_files = [*directory.glob("genome.fa*"), *directory.glob(f"{stem}.fa*")]
            recorder.call_method("load_genome", name, *dict.fromkeys([path, *fasta_files]))
            is_prokaryote = any(fasta.stat().st_size > 100_000 for fasta in fasta_files)
            if is_prokaryote and suffix != ".fa" and directory.name != "annotation_dialects":
                recorder.call_method("starts", f"{name}_starts", genome=name)
                recorder.export_files(f"{name}_starts", "gff3", "faa")
        elif suffix == ".vcf":
            genome = f"{directory.name}_iupac.fa"
            recorder.call_method("load_genome", genome, *directory.glob("*.fa"))
            recorder.call_method("variants", name, path, model="model", genome=genome)
        elif stem != "sheet":
            sheet = next(directory.glob("sheet.tsv"), None)
            label = sheet and sheet.read_text().splitlines()[0].split("\t")[-1]
            recorder.call_method("load_expression", name, path, samples=sheet, label=label)
            recorder.call_method("load_expression", f"{name}_counts", path, scale="counts")


def record_real(recorder, data, cases):
    """Record moderate runs on the public data, and loads of files in unusual dialects."""
    record_real_genomes(recorder, data)
    record_real_cohorts(recorder, data)
    record_real_sequences(recorder, data)
    directories = [data / "annotation_dialects", data / "expression_formats"]
    for directory in [*directories, *(sorted(cases.iterdir()) if cases else [])]:
        load_input_files(recorder, directory)
