"""The result type of every reader of expression values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from annot.expression.readers.numeric_table import NumericTable
from annot.io.columns import deduplicate_names
from annot.io.tables import normalize_text_cells
from annot.numeric.arrays import Float64Array


@dataclass(frozen=True)
class ExpressionMatrix:
    """Expression values with their names and metadata, as a file gives them.

    Attributes:
        samples: The samples' names.
        features: The ids of the genes or probes, which may repeat.
        values: Shape (features, samples), with NaN for a missing value.
        sample_metadata: Text columns with a row for each sample, or no columns at all.
        feature_metadata: Text columns with a row for each feature, or no columns at all.
        has_counts: Whether the format shows that the values are read counts.
        has_probe_ids: Whether the format shows that the features' ids are not gene names.
    """

    samples: pl.Series
    features: pl.Series
    values: Float64Array
    sample_metadata: pl.DataFrame = field(default_factory=pl.DataFrame)
    feature_metadata: pl.DataFrame = field(default_factory=pl.DataFrame)
    has_counts: bool = False
    has_probe_ids: bool = False

    @classmethod
    def from_numeric_table(
        cls, table: NumericTable, header: list[str], id_column: int | None = 0
    ) -> "ExpressionMatrix":
        """Interpret a table's rows as features and its numeric columns as samples.

        Args:
            table: The values. Its text rows and its other text columns become metadata.
            header: The name of each column.
            id_column: The index of the column of feature ids, or None to number the rows from 1.

        Returns:
            The matrix.
        """
        row_numbers = pl.int_range(1, len(table.line_numbers) + 1, eager=True).cast(pl.String)
        metadata_columns = [
            column
            for column in table.text_columns
            if column != id_column and column not in table.numeric_columns
        ]
        names = [header[column] or "(unnamed)" for column in metadata_columns]
        unique_names = deduplicate_names(pl.Series(names, dtype=pl.String))
        cells = [table.text_columns[column] for column in metadata_columns]
        return cls(
            samples=pl.Series([header[column] for column in table.numeric_columns]),
            features=row_numbers if id_column is None else table.text_columns[id_column],
            values=table.values,
            sample_metadata=build_metadata_frame(table.text_rows),
            feature_metadata=build_metadata_frame(dict(zip(unique_names, cells, strict=True))),
        )

    def transpose(self) -> "ExpressionMatrix":
        """Return the matrix with samples and features swapped, and both format flags cleared."""
        values = np.ascontiguousarray(self.values.T)
        return ExpressionMatrix(
            self.features, self.samples, values, self.feature_metadata, self.sample_metadata
        )

    def filter_samples(self, mask: pl.Series) -> "ExpressionMatrix":
        """Return the matrix of the samples for which `mask` is true."""
        if mask.all():
            return self
        return replace(
            self,
            samples=self.samples.filter(mask),
            values=self.values.compress(mask.to_numpy(), axis=1),
            sample_metadata=_filter_metadata(self.sample_metadata, mask),
        )

    def filter_features(self, mask: pl.Series) -> "ExpressionMatrix":
        """Return the matrix of the features for which `mask` is true."""
        if mask.all():
            return self
        return replace(
            self,
            features=self.features.filter(mask),
            values=self.values[mask.to_numpy()],
            feature_metadata=_filter_metadata(self.feature_metadata, mask),
        )


def _filter_metadata(metadata: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    return metadata.filter(mask) if metadata.width else metadata


def build_metadata_frame(columns: Mapping[str, object]) -> pl.DataFrame:
    """Build a frame of trimmed text from `columns`, with null for markers such as `NA`."""
    return normalize_text_cells(pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)))
