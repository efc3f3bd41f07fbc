"""Detection of numeric clinical variables, such as age or survival, among a table's genes."""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from annot.errors import format_names
from annot.expression.matrix import ExpressionMatrix, build_metadata_frame

logger = logging.getLogger(__name__)

SAMPLE_ID_HEADER = re.compile(
    "(sample|patient|subject|donor|case|mouse|animal) ?(id|no|nr|number|name)"
)
# Matched against a name's lower-case words, separated by single spaces.
_CLINICAL_NAME_PATTERN = (
    r"(os|pfs|dfs|rfs|dss|dmfs|pfi|dfi)( .*)?|(.* )?(age|sex|gender|batch|patient|subject|stage"
    r"|grade|survival|relapse|recurrence|outcome|response|event|status|label|class|followup"
    r"|months|years|days|bmi|rin|purity)"
    r"|target|diagnosis|disease|condition|treatment|group|tumou?r|cancer|(is|has) [a-z]+"
    rf"|sample|case|donor|mouse|animal|{SAMPLE_ID_HEADER.pattern}"
)
_MAX_CLINICAL_NAME_WORDS = 4


def move_clinical_variables_to_metadata(matrix: ExpressionMatrix, path: Path) -> ExpressionMatrix:
    """Convert the features that describe the samples, rather than genes, to sample metadata.

    A feature is clinical if its name is a known clinical term. In a matrix of mostly non-integer
    values, so is an integer feature whose name has a lower-case letter and no digit.

    Args:
        matrix: The matrix as read from a plain table.
        path: The file to name in the warning.

    Returns:
        The matrix without those features, or unchanged if all its features seem clinical.
    """
    names, values = matrix.features, matrix.values
    words = names.str.replace_all(r"[\W_]+", " ").str.strip_chars()
    has_clinical_name = words.str.to_lowercase().str.contains(f"^({_CLINICAL_NAME_PATTERN})$")
    has_clinical_name &= words.str.count_matches(" ") < _MAX_CLINICAL_NAME_WORDS
    clinical_rows = set(has_clinical_name.arg_true())
    subsample = values[:: max(1, values.size // 100_000)]
    # True if under a tenth of the nonzero values are integers.
    if (subsample % 1 == 0).sum() < 0.1 * np.count_nonzero(subsample) + np.sum(subsample == 0):
        for row in names.str.contains(r"^\D*[a-z]\D*$").arg_true():
            observed = values[row][~np.isnan(values[row])]
            if np.count_nonzero(observed) >= 5 and np.ptp(observed) and not (observed % 1).any():
                clinical_rows.add(row)
    if not clinical_rows or len(clinical_rows) == len(names):
        return matrix
    rows = sorted(clinical_rows)
    logger.warning(
        "%s: interpreted %s as sample metadata, not as genes; rename any that is a gene",
        path,
        format_names(names[rows], 20),
    )
    columns = (pl.Series(values[row]).cast(pl.String).str.strip_suffix(".0") for row in rows)
    metadata = matrix.sample_metadata.to_dict() | dict(zip(names[rows], columns, strict=True))
    is_gene = pl.Series(~np.isin(np.arange(len(names)), rows))
    return replace(matrix.filter_features(is_gene), sample_metadata=build_metadata_frame(metadata))
