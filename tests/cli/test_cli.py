"""The command line: streams, formats, exit codes and start-up."""

import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import polars as pl
import pytest

import annot
from tests.support.all_commands import assert_same_tables
from tests.support.simulated_cohorts import load_expression_arrays, make_expression_data
from tests.support.waiting import TIMEOUT_SECONDS, kill_after_timeout

ANNOT_PROGRAM = [sys.executable, "-m", "annot"]


@pytest.mark.slow
def test_sequence_commands_give_the_same_tables_on_one_thread_and_two(
    run_cli, synthetic_genome_files
):
    for jobs in ("1", "2"):
        options = {"env": {**os.environ, "ANNOT_STORE": f"store{jobs}"}}
        assert not run_cli(
            "load", "genome", "g", *synthetic_genome_files, "--jobs", jobs, **options
        ).stdout
        sites = run_cli("sites", "s", "--genome", "g", "--kind", "donor", "--jobs", jobs, **options)
        assert "skipped:" in sites.stderr
        top = run_cli(
            "select", "eda", "s", "--name", "d", "--iterations", 3, "--jobs", jobs, **options
        )
        assert top.stdout.split()[:5] == ["rank", "feature", "kmer", "shift", "score"]
        assert len(top.stdout.splitlines()) == 21
    assert {"introns", "kmer_features", "eda_probabilities"} <= assert_same_tables(
        "store1", "store2"
    )


@pytest.mark.slow
def test_expression_commands_give_the_same_tables_on_one_thread_and_two():
    for jobs in (1, 2):
        workspace = annot.open(f"store{jobs}")
        load_expression_arrays(
            workspace, "d", *make_expression_data(0, n_features=1500, effect_size=0.7)
        )
        for method in ("fisher", "bpfs", "irelief"):
            workspace.select(method, "d", name=method, size=10, jobs=jobs)
            workspace.evaluate(method, repeats=1, jobs=jobs)
            workspace.predict(method, "d", jobs=jobs)
    assert {"bpfs_picks", "evaluations", "predictions"} <= assert_same_tables("store1", "store2")


@pytest.mark.slow
def test_store_commands_print_their_results(workspace_with_signature, run_cli):
    assert [line.split()[0] for line in run_cli("list").stdout.splitlines()[1:]] == [
        "toy",
        "sites",
        "sig",
    ]
    assert '["toy"]' in run_cli("show", "sites").stdout
    assert "needed by 'sig'" in run_cli("drop", "sites", code=1).stderr
    run_cli("drop", "sig")
    assert "removed 0 files" not in run_cli("gc", "--grace-hours", 0).stderr
    run_cli("check")
    next(workspace_with_signature.path.glob("parts/*/*-features.parquet")).unlink()
    assert "features.parquet" in run_cli("check", code=1).stdout


@pytest.mark.slow
def test_sql_writes_each_format(workspace_with_genome, run_cli, tmp_path):
    query = """select 'a,"b' as text, 1.5 as number, null as nothing;"""
    assert run_cli("sql", query).stdout == 'text  number  nothing\na,"b     1.5\n'
    assert (
        run_cli("sql", "--format", "csv", input=query).stdout
        == 'text,number,nothing\n"a,""b",1.5,\n'
    )
    assert run_cli("sql", "select 1 a, 2 b", "--format", "tsv").stdout == "a\tb\n1\t2\n"
    expected = [{"text": 'a,"b', "number": 1.5, "nothing": None}]
    assert json.loads(run_cli("sql", query, "--format", "json").stdout) == expected
    run_cli("sql", "from introns", "--output", "it's.parquet")
    assert pl.read_parquet(tmp_path / "it's.parquet").equals(
        workspace_with_genome.sql("from introns")
    )


def test_write_sql_table_shows_every_row_and_no_control_character(workspace_with_genome):
    stream = io.BytesIO()
    workspace_with_genome.write_sql("select range, chr(27) || chr(10) from range(2500)", stream)
    assert stream.getvalue().splitlines()[-1].split() == [b"2499", rb"\x1b\n"]


