"""The locations of the SQL, schema and data files that annot ships."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# They are inside the package in a wheel, and beside it in a checkout.
_ROOT = _PACKAGE if (_PACKAGE / "schemas").is_dir() else _PACKAGE.parent

SQL_DIRECTORY = _ROOT / "sql"
SCHEMA_DIRECTORY = _ROOT / "schemas"
HUMAN_GENES_FILE = _PACKAGE / "data" / "human_genes.tsv.gz"
