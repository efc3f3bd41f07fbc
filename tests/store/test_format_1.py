"""A store and a model file that annot 0.1.0 wrote still open, with all their content."""

import json
import subprocess

import pytest
from filelock import FileLock

import annot
from annot.registry import REGISTRY
from annot.store.migrations import get_current_format
from tests.support.format_1 import (
    MODEL_FILE,
    assert_has_released_content,
    read_expected_digests,
    unpack_store,
)
from tests.support.waiting import TIMEOUT_SECONDS


def read_file_tree(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.*") if path.is_file()}


def assert_is_usable_without_writing(workspace):
    expected_counts = {
        view: digest["row_count"] for view, digest in read_expected_digests().items()
    }
    counts = ", ".join(f"(select count(*) from {view}) as {view}" for view in expected_counts)
    assert workspace.sql(f"select {counts}").row(0, named=True) == expected_counts
    assert workspace.sql("top_features", ["eda", 3]).height == 3
    workspace.export("scan", "scan.bed")
    steps = workspace.refresh(workspace.path.parent / "annot.toml", dry_run=True)
    assert set(steps["status"]) == {"up to date"}


def test_dry_run_does_not_migrate_the_store(old_workspace, tmp_path):
    (tmp_path / "results" / "fisher.tsv").write_text("edited")
    initial_files = read_file_tree(old_workspace.path)
    steps = old_workspace.refresh(tmp_path / "annot.toml", dry_run=True)
    assert steps.filter(status="would run").height == 1
    assert read_file_tree(old_workspace.path) == initial_files


def test_first_read_migrates_the_store_and_keeps_every_row(old_workspace, caplog):
    assert set(old_workspace.list()["kind"]) >= {"genome", "dataset", "signature", "model"}
    assert old_workspace.sql("select format_version from store_info").item() == get_current_format()
    assert old_workspace.check().is_empty()
    assert caplog.text.count("earlier versions of annot cannot open") == 1
    assert old_workspace.sql("top_features", "eda").height == 20
    old_workspace.gc(grace_hours=0)
    assert_has_released_content(old_workspace.path)


def test_summaries_round_trip_through_their_classes(old_workspace):
    for kind_name, summary_json in old_workspace.sql("select kind, summary from objects").rows():
        summary = REGISTRY.kinds[kind_name].parse_summary(json.loads(summary_json))
        assert json.dumps(summary.to_json_object()) == summary_json


def test_refresh_after_the_upgrade_reruns_only_a_changed_step(old_workspace, tmp_path):
    pipeline_file = tmp_path / "annot.toml"
    assert old_workspace.refresh(pipeline_file)["status"].to_list() == ["up to date"] * 7
    (tmp_path / "results" / "fisher.tsv").unlink()
    assert old_workspace.refresh(pipeline_file).filter(status="ran").height == 1


@pytest.mark.slow
def test_first_write_migrates_the_store_and_uses_old_objects(old_workspace):
    old_workspace.select("ttest", "acceptors", name="new", size=3)
    old_workspace.drop("ttest")
    assert old_workspace.sql("top_features", ["new", 3]).height == 3
    assert old_workspace.check().is_empty()


@pytest.mark.slow
def test_locked_store_is_readable_and_stays_unchanged(old_workspace):
    with FileLock(old_workspace.path / "commit.lock"):
        initial_files = read_file_tree(old_workspace.path)
        assert_is_usable_without_writing(old_workspace)
        assert read_file_tree(old_workspace.path) == initial_files


@pytest.mark.root
def test_read_only_store_is_readable(small_disk):
    workspace = annot.open(unpack_store(small_disk))
    subprocess.run(["mount", "-o", "remount,ro", small_disk], check=True, timeout=TIMEOUT_SECONDS)
    assert_is_usable_without_writing(workspace)


@pytest.mark.slow
def test_damaged_store_can_be_checked_and_repaired(old_workspace):
    (starts_part,) = old_workspace.path.glob("parts/*/*-gene_starts.parquet")
    (variants_part,) = old_workspace.path.glob("parts/*/*-variant_effects.parquet")
    variants_content = variants_part.read_bytes()
    starts_part.unlink()
    variants_part.write_bytes(b"truncated")
    assert set(old_workspace.check()["name"]) == {"starts", "variants"}
    assert old_workspace.sql("top_features", ["eda", 3]).height == 3
    with pytest.raises(annot.InputError, match="annot check"):
        old_workspace.sql("from variant_effects")
    old_workspace.drop("starts")
    variants_part.write_bytes(variants_content)
    assert old_workspace.sql("from variant_effects").height > 0
    assert old_workspace.check().is_empty()


@pytest.mark.slow
def test_every_object_can_be_shown_exported_and_reported(old_workspace, tmp_path):
    for name, kind_name in old_workspace.list().select("name", "kind").rows():
        assert dict(old_workspace.show(name).rows())["kind"] == kind_name
        old_workspace.export(name, tmp_path / "export.parquet")
        if kind_name in REGISTRY.reports:
            assert name in old_workspace.report(name).read_text()


@pytest.mark.slow
def test_stored_and_exported_models_reproduce_their_scans(old_workspace):
    old_workspace.load_model("from_file", MODEL_FILE)
    query = (
        "select position, strand, kind, probability from site_scores where scan = ? order by all"
    )
    for old_scan, model in (("scan", "model"), ("loaded_scan", "from_file")):
        parameters = json.loads(dict(old_workspace.show(old_scan).rows())["parameters"])
        old_workspace.scan("new", **parameters | {"model": model})
        expected, actual = (old_workspace.sql(query, [name]) for name in (old_scan, "new"))
        assert expected.height > 10
        assert actual.drop("probability").equals(expected.drop("probability"))
        # Another CPU may round differently.
        assert (actual["probability"] - expected["probability"]).abs().max() < 1e-4
