"""Replacing and dropping stored objects, and marking their dependents stale."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from annot.errors import StoreError, format_names
from annot.store.database import read_sql_file, to_sql_literal
from annot.store.kinds import ObjectKind
from annot.store.layout import StoreLayout
from annot.store.runs import Run
from annot.store.schema import load_table_definitions
from annot.store.transactions import CatalogTransaction, open_transaction


def remove_object(transaction: CatalogTransaction, name: str, *, keep_history: bool) -> None:
    """Remove an object from the catalog. Its files stay until `gc`.

    Args:
        transaction: The commit in progress.
        name: The object's name.
        keep_history: Whether its rows remain in the tables that have a history view.
    """
    is_owned = f"name = {to_sql_literal(name)}"
    history_tables = [
        to_sql_literal(table)
        for table, definition in load_table_definitions().items()
        if keep_history and definition.history
    ]
    is_history = f"list_contains([{', '.join(history_tables)}]::VARCHAR[], table_name)"
    transaction.changed_tables.update(
        transaction.fetch_column(f"SELECT table_name FROM parts WHERE {is_owned}")
    )
    # The grace period of `gc` counts from a run directory's modification time, so restart it.
    for run_id in transaction.fetch_column(
        f"SELECT DISTINCT run FROM parts WHERE {is_owned} AND (live OR NOT {is_history})"
    ):
        with suppress(FileNotFoundError):
            os.utime(transaction.layout.parts_directory / run_id)
    transaction.connection.execute(
        f"DELETE FROM parts WHERE {is_owned} AND NOT {is_history};"
        f"UPDATE parts SET live = false WHERE {is_owned} AND live;"
        f"DELETE FROM objects WHERE {is_owned}; DELETE FROM dependencies WHERE {is_owned}"
    )


def mark_stale(transaction: CatalogTransaction) -> None:
    """Recompute `objects.stale` for every object in `transaction`."""
    transaction.connection.execute(read_sql_file("mark_stale"))


def drop_objects(
    layout: StoreLayout, names: Sequence[str], kinds: Mapping[str, ObjectKind]
) -> list[str]:
    """Remove objects and their history in one commit.

    Args:
        layout: The store.
        names: The objects to remove.
        kinds: All kinds by name. Their `dropped_with` decides which dependents are removed too.

    Returns:
        The names of all removed objects.

    Raises:
        StoreError: An object does not exist, or a remaining object depends on it.
    """
    with open_transaction(layout) as transaction:
        dropped_names = list(dict.fromkeys(names))
        for stored in [transaction.get_object(name) for name in dropped_names]:
            for dependent in _list_dependents(transaction, stored.name):
                kind = kinds.get(transaction.get_object(dependent).kind_name)
                is_cascaded = kind and kind.dropped_with and kind.dropped_with.matches(stored)
                if is_cascaded and dependent not in dropped_names:
                    dropped_names.append(dependent)
        for name in dropped_names:
            dependents = _list_dependents(transaction, name)
            if remaining_names := [other for other in dependents if other not in dropped_names]:
                raise StoreError(
                    f"{name!r} is needed by {format_names(remaining_names)}; "
                    "drop those first, or in the same command"
                )
        for name in dropped_names:
            remove_object(transaction, name, keep_history=False)
            Run(name, "drop").record(transaction.connection)
    return dropped_names


def _list_dependents(transaction: CatalogTransaction, name: str) -> list[str]:
    return transaction.fetch_column(
        f"SELECT name FROM dependencies WHERE source = {to_sql_literal(name)} ORDER BY name"
    )
