"""The identifier that two processes must share to compute the same results."""

from functools import cache
from importlib.metadata import version

from annot.version import __version__, get_source_digest


@cache
def get_build_id() -> str:
    """Return annot's version, a digest of its source and NumPy's minor version, as one line.

    Installs from git differ within one version, and NumPy's random streams may differ between
    its minor versions.
    """
    numpy_version = ".".join(version("numpy").split(".")[:2])
    return f"annot {__version__} (code {get_source_digest()[:12]}, NumPy {numpy_version})"
