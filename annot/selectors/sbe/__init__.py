"""Sequential backward elimination by cross-validated fitness."""
