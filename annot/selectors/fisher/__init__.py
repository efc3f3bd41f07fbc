"""Fisher ratio ranking, with a redundancy filter and a forward search."""
