"""The entry point of `python -m annot`."""

from annot.cli import main

main()
