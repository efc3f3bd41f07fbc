"""The `annot load genome` command, and access to stored genomes."""
