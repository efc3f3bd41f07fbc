"""The implementations of `annot select` and `annot load signature`."""
