"""`annot audit`, on the Arabidopsis example under another contig name."""

import random

import polars as pl
import pytest

from annot.splicing import audit
from tests.support.splice_models import (
    CONTIG,
    FASTA_PATH,
    GFF_PATH,
    read_example_features,
    read_example_sequence,
)

pytestmark = pytest.mark.slow


def shift_some_donors(transcripts, sequence):
    """Move about 1 in 25 forward donors to a GT downstream.

    Returns:
        The exons as GFF3, and the original position of each moved donor by its new position.
    """
    rng, lines, new_starts = random.Random(0), [], {}
    for number, (strand, start_pos, end_pos, intron_starts, intron_ends) in enumerate(transcripts):
        for index, start in enumerate(intron_starts):
            if strand == "+" and start % 25 == 0 and intron_ends[index] - start > 70:
                shifts = [
                    shift for shift in range(3, 30) if sequence.startswith("GT", start - 1 + shift)
                ]
                new_start = start + rng.choice(shifts or [0])
                intron_starts[index] = new_starts.setdefault(start, new_start)
        for before, after in zip(
            [start_pos - 1, *intron_ends], [*intron_starts, end_pos + 1], strict=True
        ):
            lines.append(
                f"other\t.\texon\t{before + 1}\t{after - 1}\t.\t{strand}\t.\tParent=t{number}\n"
            )
    return "".join(lines), {new: old for old, new in new_starts.items() if new != old}


def test_audit_finds_shifted_introns_with_cross_fitted_models(
    workspace_with_model, write_file, monkeypatch
):
    workspace, sequence = workspace_with_model, read_example_sequence()
    workspace.load_genome("ath", FASTA_PATH, GFF_PATH)
    query = "select strand, start_pos, end_pos, intron_starts, intron_ends from transcripts"
    gff, original_starts = shift_some_donors(workspace.sql(query).rows(), sequence)
    workspace.load_genome(
        "g", write_file("g.fa", f">other\n{sequence}\n"), write_file("g.gff", gff)
    )
    monkeypatch.setattr(audit, "_SMALL_ANNOTATION_FOLD_COUNT", 2)
    introns = workspace.audit("a", model="m", genome="g")
    assert introns.filter(pl.col("start_pos") < 1_500_000)["refitted"].all()
    assert not introns.filter(pl.col("start_pos") > 1_550_000)["refitted"].any()
    detected = introns.head(len(original_starts)).filter(
        pl.col("start_pos").is_in(list(original_starts))
    )
    assert detected.height > 0.6 * len(original_starts)
    restored = detected.filter(
        pl.col("better_position") == pl.col("start_pos").replace(original_starts)
    )
    assert restored.height > 0.9 * detected.height
    assert restored["keeps_frame"].equals(
        (restored["start_pos"] - restored["better_position"]) % 3 == 0
    )
    probable_positions = restored.filter(pl.col("better_probability") > 0.5)["better_position"]
    assert set(probable_positions) <= set(workspace.sql("from unannotated_sites")["position"])


def test_audit_recognizes_training_genes_in_another_assembly(workspace_with_model, write_file):
    workspace_with_model.load_genome(
        "g",
        write_file("g.fa", f">other\n{read_example_sequence()[:400_000]}\n"),
        write_file("g.gff", read_example_features(400_000).replace(CONTIG, "other")),
    )
    introns = workspace_with_model.audit("a", model="m", genome="g", region="other:1-9000")
    assert introns["refitted"].all()
