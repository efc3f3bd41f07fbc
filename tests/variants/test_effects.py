"""`annot variants` and its VCF export."""

import gzip
import subprocess
from pathlib import Path

import polars as pl
import pytest

from annot import InputError
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from tests.support.splice_models import SITE_KEY, read_example_sequence
from tests.support.tools import require_program
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.mark.slow
def test_variants_equals_a_scan_of_the_edited_sequence(workspace, scan_sequences, write_file):
    sequence = read_example_sequence()[2_000_000:2_020_000]
    reference_sites = scan_sequences(sequence)
    donor = reference_sites.filter(kind="donor").sort("probability")["position"][-1]
    base = sequence[donor - 1]
    edits = [
        (donor, base, "T" if base == "A" else "A"),
        (donor, base, base + "TTT"),
        (donor - 9, sequence[donor - 10 : donor - 5], sequence[donor - 10]),
        (3, sequence[2:4], "CC"),
    ]
    vcf = "".join(f"chrc0\t{position}\t.\t{ref}\t{alt}\t.\t.\t.\n" for position, ref, alt in edits)
    effects = workspace.variants("v", write_file("v.vcf", vcf), model="m", genome="g", distance=60)
    assert effects["donor_loss"][0] > 0.9
    assert effects["donor_loss_distance"][0] == 0
    for (position, ref, alt), effect in zip(edits, effects.iter_rows(named=True), strict=True):
        edited_sequence = sequence[: position - 1] + alt + sequence[position - 1 + len(ref) :]
        reference_position = (
            pl.when(pl.col("position") >= position + len(alt))
            .then(pl.col("position") - (len(alt) - len(ref)))
            .otherwise(pl.col("position").clip(None, position + len(ref) - 1))
        )
        edited_sites = (
            scan_sequences(edited_sequence)
            .with_columns(position=reference_position)
            .group_by(SITE_KEY)
            .agg(alt_probability=pl.col("probability").max())
        )
        pairs = reference_sites.join(edited_sites, SITE_KEY, "full", coalesce=True).fill_null(0)
        pairs = pairs.filter(pl.col("position").is_between(position - 60, position + len(ref) + 59))
        for kind in SPLICE_SITE_KINDS:
            kind_pairs = pairs.filter(kind=kind)
            changes = kind_pairs["alt_probability"] - kind_pairs["probability"]
            assert effect[f"{kind}_gain"] == pytest.approx(max(changes.max(), 0), abs=1e-4)
            assert effect[f"{kind}_loss"] == pytest.approx(max(-changes.min(), 0), abs=1e-4)


@pytest.fixture
def mixed_effects(workspace_with_model, write_file):
    """Store a variant set `v` with alleles of every status, and return its effects."""
    workspace_with_model.load_genome("g", write_file("g.fa", f">c0\n{'ACGTAGGTAAGT' * 30}\n"))
    header = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    records = [
        "c0 7 rs1 g a,GTT,<DEL> 9 PASS .",
        "c0 8 . A C . . .",
        "c0 999 . A C . . .",
        "x 1 . A C . . .",
    ]
    body = "".join(record.replace(" ", "\t") + "\r\n" for record in records)
    path = write_file("v.vcf.gz", gzip.compress((header + body).encode()))
    return workspace_with_model.variants("v", path, model="m", genome="g")


@pytest.mark.slow
def test_variants_reports_unscorable_alleles_without_an_effect(mixed_effects):
    statuses = ["scored", "scored", "unsupported", "ref mismatch", "ref mismatch", "unknown contig"]
    assert mixed_effects["status"].to_list() == statuses
    is_unscored = [status != "scored" for status in statuses]
    assert mixed_effects["effect"].is_null().to_list() == is_unscored


@pytest.mark.usefixtures("mixed_effects")
@pytest.mark.slow
def test_variants_accepts_no_records_but_rejects_malformed_ones(workspace, write_file):
    empty_path = write_file("empty.vcf", "##fileformat=VCFv4.2\n")
    assert workspace.variants("v", empty_path, model="m", genome="g").is_empty()
    with pytest.raises(InputError, match="line 1: expected VCF"):
        workspace.variants("v", write_file("v.txt", "c0 7 . G A\n"), model="m", genome="g")


@pytest.mark.usefixtures("mixed_effects")
@pytest.mark.slow
def test_export_vcf_is_idempotent(workspace):
    workspace.export("v", "once.vcf")
    workspace.variants("v", "once.vcf", model="m", genome="g")
    workspace.export("v", "twice.vcf")
    assert Path("once.vcf").read_text() == Path("twice.vcf").read_text()


@pytest.mark.usefixtures("mixed_effects")
def test_export_vcf_is_read_by_bcftools(workspace):
    workspace.export("v", "out.vcf.gz")
    command = [require_program("bcftools"), "query", "-f", "%SPLICE_STATUS\\n", "out.vcf.gz"]
    result = subprocess.run(
        command, capture_output=True, text=True, check=True, timeout=TIMEOUT_SECONDS
    )
    assert "W::" not in result.stderr
    assert result.stdout.splitlines()[0] == "scored,scored,unsupported"
