"""EDA-R: feature ranking by an estimation of distribution algorithm."""
