"""Fixtures for the tests of the genome readers."""

import pytest

from tests.support.file_variants import shrink_read_buffers


@pytest.fixture(params=[False, True], ids=["default buffers", "small buffers"])
def buffer_sizes(request, monkeypatch):
    """Run the test with the default read buffers, and again with small ones."""
    if request.param:
        shrink_read_buffers(monkeypatch)
