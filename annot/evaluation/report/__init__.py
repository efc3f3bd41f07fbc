"""The report sections on signatures, evaluations and predictions."""
