"""Fixtures that the tests of several packages share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import annot
from tests.support.paths import REPOSITORY_ROOT
from tests.support.synthetic_genomes import make_genome
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data_directory" in item.fixturenames:
            item.add_marker(pytest.mark.external_data)


@pytest.fixture(autouse=True)
def isolated_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ANNOT_STORE", raising=False)


@pytest.fixture
def workspace(tmp_path):
    return annot.open(tmp_path / "annot-store")


@pytest.fixture
def write_file(tmp_path):
    def write_content(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture(scope="session")
def synthetic_genome():
    return make_genome(seed=1)


@pytest.fixture
def synthetic_genome_files(synthetic_genome, write_file):
    return (
        write_file("toy.fa", synthetic_genome.to_fasta()),
        write_file("toy.gff3", synthetic_genome.to_gff3()),
    )


@pytest.fixture
def workspace_with_genome(workspace, synthetic_genome_files):
    workspace.load_genome("toy", *synthetic_genome_files)
    return workspace


@pytest.fixture
def workspace_with_signature(workspace_with_genome):
    workspace_with_genome.sites("sites", genome="toy", kind="acceptor", flank=6)
    workspace_with_genome.select("eda", "sites", name="sig", population=20, iterations=2)
    return workspace_with_genome


@pytest.fixture
def run_cli():
    def run_annot(*arguments, code=0, **options):
        command = [sys.executable, "-m", "annot", *map(str, arguments)]
        options = {"input": "", "timeout": TIMEOUT_SECONDS, **options}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == code, result.stderr
        return result

    return run_annot


@pytest.fixture(scope="session")
def data_directory():
    """Return the directory of the public genomes and cohorts that are too large to ship."""
    default = REPOSITORY_ROOT.parent / "shared" / "data"
    directory = Path(os.environ.get("ANNOT_TEST_DATA", default))
    if not (directory / "genomes").is_dir():
        pytest.skip("the public test data are missing; set ANNOT_TEST_DATA")
    return directory
