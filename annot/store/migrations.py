"""The ordered steps that upgrade a store from one format to the next.

A new table or a new nullable column needs no step: see `views.update_definitions`. Any other
change to stored data appends a function to `MIGRATIONS`. A step must not use the present table
definitions, which later formats may change. It must also accept a catalog or a part that lacks the
tables and nullable columns that were added since its format was released.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from annot.errors import StoreError
from annot.store.database import Connection, read_column_names, to_sql_literal
from annot.store.layout import sync_path

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class MigrationContext:
    """What a migration step works on. Nothing that it does is visible before the commit.

    Attributes:
        connection: A private copy of the catalog. Its views of Parquet parts cannot be read.
        store_root: The store, whose existing files must not be changed.
        output_root: Where rewritten parts go: the store, or a temporary directory if the store is
            only being read.
        target_version: The format that the step produces.
    """

    connection: Connection
    store_root: Path
    output_root: Path
    target_version: int

    def rewrite_parts(self, table: str, transform: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        """Replace each part of `table` by a new file with the `transform` of its rows.

        The old files stay for the readers of earlier commits, until `gc` removes them.
        """
        import polars as pl

        from annot.store.parts import write_unvalidated_part

        query = f"SELECT path, run FROM parts WHERE table_name = {to_sql_literal(table)}"
        for path, run_id in self.connection.execute(query).fetchall():
            # The index stays first and the object's name second to last, for the views.
            index, _, name_and_table = Path(path).name.partition("-")
            file_name = f"{index}.v{self.target_version}-{name_and_table}"
            file = self.output_root / "parts" / run_id / file_name
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                rows = pl.read_parquet(self.store_root / path, glob=False, hive_partitioning=False)
                rows = transform(rows)
            except (OSError, pl.exceptions.PolarsError) as error:
                raise StoreError(f"cannot migrate {self.store_root / path}: {error}") from error
            part = write_unvalidated_part(file, table, rows)
            sync_path(file.parent)
            self.connection.execute(
                "UPDATE parts SET "
                f"path = {to_sql_literal(os.path.relpath(file, self.store_root))}, "
                f"row_count = {part.row_count}, sha256 = {to_sql_literal(part.sha256)}, "
                f"column_names = {to_sql_literal(','.join(part.column_names))} "
                f"WHERE path = {to_sql_literal(path)}"
            )


def _migrate_to_format_2(context: MigrationContext) -> None:
    """Record each part's columns, and replace the source checksums in recipes by versions."""
    connection = context.connection
    connection.execute("ALTER TABLE parts ADD COLUMN column_names VARCHAR")
    # In format 1, every part has exactly the columns of its view.
    for table, column_names in read_column_names(connection).items():
        connection.execute(
            f"UPDATE parts SET column_names = {to_sql_literal(','.join(column_names))} "
            f"WHERE table_name = {to_sql_literal(table)}"
        )
    connection.execute("ALTER TABLE parts ALTER COLUMN column_names SET NOT NULL")
    for macro in ("_known", "_current", "_for_sites", "_site_kind_of", "_decoded", "_values"):
        connection.execute(f"DROP MACRO IF EXISTS {macro}")  # These helpers have new names.
    for table in ("objects", "outputs"):
        query = f"SELECT run, recipe FROM {table} WHERE recipe IS NOT NULL"
        for run_id, recipe_json in connection.execute(query).fetchall():
            recipe = json.loads(recipe_json)
            del recipe["code"]
            roles = ["command", "method"] if recipe["command"] == "select" else ["command"]
            recipe["algorithm_versions"] = dict.fromkeys(roles, 1)
            connection.execute(
                f"UPDATE {table} SET recipe = {to_sql_literal(json.dumps(recipe))} "
                f"WHERE run = {to_sql_literal(run_id)}"
            )


# The step at index i upgrades format i + 1 to format i + 2.
MIGRATIONS: list[Callable[[MigrationContext], None]] = [_migrate_to_format_2]


def get_current_format() -> int:
    """Return the version of the format that this annot writes."""
    return len(MIGRATIONS) + 1


def read_format(connection: Connection, store_root: Path) -> int:
    """Return the format of the catalog on `connection`, which belongs to `store_root`.

    Raises:
        StoreError: The format is newer than this annot's.
    """
    ((version,),) = connection.execute("SELECT format_version FROM store_info").fetchall()
    if version > get_current_format():
        raise StoreError(
            f"the store at {store_root} has format {version}, and this annot reads up to format "
            f"{get_current_format()}; upgrade annot"
        )
    return version


def migrate_catalog(connection: Connection, store_root: Path, output_root: Path) -> None:
    """Apply the steps that the catalog lacks; the parameters are as for `MigrationContext`."""
    # Until the commit, the views list the parts from before the migration. Reading one must fail.
    connection.execute("SET VARIABLE annot_root = '/views-are-unavailable-during-a-migration'")
    for version in range(read_format(connection, store_root), get_current_format()):
        MIGRATIONS[version - 1](MigrationContext(connection, store_root, output_root, version + 1))
        # Clearing the checksum makes the commit rewrite every view.
        connection.execute(
            f"UPDATE store_info SET format_version = {version + 1}, definitions = ''"
        )
