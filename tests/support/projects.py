"""A small project: a pipeline file, its inputs and a store in one directory."""

import random

import annot
from annot.store.schema import load_table_definitions

PIPELINE = """\
store = "store"

[expression.cohort]
matrix = "matrix.tsv"
samples = "samples.tsv"
label = "label"

[select.markers]
method = "ttest"
dataset = "cohort"
size = 3

[export.markers]
file = "out/markers.tsv"

[genome.phage]
files = "phage.fa"
"""
# The steps that depend on `matrix.tsv`, in order.
MATRIX_STEPS = ["expression.cohort", "select.markers", "export.markers"]


def make_matrix(*markers):
    """Return 12 genes in 10 samples as TSV. The `markers` differ by class, the first the most."""
    rng, lines = random.Random(0), ["gene\t" + "\t".join(f"s{i}" for i in range(10))]
    for gene in (f"g{number}" for number in range(12)):
        effect = 40 / 2 ** markers.index(gene) if gene in markers else 0
        values = (f"{rng.random() + effect * (i % 2):.3f}" for i in range(10))
        lines.append("\t".join([gene, *values]))
    return "\n".join(lines) + "\n"


class Project:
    def __init__(self, directory):
        self.directory, self.pipeline_file = directory, directory / "annot.toml"
        self.workspace = annot.open(directory / "store")

    @classmethod
    def create(cls, directory):
        directory.mkdir(exist_ok=True)
        project = cls(directory)
        project.write_file("annot.toml", PIPELINE)
        project.write_file("matrix.tsv", make_matrix("g0", "g1", "g2"))
        labels = "".join(f"s{i}\t{'ab'[i % 2]}\n" for i in range(10))
        project.write_file("samples.tsv", "sample\tlabel\n" + labels)
        project.write_file("phage.fa", ">c\nACGTACGT\n")
        return project

    def write_file(self, name, text):
        (self.directory / name).write_text(text)

    def edit_pipeline(self, old, new):
        text = self.pipeline_file.read_text()
        assert old in text
        self.pipeline_file.write_text(text.replace(old, new))

    def append_steps(self, text):
        self.pipeline_file.write_text(self.pipeline_file.read_text() + text)

    def refresh(self, **options):
        """Return the reason of each step that is not up to date."""
        steps = self.workspace.refresh(self.pipeline_file, **options)
        return dict(steps.filter(steps["status"] != "up to date").select("step", "reason").rows())

    def list_stale_objects(self):
        return set(self.workspace.list().filter("stale")["name"])

    def read_tables(self):
        """Return the rows of every table, without run ids, times and this directory's path."""
        varying_columns = ".*run|started|finished|fingerprint|checksums|recipe"
        names = [*load_table_definitions().keys() - {"parts", "store_info"}, "signature_history"]
        tables = {}
        for name in names:
            rows = self.workspace.sql(
                f"select columns(lambda c: c not similar to '{varying_columns}') from {name}"
            ).rows()
            tables[name] = sorted(repr(row).replace(str(self.directory), "") for row in rows)
        return tables
