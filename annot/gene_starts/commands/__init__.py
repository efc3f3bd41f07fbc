"""`annot starts` and its exporters, which do not import the start model."""
