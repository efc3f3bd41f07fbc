"""`annot evaluate` and `annot predict`: the code that reads and writes the store."""
