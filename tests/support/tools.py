"""Prerequisites of tests. A missing one skips the test locally, and fails it in CI."""

import os
import shutil

import pytest


def skip_or_fail(reason):
    """Fail the test for `reason` if $ANNOT_REQUIRE_TOOLS is set, and otherwise skip it."""
    if os.environ.get("ANNOT_REQUIRE_TOOLS"):
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name):
    """Return the path of the program `name`, which the test cannot run without."""
    return shutil.which(name) or skip_or_fail(f"{name} is not installed")
