"""Changing the definitions of an existing store, with and without a migration step."""

import shutil
import signal
import subprocess
import sys
from itertools import count

import duckdb
import polars as pl
import pytest
from filelock import FileLock

import annot
from annot.resources import SCHEMA_DIRECTORY
from annot.store import migrations, schema, views
from annot.store.kinds import ObjectKind, Summary
from annot.store.parts import read_rows
from annot.store.runs import Run
from annot.store.staging import open_staging
from annot.store.transactions import read_store
from tests.support.format_1 import assert_has_released_content, unpack_store
from tests.support.waiting import TIMEOUT_SECONDS

TEST_KIND = ObjectKind("test", Summary.from_json_object)
NULLABLE_COLUMN = 'note = { type = "VARCHAR", nullable = true, meaning = "A note." }\n'
REQUIRED_COLUMN = 'note = { type = "VARCHAR", meaning = "A note." }\n'
NEW_TABLE = (
    'description = "Notes."\n{owner}\n[columns]\ngenome = {{ type = "VARCHAR", meaning = "" }}\n'
)

# Opens a store with one more migration, which rewrites parts. It kills itself at the kill point in
# its second argument; there is one before and one after each sync and each rename.
MIGRATE_SCRIPT = """
import itertools, os, signal, sys, annot
from annot.store import migrations
migrations.MIGRATIONS.append(lambda context: context.rewrite_parts("contigs", lambda rows: rows))
kill_points = itertools.count()
def pass_kill_point():
    if next(kill_points) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
def add_kill_points(function):
    return lambda *arguments: (pass_kill_point(), function(*arguments), pass_kill_point())
os.fsync, os.replace = add_kill_points(os.fsync), add_kill_points(os.replace)
assert annot.open(sys.argv[1]).check().is_empty()
"""


@pytest.fixture
def set_definitions(tmp_path, monkeypatch):
    """Return a function that makes annot use `schemas/` plus some text appended to its files."""
    directory = tmp_path / "schemas"

    def clear_caches():
        schema.load_table_definitions.cache_clear()
        views.compute_definitions_checksum.cache_clear()

    def write_definitions(**text_by_table):
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(SCHEMA_DIRECTORY, directory)
        for table, text in text_by_table.items():
            with (directory / f"{table}.toml").open("a") as file:
                file.write(text)
        clear_caches()

    for module in (schema, views):
        monkeypatch.setattr(module, "SCHEMA_DIRECTORY", directory)
    yield write_definitions
    clear_caches()


def commit_rows(workspace, name, **frames):
    with open_staging(workspace.context.layout, Run(name, "test"), TEST_KIND) as staging:
        for table, frame in frames.items():
            staging.write(table, frame)
        staging.commit(Summary())


def make_sequence_row(**columns):
    return pl.DataFrame({"contig": "c", "start_pos": 1, "bases": "A", **columns})


def add_contig_renaming_migration(monkeypatch):
    def rename_contigs(context):
        context.rewrite_parts(
            "contigs", lambda rows: rows.with_columns(contig=pl.format("new_{}", "contig"))
        )

    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, rename_contigs])


def test_new_nullable_columns_and_tables_need_no_rewrite(old_workspace, set_definitions):
    old_parts = {path: path.read_bytes() for path in old_workspace.path.glob("parts/*/*")}
    set_definitions(
        sequences=NULLABLE_COLUMN,
        runs=NULLABLE_COLUMN,
        notes=NEW_TABLE.format(owner='owner = "genome"') + NULLABLE_COLUMN,
        catalog_notes=NEW_TABLE.format(owner=""),
    )
    counts = "select count(note), (select count(*) from notes, catalog_notes) from sequences"
    assert old_workspace.sql(counts).row(0) == (0, 0)
    assert old_workspace.sql("select count(note) from runs").item() == 0
    assert_has_released_content(old_workspace.path)

    notes = pl.DataFrame({"note": ["new"]})
    commit_rows(old_workspace, "noted", sequences=make_sequence_row(note="new"), notes=notes)
    commit_rows(old_workspace, "plain", sequences=make_sequence_row())
    expected = {"bacterium": None, "plant": None, "noted": "new", "plain": None}
    with duckdb.connect(old_workspace.path / "annot.duckdb", read_only=True) as connection:
        assert dict(connection.sql("select genome, note from sequences").fetchall()) == expected
        assert connection.sql("from notes").fetchall() == [("noted", "new")]
    with read_store(old_workspace.context.layout) as snapshot:
        for name, note in expected.items():
            assert read_rows(snapshot, "sequences", name, "note")["note"][0] == note
    assert old_workspace.check().is_empty()
    assert all(path.read_bytes() == content for path, content in old_parts.items())


