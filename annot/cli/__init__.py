"""The `annot` program: it parses the arguments, runs a command and prints its result."""

import gc
import os

from annot.cli.app import app

__all__ = ["app", "main"]


def main() -> None:
    """Run the command in `sys.argv`, and exit."""
    # Importing and unloading the libraries makes the cycle collector run for a tenth of a second.
    gc.set_threshold(200_000)
    # Partitions run in parallel already; OpenBLAS's own threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="annot")
    finally:
        gc.freeze()
