"""Helpers that read the results of `annot evaluate`."""

from typing import NamedTuple


class Interval(NamedTuple):
    value: float
    low: float | None
    high: float | None


def get_signature_estimate(estimates, size, metric="auc"):
    """Return the signature's `metric` at `size` features, from rows of `evaluations`."""
    rows = estimates.filter(subject="signature", metric=metric, n_features=size)
    return Interval(*rows.select("value", "low", "high").row(0))


def read_verdict(workspace):
    """Return the verdict of the only evaluation in `workspace`."""
    return workspace.sql("select verdict from verdicts").item()
