"""`annot variants` and its exporter, which does not import the splice model."""
