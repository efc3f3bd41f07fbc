"""Installation outside the checkout, from a wheel and from git."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.paths import EXAMPLES_DIRECTORY, REPOSITORY_ROOT
from tests.support.waiting import TIMEOUT_SECONDS

pytestmark = pytest.mark.slow


def run_program(*command, **options):
    """Run `command`, which must succeed, and return its standard output."""
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_refresh_runs_the_example_after_installation(tmp_path, source):
    run_program(sys.executable, "-m", "venv", "venv")
    bin_directory = tmp_path / "venv" / "bin"
    if source == "wheel":
        run_program(bin_directory / "pip", "wheel", "-q", "--no-deps", REPOSITORY_ROOT)
        (package,) = tmp_path.glob("annot-*.whl")
    else:
        package = f"git+{REPOSITORY_ROOT.as_uri()}"
    run_program(bin_directory / "pip", "install", "-q", "--no-compile", package)
    shutil.copytree(EXAMPLES_DIRECTORY, "examples")
    environment = os.environ | {"PATH": f"{bin_directory}{os.pathsep}{os.defpath}"}
    output = run_program("annot", "refresh", "examples/annot.toml", env=environment)
    for top_feature in ("C@-1", "GGA", "M27891_at"):
        assert f"entered ('{top_feature}'" in output
    shutil.rmtree("venv")
