"""`annot load model` on damaged files."""

import json

import polars as pl
import pytest

from annot import InputError

METADATA_KEY = "annot_splice_model"


@pytest.mark.slow
def test_load_model_rejects_a_truncated_file(workspace, model_path, write_file):
    with pytest.raises(InputError, match="damaged"):
        workspace.load_model("m", write_file("truncated.parquet", model_path.read_bytes()[:5000]))


def test_load_model_rejects_parameters_of_the_wrong_size(workspace, model_path):
    parameters = pl.read_parquet(model_path).with_columns(pl.col("numbers").list.head(10))
    metadata = pl.read_parquet_metadata(model_path)[METADATA_KEY]
    parameters.write_parquet("short.parquet", metadata={METADATA_KEY: metadata})
    with pytest.raises(InputError, match="missing or invalid"):
        workspace.load_model("m", "short.parquet")


@pytest.mark.parametrize(
    ("edit_summary", "message"),
    [
        (lambda summary: summary | {"donor_rate": "high"}, "damaged"),
        (lambda summary: summary | {"introns": None}, "damaged"),
        (lambda summary: {"design": summary["design"]}, "damaged"),
        (list, "damaged"),
        (lambda summary: summary | {"design": 2}, "design 2.*needs a newer annot"),
        (lambda summary: {"design": 2, "new_field": 1}, "design 2.*needs a newer annot"),
        (lambda summary: summary | {"design": "2"}, "damaged"),
    ],
)
def test_load_model_rejects_an_invalid_summary(workspace, model_path, edit_summary, message):
    metadata = json.loads(pl.read_parquet_metadata(model_path)[METADATA_KEY])
    metadata["summary"] = edit_summary(metadata["summary"])
    pl.read_parquet(model_path).write_parquet(
        "edited.parquet", metadata={METADATA_KEY: json.dumps(metadata)}
    )
    with pytest.raises(InputError, match=message):
        workspace.load_model("m", "edited.parquet")
