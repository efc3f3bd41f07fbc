"""What the store records about a pipeline's steps: recipes, failures and written files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from annot.store.database import insert_rows, to_sql_literal
from annot.store.layout import StoreLayout
from annot.store.objects import mark_stale
from annot.store.runs import Run, to_json
from annot.store.transactions import CatalogTransaction, open_transaction


@dataclass(frozen=True)
class StepOrigin:
    """The step behind a commit. It is stored in that commit, so a crash cannot separate the two.

    Attributes:
        pipeline_file: The step's pipeline file.
        recipe: The step's recipe.
        require_unchanged_inputs: Raises if an input file has changed since the recipe was built.
    """

    pipeline_file: str
    recipe: Mapping[str, Any]
    require_unchanged_inputs: Callable[[], None]


current_origin: ContextVar[StepOrigin | None] = ContextVar("origin", default=None)


@contextmanager
def use_step_origin(origin: StepOrigin) -> Iterator[None]:
    """Record `origin` with the object that the body commits."""
    token = current_origin.set(origin)
    try:
        yield
    finally:
        current_origin.reset(token)


def record_failure(layout: StoreLayout, run: Run, error: str, *, creates_object: bool) -> None:
    """Commit the failed run of a step.

    Args:
        layout: The store.
        run: The run, which has the step's name.
        error: The message.
        creates_object: Whether the step creates an object. If so, that becomes stale.
    """
    with open_transaction(layout) as transaction:
        run.record(transaction.connection, error)
        if creates_object:
            _update_failure(transaction, run.name, error)


def set_failure(layout: StoreLayout, name: str, error: str | None) -> None:
    """Set the `error` of the object `name` in the store `layout`, or clear it, without a run."""
    with open_transaction(layout) as transaction:
        _update_failure(transaction, name, error)


def record_output(
    layout: StoreLayout,
    run: Run,
    path: str,
    recipe: Mapping[str, Any],
    checksums: Mapping[str, str],
) -> None:
    """Commit the record of an export or a report that a refresh wrote.

    Args:
        layout: The store.
        run: The step's run.
        path: The main output file, relative to the store.
        recipe: The step's recipe.
        checksums: The checksum of each written file, by its path relative to the store.
    """
    row = {"path": path, "run": run.id, "recipe": to_json(recipe), "checksums": to_json(checksums)}
    with open_transaction(layout) as transaction:
        transaction.connection.execute(f"DELETE FROM outputs WHERE path = {to_sql_literal(path)}")
        insert_rows(transaction.connection, "outputs", [row])
        run.record(transaction.connection)


def _update_failure(transaction: CatalogTransaction, name: str, error: str | None) -> None:
    # An object without a recipe was created outside a refresh, and is not the step's result.
    transaction.connection.execute(
        f"UPDATE objects SET failure = {to_sql_literal(error)} "
        f"WHERE name = {to_sql_literal(name)} AND recipe IS NOT NULL"
    )
    mark_stale(transaction)
