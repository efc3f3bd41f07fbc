"""Conversion of a splice model to and from the rows of `model_parameters`."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.classifiers.kmer_tables import HEXAMER_COUNT
from annot.classifiers.network import Network
from annot.errors import InputError
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing import context_features, local_features, tracks
from annot.splicing.model import CALIBRATION_KNOTS, PASS_COUNT, SpliceModel

# Stored as the summary's `design`. Increment it when the meaning of the parameters changes.
DESIGN_VERSION = 1

# By stored name: the field of `SpliceModel`, its shape and its dtype.
_ARRAY_PARAMETERS: dict[str, tuple[str, tuple[int, ...], type]] = {
    "content": ("content_table", (HEXAMER_COUNT + 1, tracks.TRACK_COUNT), np.int32),
    "lengths": ("length_densities", (2, context_features.NEIGHBOR_RADIUS + 1), np.float32),
    "filters": ("filter_tables", (2, tracks.FILTER_WIDTH, tracks.FILTER_CODE_COUNT), np.int32),
    "thresholds": ("filter_thresholds", (2,), np.int32),
    "filter_lines": ("filter_coefficients", (2, 2), np.float64),
    "calibrations": ("calibration_weights", (2, len(CALIBRATION_KNOTS) + 2), np.float64),
}
# The stored names of the fields of `Network`, in their order.
_NETWORK_PARAMETERS = (
    "embedding",
    "first",
    "first_bias",
    "second",
    "second_bias",
    "last",
    "last_bias",
)
_MAX_PARAMETER_MAGNITUDE = 1e6


def serialize_model(model: SpliceModel) -> pl.DataFrame:
    """Return one row per array of `model`, with its name, shape and flattened values."""
    arrays = {name: getattr(model, field) for name, (field, _, _) in _ARRAY_PARAMETERS.items()}
    for pass_index, networks in enumerate(model.networks):
        for kind, network in zip(SPLICE_SITE_KINDS, networks, strict=True):
            arrays |= {
                f"{kind} {pass_index} {name}": array
                for name, array in zip(_NETWORK_PARAMETERS, network, strict=True)
            }
    columns = {
        "parameter": list(arrays),
        "shape": [list(array.shape) for array in arrays.values()],
        "numbers": [pl.Series(array.ravel(), dtype=pl.Float64) for array in arrays.values()],
    }
    return pl.DataFrame(columns)


def deserialize_model(rows: pl.DataFrame, source_name: str) -> SpliceModel:
    """Rebuild a model, validating every size because the kernels do not check bounds.

    Args:
        rows: The `parameter` and `numbers` columns of `serialize_model`.
        source_name: The file or stored object to name in an error.

    Raises:
        InputError: If a parameter is missing, has the wrong size, or is out of range.
    """
    values_by_name = dict(zip(rows["parameter"], rows["numbers"], strict=True))

    def read_array(name: str, shape: tuple[int, ...], dtype: type = np.float32) -> NDArray:
        series = values_by_name.get(name)
        values = np.array([np.nan]) if series is None else series.to_numpy()
        if values.size != np.prod(shape) or not (np.abs(values) < _MAX_PARAMETER_MAGNITUDE).all():
            raise InputError(
                f"{source_name} is damaged: its parameter {name!r} is missing or invalid"
            )
        return values.astype(dtype).reshape(shape)

    def read_network(kind: str, pass_index: int) -> Network:
        if pass_index:
            feature_count = local_features.FEATURE_COUNT + context_features.FEATURE_COUNT
            shapes = Network.get_parameter_shapes(feature_count, 0)
        else:
            shapes = Network.get_parameter_shapes(
                local_features.FEATURE_COUNT, local_features.VOCABULARY_SIZE
            )
        return Network._make(
            read_array(f"{kind} {pass_index} {name}", shape)
            for name, shape in zip(_NETWORK_PARAMETERS, shapes, strict=True)
        )

    networks = [
        [read_network(kind, pass_index) for kind in SPLICE_SITE_KINDS]
        for pass_index in range(PASS_COUNT)
    ]
    arrays = {
        field: read_array(name, shape, dtype)
        for name, (field, shape, dtype) in _ARRAY_PARAMETERS.items()
    }
    return SpliceModel(networks=networks, **arrays)
