"""`annot list`, `annot show` and `annot drop`."""

import json
import logging
from typing import Any

import polars as pl

from annot.commands import CommandContext
from annot.errors import format_names
from annot.store.database import read_sql_file, to_sql_literal
from annot.store.layout import StoreLayout
from annot.store.objects import drop_objects
from annot.store.transactions import read_store
from annot.store_commands.declarations import Drop
from annot.store_commands.queries import run_query

logger = logging.getLogger(__name__)


def list_objects(layout: StoreLayout) -> pl.DataFrame:
    """Return one row for each object in the store at `layout`, oldest first."""
    return run_query(layout, read_sql_file("list"))


def describe_object(layout: StoreLayout, name: str) -> pl.DataFrame:
    """Return the summary, dependencies and run of the object `name` at `layout`, as text rows."""
    quoted_name = to_sql_literal(name)
    with read_store(layout) as snapshot:
        stored = snapshot.get_object(name)
        (failure,) = snapshot.fetch_column(
            f"SELECT failure FROM objects WHERE name = {quoted_name}"
        )
        fields: dict[str, Any] = {
            "name": name,
            "kind": stored.kind_name,
            "run": stored.run,
            "stale": stored.stale,
            "fingerprint": stored.fingerprint,
            **stored.summary_json,
            "failure": failure,
            "made_from": snapshot.fetch_column(
                f"SELECT source FROM dependencies WHERE name = {quoted_name} ORDER BY ALL"
            ),
            "used_by": snapshot.fetch_column(
                f"SELECT name FROM dependencies WHERE source = {quoted_name} ORDER BY ALL"
            ),
        }
        run = snapshot.connection.sql(
            f"SELECT * EXCLUDE (run, name, status) FROM runs "
            f"WHERE run = {to_sql_literal(stored.run)}"
        )
        fields |= dict(zip(run.columns, run.fetchall()[0], strict=True))
    rows = [
        (field, json.dumps(value) if isinstance(value, bool | list | dict) else str(value))
        for field, value in fields.items()
        if value not in (None, [], {})
    ]
    return pl.DataFrame(rows, ["field", "value"], orient="row")


def drop_and_list_objects(command: Drop, context: CommandContext) -> pl.DataFrame:
    """Drop the objects of `command` from the store of `context`, and return the remaining ones."""
    # Reading first reports a missing store, which taking the commit lock would create.
    with read_store(context.layout):
        dropped_names = drop_objects(context.layout, command.names, context.registry.kinds)
    logger.info("dropped %s", format_names(dropped_names, 20))
    return list_objects(context.layout)
