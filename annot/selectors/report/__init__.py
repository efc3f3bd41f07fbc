"""The figures of a signature. `annot.evaluation.report` assembles them into its section."""
