"""Table definitions, read from `schemas/`."""

import tomllib
from dataclasses import dataclass
from functools import cache

from annot.resources import SCHEMA_DIRECTORY


@dataclass(frozen=True)
class ColumnDefinition:
    """A column's DuckDB `type`, its `meaning` for the manual, and whether it is `nullable`."""

    type: str
    meaning: str
    nullable: bool = False


@dataclass(frozen=True)
class TableDefinition:
    """The content of a file in `schemas/`.

    Attributes:
        description: What a row is, for the manual.
        columns: The columns by name, in order.
        owner: For a table of Parquet parts, the column that names the object that owns a row.
        history: The name of a view that also shows replaced rows, if those are kept.
        derived: Whether it is a view of other tables, created by the file of its name in `sql/`.
    """

    description: str
    columns: dict[str, ColumnDefinition]
    owner: str | None = None
    history: str | None = None
    derived: bool = False

    @property
    def is_in_catalog(self) -> bool:
        """Whether the catalog itself holds the rows."""
        return self.owner is None and not self.derived


@cache
def load_table_definitions() -> dict[str, TableDefinition]:
    """Return the definition of every table, by name."""
    definitions = {}
    for path in sorted(SCHEMA_DIRECTORY.glob("*.toml")):
        fields = tomllib.loads(path.read_text(encoding="utf-8"))
        columns = {
            name: ColumnDefinition(**column) for name, column in fields.pop("columns").items()
        }
        definitions[path.stem] = TableDefinition(columns=columns, **fields)
    return definitions
