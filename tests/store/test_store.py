"""Objects, provenance, maintenance and outside readers."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from datetime import timedelta

import duckdb
import polars as pl
import pytest

import annot
from annot import InputError, StoreError, UsageError
from annot.store.kinds import ObjectKind, Summary
from annot.store.layout import StoreLayout
from annot.store.runs import Run
from annot.store.schema import load_table_definitions
from annot.store.snapshot import open_snapshot
from annot.store.staging import open_staging
from tests.support.waiting import TIMEOUT_SECONDS, kill_after_timeout

TEST_KIND = ObjectKind("test", Summary.from_json_object)
FAST_EDA_OPTIONS = {"population": 20, "iterations": 2}


def list_stale_objects(workspace):
    return set(workspace.list().filter("stale")["name"])


def query_with_plain_duckdb(store, query):
    """Return the first value of `query`, run by DuckDB in another process and directory."""
    script = (
        "import duckdb, sys; print(duckdb.connect(sys.argv[1]).sql(sys.argv[2]).fetchall()[0][0])"
    )
    command = [sys.executable, "-c", script, str(store / "annot.duckdb"), query]
    return subprocess.run(
        command, cwd="/", check=True, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    ).stdout.strip()


@pytest.mark.slow
@pytest.mark.usefixtures("workspace_with_signature")
def test_views_follow_the_schemas_full_or_empty(workspace):
    for _ in ("full", "empty"):
        for name, table in load_table_definitions().items():
            columns = workspace.sql(f"select column_name, column_type from (describe {name})")
            assert columns.rows() == [(key, column.type) for key, column in table.columns.items()]
        if workspace.list().height:
            workspace.drop("sig", "sites", "toy")
    assert workspace.sql("select count(*) from sequences").item() == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop("bases"), "has the columns"),
        (lambda frame: frame.with_columns(start_pos=1.5), "must be BIGINT"),
        (lambda frame: frame.with_columns(bases=None), "must not be null"),
    ],
)
def test_write_validates_the_frame(workspace, change, message):
    frame = pl.DataFrame({"contig": "c", "start_pos": 1, "bases": "A"})
    with (
        pytest.raises(StoreError, match=message),
        open_staging(StoreLayout(workspace.path), Run("g", "x"), TEST_KIND) as staging,
    ):
        staging.write("sequences", change(frame))


@pytest.mark.usefixtures("workspace_with_signature")
def test_runs_record_inputs_parameters_and_version(workspace, synthetic_genome_files):
    load, sites, select = workspace.sql("select * from runs order by finished").rows(named=True)
    hashes = {
        str(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in synthetic_genome_files
    }
    assert json.loads(load["inputs"]) == hashes
    assert json.loads(sites["inputs"]) == {"toy": dict(workspace.show("toy").rows())["fingerprint"]}
    assert json.loads(select["parameters"])["population"] == 20
    assert (select["command"], select["seed"], select["version"]) == (
        "select eda",
        0,
        annot.__version__,
    )
    assert workspace.sql("select distinct run from signatures").item() == select["run"]


@pytest.mark.usefixtures("workspace_with_signature")
@pytest.mark.slow
def test_replacing_an_object_marks_its_dependents_stale(workspace, synthetic_genome_files):
    workspace.load_genome("toy", *synthetic_genome_files)
    assert workspace.sql("select count(*) from contigs").item() == 3
    assert list_stale_objects(workspace) == {"sites", "sig"}
    workspace.select("eda", "sites", name="sig", **FAST_EDA_OPTIONS)
    assert list_stale_objects(workspace) == {"sites", "sig"}
    workspace.sites("sites", genome="toy", kind="acceptor", flank=6)
    workspace.select("eda", "sites", name="sig", **FAST_EDA_OPTIONS)
    assert list_stale_objects(workspace) == set()


@pytest.mark.usefixtures("workspace_with_genome")
def test_commit_detects_a_source_replaced_or_dropped_during_the_run(
    workspace, synthetic_genome_files
):
    def open_with_concurrent_change(change):
        pending_changes = [change]
        return annot.open(
            workspace.path, progress=lambda *_: pending_changes and pending_changes.pop()()
        )

    open_with_concurrent_change(
        lambda: workspace.load_genome("toy", *synthetic_genome_files)
    ).sites("s", genome="toy", kind="donor")
    assert list_stale_objects(workspace) == {"s"}
    with pytest.raises(StoreError, match="no object named 'toy'"):
        open_with_concurrent_change(lambda: workspace.drop("s", "toy")).sites(
            "t", genome="toy", kind="donor"
        )


@pytest.mark.usefixtures("workspace_with_signature")
@pytest.mark.slow
def test_history_outlives_gc_until_the_drop(workspace):
    workspace.select("eda", "sites", name="sig", seed=1, **FAST_EDA_OPTIONS)
    removed = workspace.gc(grace_hours=0)["path"]
    assert removed.str.contains("eda_generations").sum() == 1
    count_runs = "select count(distinct run) from "
    assert workspace.sql(count_runs + "signatures").item() == 1
    assert workspace.sql(count_runs + "signature_history").item() == 2
    workspace.drop("sig")
    assert workspace.sql(count_runs + "signature_history").item() == 0
    assert workspace.gc(grace_hours=0)["path"].str.contains("signatures").sum() == 2
    assert workspace.check().is_empty()


@pytest.mark.usefixtures("workspace_with_signature")
def test_commands_reject_names_of_the_wrong_kind_or_in_use(workspace):
    with pytest.raises(StoreError, match="'toy' is already a genome"):
        workspace.select("eda", "sites", name="toy")
    with pytest.raises(StoreError, match="'sites' is needed by 'sig'"):
        workspace.drop("sites")
    with pytest.raises(StoreError, match="'sig' is a signature, not a genome"):
        workspace.sites("x", genome="sig", kind="donor")
    with pytest.raises(StoreError, match="no object named 'x'"):
        workspace.drop("sig", "x")
    with pytest.raises(UsageError, match="printable"):
        workspace.sites("a\nb", genome="toy", kind="donor")
    assert workspace.list().height == 3


@pytest.mark.parametrize("name", ["../../x", "a'; drop table runs; --", '{0} %s "é" \\', "007"])
@pytest.mark.slow
def test_names_and_paths_stay_text(tmp_path, synthetic_genome_files, name):
    workspace = annot.open(tmp_path / "it's [a] *store genome={x}")
    workspace.load_genome(name, *synthetic_genome_files)
    workspace.sites(name + "!", genome=name, kind="donor", flank=3)
    assert workspace.sql("select distinct dataset, genome from examples").rows() == [
        (name + "!", name)
    ]
    assert query_with_plain_duckdb(workspace.path, "select min(genome) from introns") == name
    assert dict(workspace.show(name).rows())["name"] == name
    assert workspace.drop(name, name + "!").is_empty()


@pytest.mark.usefixtures("workspace_with_genome")
def test_gc_counts_grace_from_the_replacement(workspace, synthetic_genome_files):
    for path in workspace.path.glob("parts/**/*"):
        os.utime(path, (0, 0))
    workspace.load_genome("toy", *synthetic_genome_files)
    assert workspace.gc(grace_hours=1).is_empty()
    assert workspace.gc(grace_hours=0)["path"].str.contains("sequences").any()


@pytest.mark.usefixtures("workspace_with_genome")
def test_gc_keeps_the_parts_of_a_running_writer(workspace):
    with open_staging(StoreLayout(workspace.path), Run("g", "test"), TEST_KIND) as staging:
        staging.write("sequences", pl.DataFrame({"contig": "c", "start_pos": 1, "bases": "A"}))
        workspace.gc(grace_hours=0)
        staging.commit(Summary())
    assert workspace.sql("select bases from sequences where genome = 'g'").item() == "A"


@pytest.mark.usefixtures("workspace_with_genome")
def test_a_reader_keeps_its_snapshot(workspace, write_file):
    with open_snapshot(StoreLayout(workspace.path)) as snapshot:
        for _ in range(4):
            workspace.load_genome("toy", write_file("a", ">only\nACGT\n"))
        assert snapshot.fetch_column("select count(*) from contigs") == [3]


@pytest.mark.usefixtures("workspace_with_signature")
def test_check_finds_damage_and_drop_clears_it(workspace):
    (damaged_file,) = workspace.path.glob("parts/*/*-examples.parquet")
    damaged_file.write_bytes(damaged_file.read_bytes()[:-9] + b"x" * 9)
    next(workspace.path.glob("parts/*/*-signatures.parquet")).unlink()
    assert workspace.check()["name"].to_list() == ["sites", "sig"]
    with pytest.raises(InputError, match="annot check"):
        workspace.sql("select * from examples")
    workspace.drop("sites", "sig")
    assert workspace.check().is_empty()


@pytest.mark.usefixtures("workspace_with_genome")
def test_newer_format_is_refused(workspace, synthetic_genome_files):
    with duckdb.connect(max(workspace.path.glob("catalog/*.duckdb"))) as connection:
        connection.execute("update store_info set format_version = 1000")
    for call_command in (
        workspace.list,
        workspace.gc,
        lambda: workspace.load_genome("g", *synthetic_genome_files),
    ):
        with pytest.raises(StoreError, match=r"has format 1000.*upgrade annot"):
            call_command()


def test_only_a_load_creates_a_store_and_only_in_an_empty_directory(
    workspace, tmp_path, synthetic_genome_files
):
    for call_command in (
        workspace.list,
        workspace.gc,
        workspace.check,
        lambda: workspace.drop("x"),
    ):
        with pytest.raises(StoreError, match="there is no store"):
            call_command()
    assert not workspace.path.exists()
    with pytest.raises(StoreError, match="path without"):
        annot.open("what?").load_genome("g", *synthetic_genome_files)
    with pytest.raises(StoreError, match="holds other files"):
        annot.open(tmp_path).load_genome("g", *synthetic_genome_files)


@pytest.mark.usefixtures("workspace_with_genome")
def test_sql_returns_intervals_as_durations(workspace):
    assert workspace.sql("select 1, interval 90 seconds").rows() == [(1, timedelta(seconds=90))]


@pytest.mark.usefixtures("workspace_with_genome")
def test_queries_cannot_write(workspace):
    with pytest.raises(InputError, match="only read"):
        workspace.sql("delete from runs")


@pytest.mark.parametrize("keeps_symlinks", [True, False], ids=["links preserved", "links followed"])
@pytest.mark.usefixtures("workspace_with_signature")
@pytest.mark.slow
def test_moved_store_is_readable_by_annot_and_duckdb(workspace, tmp_path, keeps_symlinks):
    expected = workspace.sql("select * from signatures")
    moved_workspace = annot.open(
        shutil.copytree(workspace.path, tmp_path / "moved", symlinks=keeps_symlinks)
    )
    shutil.rmtree(workspace.path)
    assert moved_workspace.sql("select * from signatures").equals(expected)
    assert query_with_plain_duckdb(moved_workspace.path, "select count(*) from signatures") == str(
        expected.height
    )
    assert not list(moved_workspace.path.glob("published/unlinked*"))


@pytest.mark.slow
@pytest.mark.usefixtures("workspace_with_genome")
def test_outside_connection_blocks_nothing_and_keeps_its_tables(workspace, write_file, caplog):
    script = """
