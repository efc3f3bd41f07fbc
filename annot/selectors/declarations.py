"""The `signature` kind, `annot select` and `annot load signature`.

A signature's report shows its evaluations, so `annot.evaluation` declares that report.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import (
    REQUIRED,
    CommandContext,
    CreateCommand,
    ObjectKind,
    ParallelCommand,
    Subject,
    Summary,
    declare_argument,
    declare_option,
    inline_fields,
)
from annot.commands.base import Reference
from annot.commands.common_options import declare_name, declare_seed
from annot.datasets.declarations import DATASET
from annot.pathways.declarations import GRAPH
from annot.selectors.registry import METHODS, create_selector

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class SelectionSummary(Summary):
    """The summary of `annot select`.

    Attributes:
        features: The number of ranked features.
        selected: The number of selected features.
        method_summary: The JSON object of the method's own summary.
    """

    features: int
    selected: int
    method_summary: Mapping[str, Any] = inline_fields()


@dataclass(frozen=True, kw_only=True)
class GeneListSummary(Summary):
    """The summary of `annot load signature`.

    Attributes:
        listed: The number of entries in the list.
        not_found: The number of entries that match no feature.
        selected: The number of matched features.
    """

    listed: int
    not_found: int
    selected: int


def _parse_signature_summary(json_object: Mapping[str, Any]) -> SelectionSummary | GeneListSummary:
    summary_class = SelectionSummary if "features" in json_object else GeneListSummary
    return summary_class.from_json_object(json_object)


SIGNATURE = ObjectKind("signature", _parse_signature_summary, main_table="signatures")


@dataclass(frozen=True, kw_only=True)
class Select(ParallelCommand):
    """Rank the features of a dataset."""

    command_name = "select"
    example = "ttest leukaemia --name markers"
    result_kind = SIGNATURE
    algorithm_version = 1

    method: str = declare_argument("The selection method.", choices=METHODS)
    dataset: str = declare_argument("The dataset.", kind=DATASET)
    name: str = declare_option(REQUIRED, "Name of the signature to create.", "NAME")
    features: str | None = declare_option(
        None,
        "The feature set for sequences: kmers:3-5 (the default) or another range, with :rc to "
        "merge reverse complements. For sequences of equal length, also nucleotides, trimers or "
        "dimers (the default for sites).",
        "SET",
    )
    seed: int = declare_seed()
    # The options that the method's class declares. They are checked by `validate`, because
    # importing that class imports numba.
    method_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def full_name(self) -> str:
        """The command's name followed by the method's."""
        return f"{self.command_name} {self.method}"

    @property
    def algorithm_versions(self) -> dict[str, int]:
        """The versions of the command and of the method."""
        method_version = METHODS[self.method].algorithm_version
        return super().algorithm_versions | {"method": method_version}

    def validate(self) -> None:
        """Also check the method's options."""
        super().validate()
        create_selector(self.method, self.method_options)

    def iter_references(self) -> Iterator[Reference]:
        """Yield the dataset, and the graph of a method that has the option `pathways`."""
        yield from super().iter_references()
        if isinstance(graph_name := self.method_options.get("pathways"), str):
            yield Reference("pathways", graph_name, GRAPH)

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the signature's rows of `signatures`, best first."""
        from annot.selectors.commands.select import select_features

        return select_features(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the top of the ranking, and any motifs."""
        from annot.selectors.commands.select import format_ranking

        return format_ranking(self, result, context)


@dataclass(frozen=True, kw_only=True)
class LoadSignature(CreateCommand):
    """Import a published gene list as a signature."""

    command_name = "load signature"
    example = "gene70 list.tsv --dataset breast"
    result_kind = SIGNATURE
    algorithm_version = 1

    name: str = declare_name("signature")
    file: Path = declare_argument("A list or a table of probes, symbols or Entrez ids, best first.")
    dataset: str = declare_option(
        REQUIRED, "The dataset on which the signature's classifier is trained.", kind=DATASET
    )
    column: str | None = declare_option(
        None, "Match by this column only. Default: by probe, else by gene.", "COLUMN"
    )

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the signature's rows of `signatures`."""
        from annot.selectors.commands.load_signature import load_signature

        return load_signature(self, context)


SELECTORS = Subject(commands=[LoadSignature, Select], kinds=[SIGNATURE])
