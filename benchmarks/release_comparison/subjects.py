"""The recorded cases of each subject, on the examples and on generated inputs."""

from pathlib import Path

import numpy as np

from release_comparison.inputs import (
    CONTIG,
    generate_cohort,
    generate_edges,
    generate_sequences,
    load_cohort,
    load_leukaemia,
    load_plant_genome,
    load_promoters,
    read_example,
    write_cohort,
    write_fasta,
    write_graph,
    write_plant_genome,
    write_table,
    write_variants,
)
from release_comparison.public_data import record_real
from release_comparison.recorder import FAST_OPTIONS, read_output

TABLE_FORMATS = ("tsv", "csv", "json", "parquet")


def record_genome(recorder):
    """Record genome loading, site datasets, SQL output formats and store maintenance."""
    files = ["examples/arabidopsis.fna.gz", "examples/arabidopsis.gff.gz"]
    recorder.call_method("load_genome", "ath", *files)
    recorder.call_method("load_genome", "bacterium", "examples/bacterium.gff3.gz", jobs=2)
    write_plant_genome(100_000)
    recorder.call_method("load_genome", "sequence_only", "plant.fa", circular=CONTIG)
    recorder.call_method("load_genome", "annotation_only", "plant.gff3")
    attributes = 'gene_id "g"; transcript_id "t";'
    spans = [("exon", 3631, 3913), ("exon", 3996, 4276), ("intron", 4277, 4485)]
    write_table("g.gtf", [[CONTIG, "lab", *span, ".", "+", ".", attributes] for span in spans])
    recorder.call_method("load_genome", "gtf", "plant.fa", "g.gtf")
    Path("record.gb").write_text(
        "LOCUS       record                    60 bp    DNA     circular BCT 01-JAN-2020\n"
        "FEATURES             Location/Qualifiers\n"
        "     CDS             complement(join(4..15,31..48))\n"
        '                     /locus_tag="a"\n'
        f"ORIGIN\n        1 {' '.join(['acgtagctag'] * 6)}\n//\n"
    )
    recorder.call_method("load_genome", "genbank", "record.gb")
    recorder.call_method("load_genome", "missing", "missing.fa")
    recorder.run_command("load genome plant plant.fa plant.gff3 --jobs 1")
    recorder.call_method("sites", "donors", genome="ath", kind="donor", positives=300, seed=1)
    options = {"positives": "all", "negatives": 500, "region": f"{CONTIG}:1-200000"}
    recorder.call_method("sites", "acceptors", genome="ath", kind="acceptor", flank=12, **options)
    recorder.call_method("sites", "invalid", genome="ath", kind="exon")
    recorder.run_command("sites few --genome plant --kind donor --positives 20 --jobs 1")
    recorder.export_files("plant", *TABLE_FORMATS, "tsv.gz", "bed")
    recorder.export_files("few", *TABLE_FORMATS)
    recorder.call_method(
        "sql",
        "SELECT bases(genome, contig, 100, 130, '-'), reverse_complement('AACG') FROM contigs "
        "WHERE genome = ?",
        ["plant"],
    )
    recorder.call_method("sql", "SELECT attribute(attributes, 'ID') FROM annotations LIMIT 500")
    recorder.call_method("sql", "DROP VIEW contigs")
    for output_format in ("table", "csv", "json"):
        recorder.run_command(f"sql 'FROM introns LIMIT 5' --format {output_format}")
    recorder.call_method("write_sql", "FROM contigs", "contigs.tsv")
    recorder.record_case("contigs.tsv", lambda: read_output(Path("contigs.tsv")))
    recorder.call_method("load_genome", "plant", "plant.fa", "plant.gff3")
    recorder.call_method("drop", "plant")
    recorder.call_method("drop", "sequence_only")
    for command_line in ("export few - --format tsv", "drop gtf", "list", "show few", "check"):
        recorder.run_command(command_line)
    recorder.record_case("gc", lambda: recorder.workspace.gc(0).clear())
    recorder.run_command("gc")
    recorder.write_report("ath")


