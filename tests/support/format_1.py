"""Unpack and verify the format-1 store in `tests/data/format_1`, which annot 0.1.0 wrote."""

import glob
import hashlib
import json
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

import duckdb

DATA_DIRECTORY = Path(__file__).parents[1] / "data" / "format_1"
MODEL_FILE = DATA_DIRECTORY / "model.parquet"


class ViewDigest(TypedDict):
    """The column types by name, the row count and the content hash of a view or table."""

    columns: dict[str, str]
    row_count: int
    sha256: str


def unpack_store(directory: Path) -> Path:
    """Extract the archive into `directory` and return the path of the store.

    The pipeline file `annot.toml`, its `inputs/` and its `results/` are extracted beside the store.
    """
    with tarfile.open(DATA_DIRECTORY / "store.tar.xz") as archive:
        archive.extractall(directory, filter="data")
    return directory / "annot-store"


def read_expected_digests() -> dict[str, ViewDigest]:
    """Return the digest of each view as annot 0.1.0 read it."""
    return json.loads((DATA_DIRECTORY / "expected.json").read_text())


def compute_view_digests(
    store: Path, columns: Mapping[str, Sequence[str]] | None = None
) -> dict[str, ViewDigest]:
    """Return a digest of each view, read through `store/annot.duckdb` with DuckDB alone.

    `columns` maps each view to the columns to read. By default they are those of `expected.json`,
    so views and columns that were added after format 1 are ignored. Row order is ignored too.
    """
    if columns is None:
        columns = {view: [*digest["columns"]] for view, digest in read_expected_digests().items()}
    with duckdb.connect(store / "annot.duckdb", read_only=True) as connection:
        # The views default to the directory in which annot last opened the store.
        connection.execute("SET VARIABLE annot_root = ?", [glob.escape(str(store.resolve()))])
        return {view: _compute_digest(connection, view, names) for view, names in columns.items()}


def _compute_digest(
    connection: duckdb.DuckDBPyConnection, view: str, columns: Sequence[str]
) -> ViewDigest:
    select_list = ", ".join(f'"{column}"' for column in columns)
    relation = connection.sql(f'SELECT {select_list} FROM "{view}"')
    rows = sorted(map(repr, relation.fetchall()))
    return {
        "columns": dict(zip(relation.columns, map(str, relation.types), strict=True)),
        "row_count": len(rows),
        "sha256": hashlib.sha256("\n".join(rows).encode()).hexdigest(),
    }


def assert_has_released_content(store: Path) -> None:
    """Assert that the published catalog of `store` has every value that annot 0.1.0 stored.

    The columns that migrations rewrite are left out: recipes, and the paths and hashes of parts.
    """
    rewritten_columns = {"objects": {"recipe"}, "outputs": {"recipe"}, "parts": {"path", "sha256"}}
    expected = read_expected_digests()
    columns = {
        view: [name for name in digest["columns"] if name not in rewritten_columns.get(view, ())]
        for view, digest in expected.items()
    }
    with tempfile.TemporaryDirectory() as directory:
        catalog_columns = {view: columns[view] for view in rewritten_columns}
        expected |= compute_view_digests(unpack_store(Path(directory)), catalog_columns)
    assert compute_view_digests(store, columns) == expected
