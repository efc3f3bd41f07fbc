"""The reader of AnnData's h5ad files, which needs the `h5ad` extra."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from annot.errors import InputError
from annot.expression.matrix import ExpressionMatrix, build_metadata_frame
from annot.expression.readers.numeric_table import check_size_limit

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def is_h5ad(path: Path) -> bool:
    """Return whether `path` begins with the HDF5 signature."""
    with path.open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) == _HDF5_SIGNATURE


def read_h5ad(path: Path) -> ExpressionMatrix:
    """Read the matrix `X`, with `obs` as sample metadata and `var` as feature metadata.

    Args:
        path: The file.

    Returns:
        The dense matrix. It is marked as counts if all values are non-negative integers.

    Raises:
        InputError: If anndata is not installed, or `X` is unreadable, too large or has infinities.
    """
    try:
        import anndata
    except ImportError as error:
        raise InputError(
            f"{path} is an h5ad file; install annot with its h5ad extra, or `pip install anndata`"
        ) from error
    try:
        with warnings.catch_warnings(action="ignore"):
            adata = anndata.read_h5ad(path, backed="r")
            try:
                check_size_limit(adata.n_obs * adata.n_vars, path)
                matrix = adata.X[:]
            finally:
                adata.file.close()
    except InputError:
        raise
    except Exception as error:  # h5py and anndata raise many exception types.
        raise InputError(f"cannot read the matrix X of {path}: {error}") from error
    dense_matrix = matrix.toarray() if hasattr(matrix, "toarray") else matrix
    values = np.ascontiguousarray(np.transpose(dense_matrix), np.float64)
    if np.isinf(values).any():
        raise InputError(f"{path} has infinite values; replace them with NaN")
    feature_metadata = _convert_metadata(adata.var)
    # CELLxGENE's name for the symbols.
    if "feature_name" in feature_metadata and "symbol" not in feature_metadata:
        feature_metadata = feature_metadata.rename({"feature_name": "symbol"})
    return ExpressionMatrix(
        samples=pl.Series(list(map(str, adata.obs_names)), dtype=pl.String),
        features=pl.Series(list(map(str, adata.var_names)), dtype=pl.String),
        values=values,
        sample_metadata=_convert_metadata(adata.obs),
        feature_metadata=feature_metadata,
        has_counts=all(np.array_equal(row, np.abs(np.rint(row)), equal_nan=True) for row in values),
    )


def _convert_metadata(pandas_frame: Any) -> pl.DataFrame:
    """Convert every column of a pandas frame to text."""
    return build_metadata_frame(
        {str(name): list(map(str, column)) for name, column in pandas_frame.items()}
    )
