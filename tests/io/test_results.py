"""The formats and the destinations of query results."""

import gzip
import io
import json
import os

import pytest


@pytest.fixture
def workspace(workspace, write_file):
    """Return a workspace whose store holds the graph `g`."""
    workspace.load_pathways("g", write_file("g.sif", "A pp B\n"))
    return workspace


def test_write_sql_writes_non_finite_numbers_as_json_null(workspace):
    query = """select 'nan'::double as a, ['inf'::float, 1] as b,
        {'NaN': ['-inf'::double], 'text': 'NaN "NaN" \\'} as c, null::double[] as d"""
    workspace.write_sql(query, output := io.BytesIO(), "json")
    assert json.loads(output.getvalue()) == [
        {"a": None, "b": [None, 1], "c": {"NaN": [None], "text": 'NaN "NaN" \\'}, "d": None}
    ]


def test_write_sql_appends_to_descriptor_of_regular_file(workspace, write_file):
    log = write_file("log", "earlier\n")
    with log.open("ab") as file:
        workspace.write_sql("select 1 as a", f"/dev/fd/{file.fileno()}", "csv")
    assert log.read_text() == "earlier\na\n1\n"


@pytest.mark.parametrize("format", ["csv", "table"])
def test_write_sql_compresses_gz_file(workspace, tmp_path, format):
    workspace.write_sql("select 1 as a", "out.gz", format)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"a\n1\n"


def test_export_writes_to_standard_output_and_named_pipe(workspace, capfd):
    workspace.export("g", "-", format="csv")
    stdout = capfd.readouterr().out
    assert "A,B,pp" in stdout
    os.mkfifo("pipe.csv.gz")
    with os.fdopen(os.open("pipe.csv.gz", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        workspace.export("g", "pipe.csv.gz")
        assert gzip.decompress(pipe.read()).decode() == stdout