import duckdb, sys
connection = duckdb.connect(sys.argv[1])
print("open", flush=True)
input()
connection.execute("create table user_table as select count(*) from contigs")
"""
    open_copy = (workspace.path / "annot.duckdb").resolve()
    command = [sys.executable, "-c", script, workspace.path / "annot.duckdb"]
    with (
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as client,
        kill_after_timeout(client),
    ):
        client.stdout.readline()
        for number in range(5):
            workspace.load_genome(f"g{number}", write_file("a", ">c\nACGT\n"))
        workspace.gc(grace_hours=0)
        assert query_with_plain_duckdb(workspace.path, "select count(*) from contigs") == "8"
        client.communicate("\n")
    assert client.returncode == 0
    workspace.gc(grace_hours=0)
    assert f"kept in {open_copy}" in caplog.text
    with duckdb.connect(open_copy) as connection:
        assert connection.sql("from user_table").fetchall() == [(3,)]
    assert len(list(workspace.path.glob("published/*.duckdb"))) == 2


@pytest.mark.usefixtures("workspace_with_genome")
def test_outside_connection_in_the_same_process_keeps_its_copy(workspace, write_file):
    with duckdb.connect(workspace.path / "annot.duckdb") as connection:
        workspace.load_genome("g", write_file("a", ">c\nACGT\n"))
        workspace.gc(grace_hours=0)
        assert len(list(workspace.path.glob("published/*.duckdb"))) == 2
        assert connection.sql("select count(*) from contigs").fetchall() == [(3,)]
        with duckdb.connect(workspace.path / "annot.duckdb") as newer:
            assert newer.sql("select count(*) from contigs").fetchall() == [(4,)]


@pytest.mark.parametrize("last_name", ["it's-é -- 007", "long" * 50])
@pytest.mark.slow
def test_view_over_many_parts_skips_those_of_other_objects(workspace, last_name):
    frame = pl.DataFrame({"contig": "c", "start_pos": range(1, 9), "bases": "A"})
    for name in ("first", last_name):
        with open_staging(StoreLayout(workspace.path), Run(name, "test"), TEST_KIND) as staging:
            files = [staging.write("sequences", frame) for _ in range(10)]
            staging.commit(Summary())
    counts = "select genome, count(*) from sequences group by all order by all"
    assert workspace.sql(counts).rows() == [("first", 80), (last_name, 80)]
    assert query_with_plain_duckdb(workspace.path, "select max(genome) from sequences") == last_name
    if len(last_name) < 90:
        files[0].write_bytes(b"a query on another name does not open this")
        assert workspace.sql("select count(*) from sequences where genome = 'first'").item() == 80
