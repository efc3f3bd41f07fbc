"""A three-by-three expression matrix with its sample sheet, and helpers to load variants of it."""

from pathlib import Path

MATRIX = "gene\tA\tB\tC\nTP53\t1.5\t-2.25\t3\nEGFR\t4\tNA\t1.2e-12\nMYC\t7.5\t8\t1234.5\n"
MATRIX_ROWS = [line.split("\t") for line in MATRIX.splitlines()]
MATRIX_BODY = MATRIX.partition("\n")[2]
SHEET = "sample\tclass\nA\tcase\nB\tcontrol\nC\tcase\n"
EXPECTED_VALUES = {"TP53": [1.5, -2.25, 3], "EGFR": [4, None, 1.2e-12], "MYC": [7.5, 8, 1234.5]}
EXPECTED_LABELS = [("A", "case", True), ("B", "control", False), ("C", "case", True)]
GEO_PLATFORM = (
    "^PLATFORM = GPL1\n!platform_table_begin\nID\tGene Symbol\nMYC\tC1\n!platform_table_end\n"
)
# Those of TP53 and MYC.
ENSEMBL_IDS = ["ENSG00000141510", "ENSG00000136997"]


def format_tsv(rows):
    """Join `rows` of strings with tabs and newlines."""
    return "".join("\t".join(row) + "\n" for row in rows)


GCT_MATRIX = "#1.2\n3\t3\n" + format_tsv([row[0], "na", *row[1:]] for row in MATRIX_ROWS)


def load_matrix(workspace, matrix=MATRIX, sheet=SHEET, probes=None, **options):
    """Write the contents `matrix`, `sheet` and `probes` to files, and load them as dataset `d`.

    With a sheet, the label column defaults to `class`.

    Returns:
        The name, the label and the `positive` flag of each example.
    """
    if sheet:
        options = {"samples": _write_input("sheet", sheet), "label": "class", **options}
    if probes:
        options["probes"] = _write_input("probes", probes)
    examples = workspace.load_expression("d", _write_input("matrix", matrix), **options)
    return examples.select("example", "label", "positive").rows()


def _write_input(name, content):
    path = Path(name).absolute()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def query_values(workspace):
    """Return the stored values by feature, in the order of the samples' names."""
    query = "select feature, list(value order by example) from expression group by all"
    return dict(workspace.sql(query).rows())


def query_genes(workspace):
    """Return the stored gene label by feature."""
    return dict(workspace.sql("select feature, gene from features").rows())
