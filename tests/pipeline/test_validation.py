"""Invalid pipeline files are rejected before any step runs."""

import re
from functools import partial

import pytest

from annot import UsageError
from tests.support.projects import Project


@pytest.mark.parametrize(
    ("old", "replacement", "message"),
    [
        ("size", "sise", "[select.markers]: there is no option 'sise'; did you mean 'size'?"),
        ("dataset", "datset", "no option 'datset'; did you mean 'dataset'?"),
        ("label =", "lable =", "did you mean 'label'?"),
        ("[genome", "[genom", "did you mean 'genome'?"),
        ("store =", "stor =", "did you mean 'store'?"),
        ("size = 3", 'size = "3"', "size must be an integer, not the text '3'"),
        ("size = 3", "size = true", "size must be an integer, not True"),
        ("size = 3", "size = 0", "size must be an integer from 1"),
        (
            "label =",
            'where = {site = "u"}\nlabel =',
            "[expression.cohort]: where cannot be a table",
        ),
        ("label =", 'where = "site"\nlabel =', "[expression.cohort]: --where takes COLUMN=VALUE"),
        ("label =", 'scale = "linaer"\nlabel =', "[expression.cohort]: scale must be"),
        ('"ttest"', '"t"', "method must be one of eda,"),
        ('matrix = "matrix.tsv"', "", "missing required option 'matrix'"),
        ('"phage.fa"', "[]", "files is empty"),
        ('"cohort"', '"cohrt"', "named 'cohrt'; did you mean 'cohort'?"),
        ('"cohort"', '"markers"', "cycle: [select.markers] needs [select.markers]"),
        ("out/markers.tsv", "samples.tsv", "form a cycle"),
        ("out/markers.tsv", "annot.toml", "would overwrite this file"),
        ("out/markers.tsv", "store/a.tsv", "is inside the store"),
        ("out/markers.tsv", "-", "file must name a file"),
        ("out/markers.tsv", "a.xlsx", "[export.markers]: cannot write 'markers' as 'xlsx'"),
        ('"cohort"', '"phage"', "dataset must name a dataset, not the genome 'phage'"),
        *(
            ("[genome", f"{step}\n[genome", message)
            for step, message in (
                ('[evaluate.e]\nsignature = "cohort"', "a signature, not the dataset 'cohort'"),
                ('[evaluate.e]\nsignature = "markers"\nfolds = 1', "folds must be an integer"),
                ('[sites.s]\ngenome = "phage"\nkind = "donors"', "[sites.s]: kind must be"),
                ('[starts.s]\ngenome = "phage"\nannotation = "curatd"', "annotation must be"),
                ('[sequences.s]\npositive = "phage.fa"', "either --negative or --shuffles"),
                ('[starts.s]\ngenome = "phage"\ngenetic_code = 99', "99"),
                ("[report.cohort]", "[report.cohort]: 'cohort' is a dataset, not a result"),
                ('[report.markers]\noutput = "a.pdf"', "ends in .html"),
            )
        ),
        ("genome.phage", "genome.markers", "both create 'markers'"),
        ("genome.phage", "genome.T4.1", '[genome."T4.1"]'),
        ("[genome.phage]", "[genome]", "[genome.NAME]"),
        ("[genome.phage]", "[genome.phage", "line 16"),
        ('store = "store"', 'schedule = "61 * * * *"', "bad minute"),
        ('store = "store"', 'schedule = "0 0 * * *"\ntimezone = "Mars"', "not 'Mars'"),
        ('store = "store"', 'timezone = "UTC"', "no effect without a schedule"),
    ],
)
def test_refresh_rejects_an_invalid_file_before_running_any_step(
    new_project, old, replacement, message
):
    new_project.edit_pipeline(old, replacement)
    with pytest.raises(UsageError, match=re.escape(message)):
        new_project.refresh()
    assert not new_project.workspace.path.exists()


@pytest.mark.slow
def test_refresh_rejects_a_name_stored_with_another_kind(refreshed_project):
    refreshed_project.write_file("annot.toml", '[genome.markers]\nfiles = "phage.fa"')
    with pytest.raises(UsageError, match="the store has the signature 'markers'"):
        refreshed_project.refresh(dry_run=True)


def test_method_option_model_is_not_a_reference(new_project):
    new_project.edit_pipeline('"ttest"', '"eda"\nmodel = "bmda"')
    assert "select.markers" in new_project.refresh(dry_run=True)


@pytest.mark.slow
def test_outputs_never_overwrite_an_input(new_project):
    new_project.write_file("list.html", "g0\ng1\n")
    new_project.append_steps('[signature.listed]\nfile = "list.html"\ndataset = "cohort"')
    new_project.refresh()
    for project in (new_project, None):
        project = project or Project(
            new_project.directory.rename(new_project.directory.with_name("moved"))
        )
        workspace, sheet = project.workspace, project.directory / "samples.tsv"
        expected = sheet.read_text()
        project.write_file("annot.toml", '[export.markers]\nfile = "out/../samples.tsv"')
        for overwrite in (
            partial(project.refresh, dry_run=True),
            partial(workspace.export, "markers", sheet),
            partial(workspace.write_sql, "select 1", sheet),
            partial(workspace.report, "markers", output=sheet.with_name("list.html")),
        ):
            with pytest.raises(UsageError, match=r"is an input of '(cohort|listed)'"):
                overwrite()
        assert sheet.read_text() == expected


@pytest.mark.slow
def test_export_that_was_edited_and_loaded_counts_as_an_input(refreshed_project):
    file = refreshed_project.directory / "out/markers.tsv"
    refreshed_project.workspace.load_signature("mine", file, dataset="cohort", column="feature")
    refreshed_project.workspace.export("markers", file)
    file.write_text("g4\ng5\n")
    refreshed_project.workspace.load_signature("mine", file, dataset="cohort")
    with pytest.raises(UsageError, match="is an input of 'mine'"):
        refreshed_project.refresh()
    refreshed_project.workspace.drop("mine")
    assert list(refreshed_project.refresh()) == ["export.markers"]