def record_expression(recorder):
    """Record expression loading, imported lists, and the queries and reports on signatures."""
    load_leukaemia(recorder)
    load_leukaemia(recorder, "subset", where=["sample=S1", "sample=S38"], positive_label="ALL")
    values, labels = generate_cohort(24)
    load_cohort(recorder, "grouped", values, labels, group="patient", exclude="p3")
    load_cohort(recorder, "linear", (2**values).round(2), labels, scale="linear")
    load_cohort(recorder, "counts", (2**values).astype(int), labels, scale="counts")
    load_cohort(recorder, "unscaled", (2**values).astype(int), labels)
    load_cohort(recorder, "missing", np.where(values > 10, np.nan, values), labels)
    probes = [f"p{index}" for index in range(values.shape[1])]
    samples = [f"s{index}" for index in range(len(labels))]
    rows = zip(samples, labels, values.tolist(), strict=True)
    rows = [[sample, label, *row] for sample, label, row in rows]
    write_table("rows.tsv", [["sample", "label", *probes], *rows])
    recorder.call_method("load_expression", "rows", "rows.tsv", label="label", samples_in="rows")
    rows = [[probe, "na", *row] for probe, row in zip(probes, values.T.tolist(), strict=True)]
    write_table("m.gct", [["#1.2"], values.T.shape, ["NAME", "Description", *samples], *rows])
    Path("m.cls").write_text(f"24 2 1\n# a b\n{' '.join(map(str, labels))}\n")
    recorder.call_method("load_expression", "gct", "m.gct", samples="m.cls")
    recorder.run_command("load expression unlabelled grouped.tsv")
    recorder.select_features("ttest", "leukaemia", "markers", size=30)
    recorder.select_features("ttest", "leukaemia", "markers", size=20)
    recorder.select_features("fisher", "leukaemia", "few")
    recorder.select_features("irelief", "leukaemia", "near")
    recorder.select_features("ttest", "missing")
    Path("genes.txt").write_text("CST3\nZYX\nCD33\nUNKNOWN1\n")
    recorder.call_method("load_signature", "imported", "genes.txt", dataset="leukaemia")
    write_table("list.tsv", [["probe", "symbol"], ["p5", "GENE1"], ["p2", "GENE7"]])
    recorder.run_command("load signature by_symbol list.tsv --dataset grouped --column symbol")
    for query in ("top_features('few')", "consensus('leukaemia')", "rank_changes('markers')"):
        recorder.call_method("sql", f"FROM {query}")
    # DuckDB sums this correlation in no fixed order, so its last bits vary between runs.
    rounded = "* REPLACE (round(spearman, 10) AS spearman)"
    recorder.call_method("sql", f"SELECT {rounded} FROM agreement('markers', 'near')")
    recorder.run_command("sql top_features markers 5")
    recorder.export_files("few", *TABLE_FORMATS)
    recorder.export_files("leukaemia", "tsv")
    recorder.write_report("markers", "few")
    recorder.write_report("imported", figure_format="png")
    recorder.run_command("report near --output near.html")


