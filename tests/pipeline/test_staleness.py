"""Which steps a refresh reruns, and for what reason."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest

from annot.commands import declare_option
from annot.genome.declarations import LoadGenome
from annot.pipeline.steps import STEP_COMMANDS
from annot.report import page
from annot.selectors.registry import METHODS
from tests.support.projects import MATRIX_STEPS, make_matrix
from tests.support.waiting import TIMEOUT_SECONDS


def test_refresh_ignores_changes_that_affect_no_result(refreshed_project):
    for path in refreshed_project.directory.rglob("*.*s[av]"):
        os.utime(path, (1, 1))
    refreshed_project.edit_pipeline("size = 3", "size = 3  # a comment\nseed = 0\njobs = 1")
    refreshed_project.edit_pipeline('"phage.fa"', '["phage.fa"]')
    assert refreshed_project.refresh(jobs=2) == {}
    assert refreshed_project.workspace.sql("select count(*) from runs").item() == 4


@pytest.mark.slow
def test_refresh_reruns_exactly_the_dependents_of_a_changed_file(refreshed_project):
    refreshed_project.write_file("matrix.tsv", make_matrix("g1", "g0", "g7"))
    planned_reasons = refreshed_project.refresh(dry_run=True)
    assert list(planned_reasons) == MATRIX_STEPS
    assert planned_reasons["expression.cohort"] == "files changed: 'matrix.tsv'"
    assert planned_reasons["select.markers"] == "follows expression.cohort"
    steps = refreshed_project.workspace.refresh(refreshed_project.pipeline_file).filter(
        status="ran"
    )
    assert steps["step"].to_list() == MATRIX_STEPS
    assert steps.select("entered", "left", "moved").row(1) == (["g7"], ["g2"], 2)
    changes = "select feature, change from signature_changes where run = ?"
    assert dict(refreshed_project.workspace.sql(changes, [steps["run"][1]]).rows()) == {
        "g1": "rose",
        "g0": "fell",
        "g7": "entered",
        "g2": "left",
    }
    assert "g7" in (refreshed_project.directory / "out/markers.tsv").read_text().splitlines()[3]
    assert (refreshed_project.refresh(), refreshed_project.list_stale_objects()) == ({}, set())


def test_refresh_reruns_for_changed_options_and_method_version(refreshed_project, monkeypatch):
    refreshed_project.edit_pipeline("size = 3", "size = 4\nseed = 1")
    assert (
        refreshed_project.refresh(dry_run=True)["select.markers"] == "options changed: seed, size"
    )
    refreshed_project.edit_pipeline("size = 4\nseed = 1", "")
    assert refreshed_project.refresh(dry_run=True)["select.markers"] == "options changed: size"
    refreshed_project.edit_pipeline('"ttest"', '"ttest"\nsize = 3')
    monkeypatch.setitem(METHODS, "fisher", METHODS["fisher"]._replace(algorithm_version=1000))
    assert refreshed_project.refresh(dry_run=True) == {}
    monkeypatch.setitem(METHODS, "ttest", METHODS["ttest"]._replace(algorithm_version=1000))
    assert refreshed_project.refresh(dry_run=True) == {
        "select.markers": "its algorithm changed",
        "export.markers": "follows select.markers",
    }


def test_refresh_reruns_only_the_command_whose_algorithm_version_changed(
    refreshed_project, monkeypatch
):
    monkeypatch.setattr(LoadGenome, "algorithm_version", LoadGenome.algorithm_version + 1)
    assert refreshed_project.refresh() == {"genome.phage": "its algorithm changed"}
    assert refreshed_project.refresh() == {}


@pytest.mark.slow
def test_refresh_restores_objects_replaced_or_dropped_outside_it(refreshed_project):
    refreshed_project.workspace.select("ttest", "cohort", name="markers", size=1)
    refreshed_project.workspace.drop("phage")
    assert refreshed_project.refresh() == {
        "genome.phage": "not in the store",
        "select.markers": "created outside a refresh",
        "export.markers": "sources changed: 'markers'",
    }


def test_refresh_warns_about_the_object_of_a_removed_step(new_project, caplog):
    new_project.write_file("annot.toml", '[genome.a]\nfiles = "phage.fa"')
    new_project.refresh()
    new_project.edit_pipeline("genome.a", "genome.b")
    new_project.refresh()
    assert "no step creates 'a' any more" in caplog.text
    assert new_project.workspace.list()["name"].to_list() == ["a", "b"]


def test_refresh_rewrites_deleted_and_edited_exports(refreshed_project):
    file = refreshed_project.directory / "out/markers.tsv"
    original_text = file.read_text()
    file.write_text("my notes")
    assert refreshed_project.refresh() == {"export.markers": "markers.tsv was edited"}
    assert [path.read_text() for path in sorted(file.parent.iterdir())] == [
        original_text,
        "my notes",
    ]
    shutil.rmtree(file.parent)
    assert refreshed_project.refresh() == {"export.markers": "markers.tsv is missing"}
    assert file.read_text() == original_text


@pytest.mark.slow
def test_report_step_depends_on_the_graphs_and_evaluations_it_shows(refreshed_project, monkeypatch):
    monkeypatch.setattr(page, "render_figure", lambda *_: b"<svg/>")
    refreshed_project.append_steps("[report.markers]\n")
    assert list(refreshed_project.refresh()) == ["report.markers"]
    refreshed_project.append_steps('[pathways.edges]\nfiles = "edges.sif"\n')
    for gene, is_drawn in (("g1", True), ("g9", False)):
        refreshed_project.write_file("edges.sif", f"g0\tbinds\t{gene}\n")
        assert list(refreshed_project.refresh(dry_run=True)) == ["pathways.edges", "report.markers"]
        assert refreshed_project.refresh()["report.markers"] == "sources changed: 'edges'"
        assert (
            "in their pathways" in (refreshed_project.directory / "markers.report.html").read_text()
        ) == is_drawn
    refreshed_project.workspace.evaluate("markers", protocol="holdout", folds=2, name="test")
    assert refreshed_project.refresh() == {"report.markers": "sources changed: 'test'"}
    assert refreshed_project.refresh() == {}


def test_refresh_tracks_the_files_of_an_input_directory(new_project):
    kgml = (
        '<pathway name="p"><entry id="1" name="hsa:1" type="gene"/>'
        '<entry id="2" name="hsa:2" type="gene"/>'
        '<relation entry1="1" entry2="2" type="PPrel"/></pathway>'
    )
    (new_project.directory / "kgml").mkdir()
    new_project.write_file("kgml/a.xml", kgml)
    new_project.write_file("annot.toml", '[pathways.kegg]\nfiles = "kgml/"')
    new_project.refresh()
    new_project.write_file("kgml/.DS_Store", "")
    assert new_project.refresh() == {}
    (new_project.directory / "kgml/a.xml").rename(new_project.directory / "kgml/b.xml")
    assert new_project.refresh(dry_run=True) == {
        "pathways.kegg": "files changed: 'kgml/a.xml', 'kgml/b.xml'"
    }


def test_idle_refresh_imports_no_numerical_library(refreshed_project):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "annot",
        "refresh",
        refreshed_project.pipeline_file,
    ]
    result = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS
    )
    imported = set(result.stderr.split())
    assert "duckdb" in imported
    assert not imported & {"numpy", "numba", "polars", "scipy"}


def test_refresh_ignores_a_new_option_until_it_is_set(refreshed_project, monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class LoadGenomeWithFlag(LoadGenome):
        flag: bool = declare_option(False, "A new option.")

    monkeypatch.setitem(STEP_COMMANDS, "genome", LoadGenomeWithFlag)
    assert refreshed_project.refresh(dry_run=True) == {}
    refreshed_project.append_steps("flag = true")
    assert refreshed_project.refresh(dry_run=True) == {"genome.phage": "options changed: flag"}
