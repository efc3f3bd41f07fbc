"""The HTML page of `annot report` and the style of its figures. Subjects supply the sections."""
