"""The declaration of `annot load expression`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import CommandContext, CreateCommand, Subject, declare_argument, declare_option
from annot.commands.common_options import declare_name, declare_where
from annot.datasets.conditions import parse_where_conditions
from annot.datasets.declarations import DATASET

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class LoadExpression(CreateCommand):
    """Load expression profiles, with their labels, as a dataset."""

    command_name = "load expression"
    example = "leukaemia matrix.tsv --samples sheet.tsv --label type"
    result_kind = DATASET
    algorithm_version = 1

    name: str = declare_name("dataset")
    matrix: Path = declare_argument(
        "A table, a workbook, a GEO series matrix or GDS, GCT, featureCounts or h5ad.", "MATRIX"
    )
    samples: Path | None = declare_option(
        None, "A sample sheet, a CLS file or a GEO series matrix."
    )
    probes: Path | None = declare_option(
        None, "The genes of each probe: a table or a GPL annotation."
    )
    label: str | None = declare_option(
        None,
        "The column of class labels, in the sample sheet or in the matrix's metadata. A dataset "
        "without labels can only be used for prediction.",
        "COLUMN",
    )
    group: str | None = declare_option(
        None,
        "Samples with the same value in this column, such as a patient id, stay on one side of "
        "every split.",
        "COLUMN",
    )
    positive_label: str | None = declare_option(
        None,
        "The positive one of two classes. Default: 1, true or yes; else the class that is not a "
        "control; else the rarer class.",
        "LABEL",
    )
    where: Sequence[str] = declare_where()
    scale: str | None = declare_option(
        None,
        "The scale of the values. Counts become log2(1 + CPM), linear values become "
        "log2(1 + value), and logarithms are unchanged. Required for a table of integers.",
        choices=("counts", "linear", "log"),
    )
    samples_in: str | None = declare_option(
        None,
        "Whether the samples are the table's rows or its columns, if that cannot be inferred.",
        choices=("rows", "columns"),
    )
    exclude: Sequence[str] = declare_option(
        (), "A row or column of the matrix to exclude. May repeat.", "NAME"
    )

    def validate(self) -> None:
        """Also check the syntax of `where`."""
        super().validate()
        parse_where_conditions(self.where)

    def get_parameters(self) -> dict[str, Any]:
        """Record each path under its option's name."""
        paths = {"matrix": self.matrix, "samples": self.samples, "probes": self.probes}
        files = {name: str(path.absolute()) for name, path in paths.items() if path}
        return super().get_parameters() | {"files": files}

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the dataset's rows of `examples`."""
        from annot.expression.commands import load_expression

        return load_expression(self, context)


EXPRESSION = Subject(commands=[LoadExpression])