def record_pathways(recorder):
    """Record each pathway format, and BPFS with each of its options."""
    load_cohort(recorder, "cohort", *generate_cohort(30))
    write_graph()
    rows = [[*edge, "ab"[index % 2]] for index, edge in enumerate(generate_edges())]
    write_table("edges.tsv", [["source", "target", "evidence"], *rows])
    genes = [f"GENE{index}" for index in range(100)]
    gene_sets = [[f"set{start}", "na", *genes[start : start + 12]] for start in range(0, 90, 10)]
    write_table("sets.gmt", gene_sets)
    Path("pathway.xml").write_text(
        '<?xml version="1.0"?>\n<pathway name="path:hsa00001" org="hsa" number="00001" title="A">'
        '<entry id="1" name="hsa:7157" type="gene"/>'
        '<entry id="2" name="hsa:4193 hsa:472" type="gene"/>'
        '<relation entry1="2" entry2="1" type="PPrel"><subtype name="inhibition" value="--|"/>'
        "</relation></pathway>\n"
    )
    recorder.call_method("load_pathways", "graph", "graph.sif")
    recorder.call_method("load_pathways", "edges", "edges.tsv", where="evidence=a")
    recorder.call_method("load_pathways", "sets", "sets.gmt")
    recorder.call_method("load_pathways", "kgml", "pathway.xml")
    recorder.run_command("load pathways merged graph.sif sets.gmt")
    for name in ("graph", "sets", "kgml"):
        recorder.record_case(
            f"graph {name}", lambda name=name: list(recorder.workspace.graph(name).edges(data=True))
        )
    recorder.export_files("graph", *TABLE_FORMATS)
    recorder.select_features("bpfs", "cohort")
    recorder.select_features("bpfs", "cohort", "apart", pathways="graph")
    recorder.select_features("bpfs", "cohort", pathways="sets")
    recorder.select_features("bpfs", "cohort", pathways="kgml")
    for options in (
        {"cliques": True},
        {"shortlist": 3, "seed": 2},
        {"unresolved": "paper"},
        {"unresolved": 0.5},
        {"first": "power"},
    ):
        recorder.select_features("bpfs", "cohort", pathways="merged", **options)
    recorder.call_method("evaluate", "apart", folds=3, repeats=1)
    recorder.run_command(
        "select bpfs cohort --name cli --pathways graph --size 4 --subsamples 3 --jobs 1"
    )
    recorder.write_report("apart")


