"""Evaluation and prediction on loaded sequences, including duplicates and overlaps."""

import numpy as np
import polars as pl
import pytest

from annot import InputError
from tests.support.sequence_files import format_fasta, make_random_sequences, write_class_files
from tests.support.synthetic_genomes import reverse_complement


def test_evaluate_keeps_identical_sequences_in_one_fold(workspace, write_file):
    sequences = [sequence + "ACGTACGTAC" for sequence in make_random_sequences(0, 40, None)] * 3
    table = pl.DataFrame({"sequence": sequences, "label": [0, 1] * 60}).write_csv()
    workspace.load_sequences("d", write_file("t.csv", table), label="label")
    workspace.select("ttest", "d", name="s")
    workspace.evaluate("s")
    assert workspace.sql("select verdict from verdicts").item().startswith("no better than chance")


def test_evaluate_keeps_overlapping_and_reversed_sequences_in_one_fold(workspace, write_file):
    sources = make_random_sequences(0, 40, 70)
    sequences = [source[:50] for source in sources]
    sequences += [reverse_complement(source[20:]) for source in sources]
    files = {
        "positive": write_file("p", format_fasta(sequences[::2])),
        "negative": write_file("n", format_fasta(sequences[1::2])),
    }
    workspace.load_sequences("d", **files)
    workspace.select("ttest", "d", name="s", features="kmers:5:rc")
    workspace.evaluate("s", repeats=1)
    folds = workspace.sql("select fold from held_out_scores").to_numpy().reshape(2, 2, 20)
    assert np.array_equal(folds[:, 0], folds[:, 1])
    workspace.load_sequences(
        "reversed", write_file("f", format_fasta(map(reverse_complement, sequences)))
    )
    assert workspace.predict("s", "reversed")["training_example"].count() == 80


@pytest.mark.slow
def test_external_sequences_match_by_class_and_must_fit_positional_features(workspace, write_file):
    workspace.load_sequences(
        "d", positive=write_file("p", format_fasta(make_random_sequences(0, 30, 30))), shuffles=1
    )
    files = write_class_files(write_file, 9, 25)
    workspace.load_sequences("e", **files)
    workspace.select("ttest", "d", name="s")
    assert set(workspace.evaluate("s", on="e")["protocol"]) == {"external"}
    workspace.select("ttest", "d", name="s", features="nucleotides")
    with pytest.raises(InputError, match="trim them to the same length"):
        workspace.predict("s", "e")
