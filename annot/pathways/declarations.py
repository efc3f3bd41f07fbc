"""The `graph` kind and `annot load pathways`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from annot.commands import (
    CommandContext,
    CreateCommand,
    ObjectKind,
    Subject,
    Summary,
    declare_argument,
)
from annot.commands.common_options import declare_name, declare_where
from annot.datasets.conditions import parse_where_conditions
from annot.errors import UsageError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class GraphSummary(Summary):
    """The summary of `annot load pathways`.

    Attributes:
        genes: The number of distinct gene names.
        edges: The number of rows of `pathway_edges`.
        edges_within_sets: How many of those edges are implied by gene sets.
        pathways: The number of named pathways and gene sets.
    """

    genes: int
    edges: int
    edges_within_sets: int
    pathways: int


GRAPH = ObjectKind("graph", GraphSummary.from_json_object, main_table="pathway_edges")


@dataclass(frozen=True, kw_only=True)
class LoadPathways(CreateCommand):
    """Load pathways as one graph of genes."""

    command_name = "load pathways"
    example = "kegg kgml/"
    result_kind = GRAPH
    algorithm_version = 1

    name: str = declare_name("graph")
    files: Sequence[Path] = declare_argument(
        "KGML files or a directory of them, SIF, GMT or edge tables."
    )
    where: Sequence[str] = declare_where()

    def validate(self) -> None:
        """Also check that there is an input, and the syntax of `where`."""
        super().validate()
        if not self.files:
            raise UsageError("give at least one file or directory of pathways")
        parse_where_conditions(self.where)

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the graph's rows of `pathway_genes`."""
        from annot.pathways.commands import load_pathways

        return load_pathways(self, context)


PATHWAYS = Subject(commands=[LoadPathways], kinds=[GRAPH])