def record_sequences(recorder):
    """Record sequence loading, each feature set, and the queries and reports on sequences."""
    load_promoters(recorder)
    positives, negatives = generate_sequences(50, "CACGTG", 0), generate_sequences(50, "", 1)
    write_fasta("bound.fa", positives)
    write_fasta("free.fa", negatives)
    recorder.call_method("load_sequences", "peaks", positive="bound.fa", negative="free.fa")
    recorder.call_method("load_sequences", "shuffled", positive="bound.fa", shuffles=2, seed=3)
    recorder.call_method("load_sequences", "unlabelled", "free.fa")
    rows = [
        [sequence.replace("T", "U"), "human thrombin" if index < 50 else "VEGF", index // 2]
        for index, sequence in enumerate(positives + negatives)
    ]
    write_table("aptamers.tsv", [["rna", "target", "paper"], *rows])
    options = {"label": "target", "target": "thrombin", "group": "paper", "sequence_column": "rna"}
    recorder.call_method("load_sequences", "aptamers", "aptamers.tsv", **options)
    write_fasta("true.fa", generate_sequences(40, "GTAAG", 2, (30, 30)))
    write_fasta("false.fa", generate_sequences(80, "GT", 3, (30, 30)))
    recorder.run_command("load sequences windows --positive true.fa --negative false.fa --site 16")
    for features in ("kmers:3-5", "kmers:2-4:rc", "nucleotides", "dimers", "trimers"):
        recorder.select_features("ttest", "promoters", features=features)
        recorder.select_features("ttest", "windows", features=features)
    recorder.select_features("ttest", "peaks", features="nucleotides")
    recorder.select_features("boruta", "peaks", "motifs", features="kmers:4-5")
    recorder.select_features("boruta", "aptamers", features="kmers:4-4:rc", rough_fix=True)
    recorder.select_features("eda", "shuffled", features="kmers:3-3")
    recorder.call_method("evaluate", "motifs", protocol="paper")
    recorder.call_method("predict", "motifs", "unlabelled")
    load_plant_genome(recorder)
    for kind in ("donor", "acceptor"):
        recorder.call_method("sites", f"{kind}s", genome="plant", kind=kind, flank=10, positives=80)
        recorder.select_features("eda", f"{kind}s", kind)
    for query in (
        "top_features('motifs', top := 8)",
        "top_features('donor')",
        "donors_against_acceptors('donor', 'acceptor')",
        "species_against_species('donor', 'ttest_windows_features-dimers')",
        "positional_profile('acceptors', 'TTY')",
    ):
        recorder.call_method("sql", f"FROM {query}")
    recorder.export_files("peaks", "tsv")
    recorder.write_report("motifs")
    recorder.write_report("acceptor")


def record_selectors(recorder):
    """Record each method with its main options, from the workspace, the CLI and scikit-learn."""
    load_cohort(recorder, "cohort", *generate_cohort(36, feature_count=60))
    load_cohort(recorder, "multiclass", *generate_cohort(36, 3, feature_count=60))
    load_plant_genome(recorder)
    recorder.call_method("sites", "sites", genome="plant", kind="acceptor", flank=6, positives=60)
    variants = {
        "eda": [
            {"model": "bmda", "seed": 1},
            {"model": "ebna", "parents": 3},
            {"learner": "svm", "folds": 3},
            {"learner": "svm", "cost": 0.1, "size": 7, "start_probability": 0.2},
            {"jobs": 2},
        ],
        "sbe": [{"learner": "svm"}, {"share": 0.2, "size": 5, "folds": 3}],
        "koller-sahami": [{"k": 0}, {"k": 2, "size": 5}],
        "ttest": [],
        "fisher": [{"variant": "wrapper"}, {"variant": "all-genes"}, {"correlation": 0.3}],
        "bpfs": [],
        "irelief": [{"sigma": 0.5, "iterations": 5}],
        "boruta": [{"rough_fix": True, "p_value": 0.1}, {"size": 4, "seed": 1}],
        "oligo": [{"k": 3}, {"k": 2, "sigma": 1.5, "size": 4}, {"k": 2, "sigma": float("inf")}],
    }
    # Cases that a method does not support record the class of its error.
    for method, option_sets in variants.items():
        for dataset in ("cohort", "sites", "multiclass"):
            recorder.select_features(method, dataset)
        for options in option_sets:
            if method != "oligo":
                recorder.select_features(method, "cohort", **options)
            if method not in ("fisher", "irelief"):
                recorder.select_features(method, "sites", **options)
        if method != "bpfs":
            dataset = "sites" if method == "oligo" else "cohort"
            flags = (f"--{key} {value}" for key, value in FAST_OPTIONS.get(method, {}).items())
            recorder.run_command(
                f"select {method} {dataset} --name cli_{method} --jobs 1 {' '.join(flags)}".strip()
            )
    record_estimators(recorder)


def describe_value(value):
    """Return `value` as text that distinguishes all floats, and array shapes and data types."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {describe_value(item)}" for key, item in value.items())
    value = value.toarray() if hasattr(value, "toarray") else value
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {value.tolist()!r}"
    return repr(value)


def record_estimators(recorder):
    import networkx as nx
    from scipy import sparse

    from annot import selectors

    values, labels = generate_cohort(36, feature_count=40)
    groups = np.arange(36) // 4 * 2 + labels
    binary = sparse.csr_array((values > 8.4).astype(np.float64))
    incomplete = np.where(values > 10.5, np.nan, values)
    sequences = generate_sequences(30, "AGGAGG", 0, (30, 30))
    sequences += generate_sequences(30, "", 1, (30, 30))
    graph = {"pathways": nx.Graph(generate_edges()), "genes": [f"GENE{i}" for i in range(40)]}
    cases = [
        ("EDASelector", FAST_OPTIONS["eda"], (values, labels, groups)),
        ("EDASelector", FAST_OPTIONS["eda"] | {"model": "ebna", "pos_label": 0}, (binary, labels)),
        ("SBESelector", {"learner": "svm"}, (values, labels)),
        ("SBESelector", {"binarize": 8.4}, (values, labels)),
        ("KollerSahamiSelector", {"k": 2}, (binary, labels)),
        ("TTestSelector", {"size": 5}, (incomplete, labels)),
        ("FisherSelector", {}, (values, labels)),
        ("IReliefSelector", {"size": 5}, (values, labels)),
        ("BPFSSelector", FAST_OPTIONS["bpfs"] | graph, (values, labels)),
        ("BorutaSelector", FAST_OPTIONS["boruta"] | {"random_state": 4}, (values, labels)),
        ("BorutaSelector", FAST_OPTIONS["boruta"], (binary, labels)),
        ("OligoSelector", FAST_OPTIONS["oligo"] | {"size": 6}, (sequences, np.arange(60) < 30)),
    ]

    def fit_estimator(class_name, parameters, arguments):
        estimator = getattr(selectors, class_name)()
        attributes = {"defaults": estimator.get_params()}
        if "n_jobs" in attributes["defaults"]:
            estimator.set_params(n_jobs=1)
        estimator.set_params(**parameters).fit(*arguments)
        for name in ("scores_", "ranking_", "n_selected_", "tables_", "summary_"):
            attributes[name] = getattr(estimator, name)
        for name in ("decisions_", "classes_", "n_features_in_"):
            attributes[name] = getattr(estimator, name, None)
        attributes["support"] = estimator.get_support()
        attributes["names"] = estimator.get_feature_names_out()
        for name in ("transform", "decision_function", "predict"):
            if hasattr(estimator, name):
                attributes[name] = getattr(estimator, name)(arguments[0])
        return describe_value(attributes)

    for case in cases:
        recorder.record_case(case[0], lambda case=case: fit_estimator(*case))


def record_evaluation(recorder):
    """Record each protocol and classifier, external validation, prediction and their reports."""
    values, labels = generate_cohort(56, feature_count=40)
    load_cohort(recorder, "cohort", values[:36], labels[:36], group="patient")
    # Four samples are shared with `cohort`, and all are on another scale.
    load_cohort(recorder, "external", values[32:] * 1.5 + 1, labels[32:])
    load_cohort(recorder, "multiclass", *generate_cohort(36, 3, seed=1, feature_count=40))
    load_plant_genome(recorder)
    for name, span in (("sites", "1-300000"), ("test_sites", "280001-600000")):
        options = {"flank": 5, "positives": 50, "negatives": 150, "region": f"{CONTIG}:{span}"}
        recorder.call_method("sites", name, genome="plant", kind="donor", **options)
    quick = {"folds": 3, "repeats": 1}
    for dataset, test_dataset, methods in (
        ("cohort", "external", ["ttest", "fisher", "bpfs", "irelief", "boruta", "eda"]),
        ("sites", "test_sites", ["ttest", "eda", "sbe", "koller-sahami", "oligo"]),
    ):
        for method in methods:
            name = f"{method}_{dataset}"
            options = {"size": 5} if method == "boruta" else {}
            recorder.select_features(method, dataset, name, **options)
            recorder.call_method("evaluate", name, **quick)
            recorder.call_method("evaluate", name, protocol="paper")
            recorder.call_method("evaluate", name, on=test_dataset)
            recorder.call_method("predict", name, test_dataset)
    recorder.select_features("ttest", "multiclass", "ttest_multiclass", size=4)
    for dataset in ("cohort", "multiclass", "sites"):
        for classifier in ("naive-bayes", "svm", "forest", "lda", "centroid"):
            signature, name = f"ttest_{dataset}", f"{classifier}_{dataset}"
            options = {"classifier": classifier, "seed": 1}
            recorder.call_method("evaluate", signature, protocol="holdout", name=name, **options)
            recorder.call_method("predict", signature, dataset, name=f"{name}_calls", **options)
    recorder.call_method("evaluate", "ttest_multiclass")
    Path("genes.txt").write_text("GENE2\nGENE0\nGENE30\n")
    recorder.call_method("load_signature", "imported", "genes.txt", dataset="cohort")
    recorder.call_method("evaluate", "imported", **quick)
    recorder.run_command("evaluate imported --on external --jobs 1")
    recorder.run_command("predict imported external --jobs 1")
    recorder.export_files("ttest_cohort:nested_cv", "tsv", "parquet")
    recorder.export_files("ttest_cohort:predictions:external", "csv", "json")
    recorder.write_report("fisher_cohort")
    recorder.write_report("ttest_sites:nested_cv")
    recorder.write_report("ttest_cohort:predictions:external")


def record_splicing(recorder):
    """Record training, model files, scans and audits, with their exports and reports."""
    load_plant_genome(recorder)
    recorder.call_method("train", "model", genome="plant", region=f"{CONTIG}:1-400000", seed=1)
    recorder.call_method("train", "too_small", genome="plant", region=f"{CONTIG}:1-20000")
    recorder.run_command(f"train cli_model --genome plant --region {CONTIG}:1-300000 --jobs 1")
    recorder.export_files("model", "parquet")
    recorder.call_method("load_model", "loaded", "model.parquet")
    recorder.run_command("load model cli_loaded model.parquet")
    options = {"model": "model", "genome": "plant"}
    recorder.call_method("scan", "scan", region=f"{CONTIG}:350001-600000", **options)
    regions = [f"{CONTIG}:1-5000", f"{CONTIG}:500001-505000"]
    recorder.call_method("scan", "dense", region=regions, min_probability=0, **options)
    recorder.call_method("audit", "audit", seed=2, **options)
    flags = f"--model loaded --genome plant --region {CONTIG}:400001-500000 --jobs 1"
    recorder.run_command(f"scan cli_scan {flags}")
    recorder.run_command(f"audit cli_audit {flags}")
    recorder.export_files("scan", *TABLE_FORMATS, "bed", "gff3", "bedgraph", "bw", "spsc", "bed.gz")
    recorder.export_files("audit", *TABLE_FORMATS, "bed", "gff3")
    for name in ("model", "scan", "audit"):
        recorder.write_report(name)


def record_variants(recorder):
    """Record the effects of substitutions and indels, with their exports and report."""
    write_variants(load_plant_genome(recorder))
    recorder.call_method("train", "model", genome="plant", region=f"{CONTIG}:1-300000")
    options = {"model": "model", "genome": "plant"}
    recorder.call_method("variants", "effects", "calls.vcf", **options)
    recorder.call_method("variants", "nearby", "calls.vcf", distance=10, **options)
    recorder.run_command("variants cli calls.vcf --model model --genome plant --jobs 1")
    recorder.export_files("effects", *TABLE_FORMATS, "vcf", "vcf.gz")
    recorder.write_report("effects")


def record_gene_starts(recorder):
    """Record start datasets, their oligo signature and start correction."""
    recorder.call_method("load_genome", "bacterium", "examples/bacterium.gff3.gz")
    options = {"genome": "bacterium"}
    recorder.call_method("sites", "tis", kind="tis", flank=30, **options)
    recorder.call_method("sites", "atg", kind="tis", start_codons="ATG", genetic_code=11, **options)
    recorder.select_features("oligo", "tis", "signals", k=3)
    recorder.call_method("evaluate", "signals", protocol="holdout")
    lines = read_example("bacterium.gff3.gz").splitlines(keepends=True)
    Path("verified.gff").write_text("".join([line for line in lines if "\tCDS\t" in line][::8]))
    recorder.call_method("starts", "starts", **options)
    recorder.call_method("starts", "curated", annotation="curated", seed=1, **options)
    recorder.call_method("starts", "verified", verified="verified.gff", **options)
    recorder.run_command("starts cli --genome bacterium --start-codons ATG,GTG --jobs 1")
    write_fasta("unannotated.fa", ["".join(lines[lines.index(">BAC_00002\n") + 1 :]).strip()])
    recorder.call_method("load_genome", "unannotated", "unannotated.fa")
    recorder.call_method("starts", "called", genome="unannotated")
    recorder.export_files("starts", *TABLE_FORMATS, "gff3", "faa")
    recorder.export_files("called", "gff3")
    recorder.export_files("verified", "out", format="proteins")
    recorder.write_report("starts")
    recorder.write_report("signals")


PIPELINE = f"""
genome.plant = {{ files = ["plant.fa", "plant.gff3"] }}
genome.bacterium = {{ files = ["examples/bacterium.gff3.gz"] }}
expression.cohort = {{ matrix = "cohort.tsv", samples = "cohort-samples.tsv", label = "label" }}
sequences.promoters = {{ file = "examples/promoters.tsv", label = "label" }}
pathways.graph = {{ files = ["graph.sif"] }}
signature.imported = {{ file = "genes.txt", dataset = "cohort" }}
sites.donors = {{ genome = "plant", kind = "donor", flank = 6, positives = 50 }}
select.markers = {{ method = "ttest", dataset = "cohort", size = 8 }}
select.donor = {{ method = "eda", dataset = "donors", population = 40, iterations = 2 }}
evaluate.tested = {{ signature = "markers", folds = 3, repeats = 1 }}
predict.calls = {{ signature = "markers", dataset = "cohort" }}
train.trained = {{ genome = "plant", region = "{CONTIG}:1-300000" }}
export.trained = {{ file = "results/model.parquet" }}
model.loaded = {{ file = "results/model.parquet" }}
scan.scores = {{ model = "loaded", genome = "plant", region = "{CONTIG}:1-50000" }}
audit.doubts = {{ model = "loaded", genome = "plant", region = "{CONTIG}:300001-400000" }}
variants.effects = {{ vcf = "calls.vcf", model = "loaded", genome = "plant" }}
starts.better = {{ genome = "bacterium" }}
export.markers = {{ file = "results/markers.tsv" }}
report.imported = {{ output = "results/imported.html" }}
"""


def record_pipeline(recorder):
    """Record refreshes of every kind of step, after changes, failures and removals."""
    write_variants(write_plant_genome())
    write_cohort("cohort", *generate_cohort(30))
    write_graph()
    Path("genes.txt").write_text("p2\np0\np30\n")
    Path("results").mkdir()
    pipeline = Path("annot.toml")
    pipeline.write_text(PIPELINE)

    def refresh(**options):
        recorder.call_method("refresh", "annot.toml", **options)

    refresh(dry_run=True)
    refresh()
    refresh()
    pipeline.write_text(PIPELINE.replace("size = 8", "size = 5"))
    refresh(dry_run=True)
    recorder.run_command("refresh annot.toml --json --jobs 1")
    write_cohort("cohort", *generate_cohort(30, seed=1))
    refresh()
    Path("results/markers.tsv").unlink()
    recorder.call_method("drop", "donor")
    refresh()
    recorder.record_case("markers.tsv", lambda: read_output(Path("results/markers.tsv")))
    Path("cohort.tsv").rename("moved.tsv")
    refresh()
    recorder.call_method("list")
    Path("moved.tsv").rename("cohort.tsv")
    refresh()
    Path("calls.vcf").write_text("not a VCF\n")
    recorder.run_command("refresh annot.toml --json --jobs 1")
    pipeline.write_text(PIPELINE.replace("size = 8", "unknown_option = 8"))
    refresh()


SUBJECTS = {
    "genome": record_genome,
    "expression": record_expression,
    "pathways": record_pathways,
    "sequences": record_sequences,
    "selectors": record_selectors,
    "evaluation": record_evaluation,
    "splicing": record_splicing,
    "variants": record_variants,
    "gene_starts": record_gene_starts,
    "pipeline": record_pipeline,
    "real": record_real,
}