def test_write_sql_escapes_formulas_in_csv(workspace_with_genome):
    non_formulas, formulas = (
        ["-", "+", "-1.5e3", "--", "A@-1"],
        ["=1+1", "@SUM(A1)", "-2+cmd|x", "+f(1)"],
    )
    stream = io.BytesIO()
    workspace_with_genome.write_sql(f"select unnest({non_formulas + formulas})", stream, "csv")
    cells = [cell for (cell,) in csv.reader(stream.getvalue().decode().splitlines()[1:])]
    assert cells == non_formulas + ["'" + formula for formula in formulas]


def test_sql_failure_leaves_the_output_file_unchanged(workspace_with_genome, run_cli, write_file):
    file = write_file("out.csv", "existing content")
    query = "select case when range < 500000 then range else error('late') end from range(600000)"
    assert "late" in run_cli("sql", query, "--output", file, code=1).stderr
    assert file.read_text() == "existing content"
    assert not list(file.parent.glob("*.annot-*"))


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("load genome g missing.fa", 1, "missing.fa: no such file"),
        ("load genome toy.fa toy.gff3", 2, "name comes first"),
        ("list --store elsewhere", 1, "there is no store"),
        ("sql nonsense()", 1, "nonsense"),
        ("sql values(1) --output out.xlsx", 2, "cannot write 'xlsx'"),
        ("sql values(1) --output no/out.csv", 1, "no/out.csv: No such file"),
        ("sites s --genome toy --kind start", 2, "donor"),
        ("sites s --genome toy --kind donor --positives many", 2, "an integer"),
        ("select eda toy --name x", 1, "not a dataset"),
        ("select eda s --name x --population 1", 2, "population"),
        ("select eda s --name x --seed 1 --seed=2", 2, "--seed takes one value"),
        ("load expression d m --group a --group b", 2, "--group takes one value"),
        ("select magic s --name x", 2, "one of eda, sbe"),
    ],
)
@pytest.mark.slow
def test_error_gives_exit_code_and_message(
    workspace_with_genome, run_cli, arguments, code, message
):
    result = run_cli(*arguments.split(), code=code)
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert not result.stdout


def test_debug_shows_the_traceback(run_cli):
    assert "Traceback" in run_cli("list", "--debug", code=1).stderr


@pytest.mark.slow
def test_select_shows_progress_and_exits_cleanly_on_interrupt(workspace_with_signature):
    terminal_reader, terminal_writer = pty.openpty()
    command = [*ANNOT_PROGRAM, "select", "eda", "sites", "--name", "long", "--iterations", "10000"]
    with (
        subprocess.Popen(
            command, stderr=terminal_writer, env={**os.environ, "TERM": "xterm"}
        ) as process,
        kill_after_timeout(process),
    ):
        os.close(terminal_writer)
        terminal_output = b""
        while b" 1%" not in terminal_output:
            terminal_output += os.read(terminal_reader, 4096)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while text := os.read(terminal_reader, 4096):
                terminal_output += text
    os.close(terminal_reader)
    assert process.returncode == 130
    assert b"Traceback" not in terminal_output
    assert (
        workspace_with_signature.list().height
        == len(list(workspace_with_signature.path.glob("parts/*")))
        == 3
    )


def test_interrupt_in_a_finalizer_is_not_lost(workspace_with_genome):
    program = """if True:
        import signal, time, annot.cli
        from annot.store_commands.declarations import CollectGarbage
        class Finalized:
            def __del__(self):
                signal.raise_signal(signal.SIGTERM)
        CollectGarbage.run = lambda *_: (bool(Finalized()), time.sleep(30))
        annot.cli.main()"""
    result = subprocess.run(
        [sys.executable, "-c", program, "gc"],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    assert (result.returncode, result.stderr) == (130, "interrupted\n")


def test_sql_prints_no_error_on_a_closed_pipe(workspace_with_genome):
    command = [*ANNOT_PROGRAM, "sql", "from range(1000000)"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
        kill_after_timeout(process),
    ):
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("arguments", [["--help"], ["sql", "select count(*) from introns"]])
@pytest.mark.slow
def test_start_up_imports_no_numerical_library(workspace_with_genome, run_cli, arguments):
    log = run_cli(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"sklearn", "numba", "polars"}


def test_sql_writes_nan_as_json_null_to_standard_output(workspace_with_genome, run_cli):
    result = run_cli("sql", "select 'nan'::double as x", "--format", "json", "--output", "-")
    assert json.loads(result.stdout) == [{"x": None}]
