import subprocess

import pytest

import annot
from tests.support.format_1 import unpack_store
from tests.support.tools import require_program, skip_or_fail
from tests.support.waiting import TIMEOUT_SECONDS


@pytest.fixture
def old_workspace(tmp_path):
    """Return the workspace of a new copy of the format-1 store."""
    return annot.open(unpack_store(tmp_path))


@pytest.fixture
def small_disk(tmp_path):
    """Mount a 40 MB file system. A test that uses it needs the marker `root`."""
    directory = tmp_path / "disk"
    directory.mkdir()
    command = [require_program("mount"), "-t", "tmpfs", "-o", "size=40m", "tmpfs", directory]
    if subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS).returncode:
        skip_or_fail("cannot mount a tmpfs")
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True, timeout=TIMEOUT_SECONDS)
