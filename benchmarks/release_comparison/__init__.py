"""The modules of compare_release.py, which documents the command line."""
