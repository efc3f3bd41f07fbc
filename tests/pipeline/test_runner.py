"""Running steps: failures, concurrent changes, execution options and the command line."""

import json
import re
import shutil
import signal
from pathlib import Path
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from annot import RefreshError
from annot.cli import app
from annot.expression import commands as expression_commands
from annot.pipeline.definition import read_pipeline
from annot.pipeline.steps import STEP_COMMANDS, ExecutionOptions
from annot.report import page
from annot.store_commands import exports
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.projects import MATRIX_STEPS, Project, make_matrix


def refresh_expecting_failure(project):
    with pytest.raises(RefreshError) as raised:
        project.refresh()
    return dict(raised.value.steps.select("step", "status").rows())


@pytest.mark.slow
def test_failed_step_keeps_its_result_until_the_cause_is_fixed(refreshed_project):
    valid_matrix, expected = (
        (refreshed_project.directory / "matrix.tsv").read_text(),
        refreshed_project.workspace.sql("from signatures"),
    )
    refreshed_project.write_file("matrix.tsv", valid_matrix.replace("g3\t", "g3\t1\t"))
    refreshed_project.write_file("phage.fa", ">c\nAAAA\n")
    statuses = refresh_expecting_failure(refreshed_project)
    assert [statuses[step] for step in (*MATRIX_STEPS, "genome.phage")] == [
        "failed",
        "skipped",
        "skipped",
        "ran",
    ]
    assert refreshed_project.list_stale_objects() == {"cohort", "markers"}
    assert refreshed_project.workspace.sql("from signatures").equals(expected)
    assert "matrix.tsv" in dict(refreshed_project.workspace.show("cohort").rows())["failure"]
    failed = refreshed_project.workspace.sql(
        "select name, command from runs where status = 'failed'"
    )
    assert failed.rows() == [("cohort", "load expression")]
    refreshed_project.write_file("matrix.tsv", valid_matrix)
    assert (refreshed_project.refresh(), refreshed_project.list_stale_objects()) == ({}, set())


def test_step_may_read_an_object_that_no_step_creates(refreshed_project, caplog):
    refreshed_project.write_file(
        "annot.toml", '[export.top]\nname = "markers"\nfile = "out/markers.tsv"'
    )
    assert refreshed_project.refresh() == {}
    refreshed_project.workspace.load_expression(
        "cohort", refreshed_project.directory / "matrix.tsv"
    )
    assert refresh_expecting_failure(refreshed_project) == {"export.top": "failed"}
    assert "'markers' is stale, and no step creates it" in caplog.text


@pytest.mark.slow
def test_step_depends_on_the_export_that_it_reads(refreshed_project, monkeypatch):
    refreshed_project.append_steps(
        '[signature.copy]\nfile = "out/markers.tsv"\ndataset = "cohort"\ncolumn = "feature"'
    )
    refreshed_project.edit_pipeline("size = 3", "size = 2")
    assert list(refreshed_project.refresh()) == [
        "select.markers",
        "export.markers",
        "signature.copy",
    ]
    refreshed_project.edit_pipeline("size = 2", "size = 1")
    assert "signature.copy" in refreshed_project.refresh()
    (refreshed_project.directory / "out/markers.tsv").unlink()
    monkeypatch.setattr(exports, "write_query", Mock(side_effect=OSError("the disk is full")))
    assert refresh_expecting_failure(refreshed_project)["signature.copy"] == "skipped"
    assert refreshed_project.list_stale_objects() == {"copy"}


def test_export_and_report_mention_a_failed_refresh(refreshed_project, caplog, monkeypatch):
    monkeypatch.setattr(page, "render_figure", lambda *_: b"<svg/>")
    refreshed_project.write_file("matrix.tsv", "broken")
    refresh_expecting_failure(refreshed_project)
    refreshed_project.workspace.export("markers", "old.tsv")
    assert "'markers' is stale, so that is its earlier result" in caplog.text
    assert (
        "refresh failed to recompute cohort"
        in refreshed_project.workspace.report("markers").read_text()
    )


def test_step_whose_input_changes_while_read_commits_nothing(new_project, monkeypatch):
    def open_staging(*arguments):
        new_project.write_file("matrix.tsv", make_matrix("g5"))
        return original_function(*arguments)

    original_function = expression_commands.open_staging
    monkeypatch.setattr(expression_commands, "open_staging", open_staging)
    new_project.edit_pipeline('[genome.phage]\nfiles = "phage.fa"', "")
    with pytest.raises(RefreshError, match="changed while being read"):
        new_project.refresh()
    assert new_project.workspace.list().is_empty()