def test_version_without_a_column_does_not_lose_its_values(workspace, set_definitions):
    set_definitions(sequences=NULLABLE_COLUMN)
    commit_rows(workspace, "first", sequences=make_sequence_row(note="retained"))
    set_definitions()
    commit_rows(workspace, "second", sequences=make_sequence_row())
    workspace.gc(grace_hours=0)
    set_definitions(sequences=NULLABLE_COLUMN)
    rows = workspace.sql("select genome, note from sequences").rows()
    assert rows == [("first", "retained"), ("second", None)]


@pytest.mark.parametrize("table", ["sequences", "runs"])
def test_required_column_without_a_migration_is_an_error(old_workspace, set_definitions, table):
    set_definitions(**{table: REQUIRED_COLUMN})
    with pytest.raises(annot.StoreError, match=f"lacks the column {table}.note"):
        old_workspace.list()


def test_rewrite_parts_keeps_old_files_for_the_grace_period(old_workspace, monkeypatch):
    add_contig_renaming_migration(monkeypatch)
    assert old_workspace.sql("from contigs")["contig"].str.starts_with("new_").all()
    assert not old_workspace.gc(grace_hours=1)["path"].str.contains("contigs").any()
    assert old_workspace.gc(grace_hours=0)["path"].str.contains("contigs").sum() == 2
    assert old_workspace.check().is_empty()


def test_rewrite_parts_of_a_locked_store_writes_elsewhere(old_workspace, monkeypatch):
    add_contig_renaming_migration(monkeypatch)
    with FileLock(old_workspace.path / "commit.lock"):
        initial_paths = set(old_workspace.path.rglob("*"))
        assert old_workspace.sql("from contigs")["contig"].str.starts_with("new_").all()
        assert set(old_workspace.path.rglob("*")) == initial_paths


@pytest.mark.slow
def test_failed_step_leaves_the_store_in_its_old_format(old_workspace, monkeypatch):
    def fail_after_deleting(context):
        context.connection.execute("DELETE FROM objects; FROM contigs")

    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, fail_after_deleting])
        with pytest.raises(annot.StoreError, match="which is unchanged"):
            commit_rows(old_workspace, "new", sequences=make_sequence_row())
        with pytest.raises(annot.StoreError, match=r"cannot upgrade.*views-are-unavailable"):
            old_workspace.list()
    assert_has_released_content(old_workspace.path)


@pytest.mark.slow
def test_kill_at_any_point_of_a_migration_loses_nothing(tmp_path):
    def run_migration(store, kill_point):
        command = [sys.executable, "-c", MIGRATE_SCRIPT, store, str(kill_point)]
        return subprocess.run(command, timeout=TIMEOUT_SECONDS).returncode

    for kill_point in count():
        store = unpack_store(tmp_path / str(kill_point))
        exit_code = run_migration(store, kill_point)
        if exit_code == 0:
            break
        assert exit_code == -signal.SIGKILL
        assert_has_released_content(store)
        assert run_migration(store, -1) == 0
        assert_has_released_content(store)
    assert kill_point >= 16


@pytest.mark.slow
def test_concurrent_readers_migrate_the_store_once(old_workspace):
    layout = old_workspace.context.layout
    initial_commit = layout.find_latest_commit()
    command = [sys.executable, "-c", MIGRATE_SCRIPT, old_workspace.path, "-1"]
    processes = [subprocess.Popen(command) for _ in range(3)]
    assert [process.wait(TIMEOUT_SECONDS) for process in processes] == [0, 0, 0]
    assert layout.find_latest_commit() > initial_commit
    # A second migration would have left a second generation of files.
    assert len(list(old_workspace.path.glob("parts/*/*-contigs.parquet"))) == 4
    assert_has_released_content(old_workspace.path)
