"""Locations in the repository."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