def test_interrupt_raised_as_a_library_error_is_not_a_failure(refreshed_project, monkeypatch):
    def open_staging(*_):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            raise RuntimeError("Query interrupted") from None

    monkeypatch.setattr(expression_commands, "open_staging", open_staging)
    refreshed_project.write_file("matrix.tsv", make_matrix("g5"))
    with pytest.raises(KeyboardInterrupt):
        refreshed_project.refresh()
    assert refreshed_project.list_stale_objects() == set()


def test_refresh_command_uses_the_store_of_the_file_and_prints_json(refreshed_project, monkeypatch):
    def run_refresh(*options):
        return CliRunner().invoke(app, ["refresh", str(refreshed_project.pipeline_file), *options])

    monkeypatch.setenv("ANNOT_STORE", "elsewhere")
    assert (run_refresh("--quiet").output, run_refresh().stdout.count("up to date")) == ("", 4)
    assert run_refresh("--dry-run", "--store", "other").stdout.count("would run") == 4
    assert list(Path.cwd().iterdir()) == [refreshed_project.directory]
    (refreshed_project.directory / "phage.fa").unlink()
    result = run_refresh("--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["ok"], summary["store"]) == (
        1,
        False,
        str(refreshed_project.workspace.path),
    )
    assert re.match(r"\d{4}-\S+ error: genome.phage failed: .*no such file", result.stderr)
    assert re.search(r"\n\d{4}-\S+ error: 1 step failed", result.stderr)
    assert [run_refresh(*options).exit_code for options in (["--watch"], ["--tls", "x"])] == [2, 2]


def test_build_validated_command_applies_execution_options_that_the_step_accepts(new_project):
    execution = ExecutionOptions(2, "tls://127.0.0.1:1", Path("keys"))
    new_project.append_steps('[select.local]\nmethod = "ttest"\ndataset = "cohort"\njobs = 1')
    commands = {
        str(step): step.build_validated_command(execution)
        for step in read_pipeline(new_project.pipeline_file).steps
    }
    remote, local = commands["select.markers"], commands["select.local"]
    assert (remote.jobs, remote.cluster, remote.tls) == (None, execution.cluster, execution.tls)
    assert (local.jobs, local.cluster, local.tls) == (1, None, None)
    assert commands["genome.phage"].jobs == 2


@pytest.mark.slow
def test_refresh_runs_every_step_command(tmp_path):
    shutil.copytree(EXAMPLES_DIRECTORY, "examples")
    project = Project(tmp_path / "examples")
    project.write_file("list.txt", "M27891_at\nX95735_at\n")
    project.write_file("edges.sif", "CST3\tbinds\tZYX\n")
    project.write_file(
        "calls.vcf", "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
        "NC_003070.9\t1\t.\tC\tT\t.\t.\t.\n",
    )  # fmt: skip
    project.append_steps("""
        [sequences.promoters]
        file = "promoters.tsv"
        label = "label"
        [signature.listed]
        file = "list.txt"
        dataset = "leukaemia"
        [select.guided]
        method = "bpfs"
        dataset = "leukaemia"
        pathways = "edges"
        size = 3
        subsamples = 2
        [pathways.edges]
        files = "edges.sif"
        [evaluate.test]
        signature = "few"
        protocol = "holdout"
        [predict.calls]
        signature = "few"
        dataset = "leukaemia"
        [train.splicing]
        genome = "ath"
        region = "NC_003070.9:1-400000"
        [export.splicing]
        file = "model.parquet"
        [model.copy]
        file = "model.parquet"
        [scan.scores]
        model = "copy"
        genome = "ath"
        region = ["NC_003070.9:1-20000"]
        min-probability = 0.5
        [audit.doubts]
        model = "splicing"
        genome = "ath"
        region = "NC_003070.9:500000-600000"
        [variants.effects]
        vcf = "calls.vcf"
        model = "splicing"
        genome = "ath"
        [starts.better]
        genome = "bacterium"
        [report.page]
        names = ["calls", "listed"]
        figures = "figures"
    """)
    assert {step.partition(".")[0] for step in project.refresh()} == set(STEP_COMMANDS)
    query = "select signature, feature from signatures where rank = 1"
    assert {("acc", "C@-1"), ("start_signals", "GGA")} < set(project.workspace.sql(query).rows())
    assert project.refresh() == {}
    declared_kinds = {
        step.name: step.command.result_kind.name
        for step in read_pipeline(project.pipeline_file).steps
        if step.creates_object
    }
    assert declared_kinds == dict(project.workspace.list().select("name", "kind").rows())
    project.edit_pipeline('"holdout"', '"holdout"\nseed = 1')
    assert list(project.refresh()) == ["evaluate.test", "report.page"]
    next((project.directory / "figures").iterdir()).unlink()
    assert "is missing" in project.refresh(dry_run=True)["report.page"]
