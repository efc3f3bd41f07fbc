"""Expression matrices: file readers, sample sheets, normalization and gene identifiers."""
