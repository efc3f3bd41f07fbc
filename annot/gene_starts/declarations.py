"""`annot starts` and the kind of its result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import (
    CommandContext,
    Exporter,
    ObjectKind,
    ParallelCommand,
    Report,
    Subject,
    Summary,
    declare_option,
)
from annot.commands.base import PREVIEW_ROW_COUNT
from annot.commands.common_options import declare_name, declare_seed
from annot.genome.declarations import declare_genetic_code, declare_genome, declare_start_codons
from annot.io.results import format_frame
from annot.report.declaration import SectionBuilder

if TYPE_CHECKING:
    import polars as pl

# The values of `--annotation`.
PREDICTED_ANNOTATION, CURATED_ANNOTATION = "predicted", "curated"
# Messages and reports count the chosen starts with at least this probability.
MIN_CONFIDENT_PROBABILITY = 0.9


@dataclass(frozen=True, kw_only=True)
class StartsSummary(Summary):
    """Counts of the genes, and the fitted parameters of the start model.

    Attributes:
        genes: The number of distinct stop codons of the annotated CDSs.
        scored: The genes whose candidate starts were scored.
        moved: The genes whose start was changed.
        verified: The scored genes with a start from `--verified`.
        from_gene_finders: The scored genes whose annotated start was predicted, not curated.
        assumed_error_of_curated: The estimated share of wrong curated starts; None if no start is
            curated.
        genetic_code: The NCBI translation table that was used.
        weights: The coefficient of each signal, averaged over the folds.
    """

    genes: int
    scored: int
    moved: int
    verified: int
    from_gene_finders: int
    assumed_error_of_curated: float | None
    genetic_code: int
    weights: Mapping[str, float]


def _load_exporters() -> Mapping[str, Exporter]:
    from annot.gene_starts.commands.exports import write_corrected_gff3, write_protein_fasta

    return {"gff3": write_corrected_gff3, "proteins": write_protein_fasta}


STARTS_RESULT = ObjectKind("result", StartsSummary.from_json_object, "gene_starts", _load_exporters)


@dataclass(frozen=True, kw_only=True)
class Starts(ParallelCommand):
    """Score every candidate start of a prokaryote's genes, and correct the improbable starts."""

    command_name = "starts"
    example = "better --genome ecoli"
    result_kind = STARTS_RESULT
    algorithm_version = 1

    name: str = declare_name("result")
    genome: str = declare_genome()
    verified: Path | None = declare_option(
        None, "Genes with verified starts, which are used for training and never moved.", "GFF"
    )
    annotation: str | None = declare_option(
        None,
        "Whether the annotated starts were predicted from the sequence alone, or curated with "
        "other evidence. Default: predicted where the source column names a gene finder.",
        choices=(PREDICTED_ANNOTATION, CURATED_ANNOTATION),
    )
    genetic_code: int | None = declare_genetic_code()
    start_codons: str | Sequence[str] | None = declare_start_codons()
    seed: int = declare_seed()

    def validate(self) -> None:
        """Also check the genetic code and its start codons."""
        from annot.genome.genetic_codes import GeneticCode

        super().validate()
        if self.genetic_code is not None:
            GeneticCode.from_options(self.genetic_code, self.start_codons)

    def get_parameters(self) -> dict[str, Any]:
        """Also record whether there is a file of verified starts."""
        parameters = super().get_parameters()
        files = parameters.pop("files")
        return {"genome": self.genome, "verified": bool(files), **parameters, "files": files}

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the rows of `gene_starts`."""
        from annot.gene_starts.commands.starts import run_starts

        return run_starts(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the corrections with the highest probabilities, if there are any."""
        moved = result.filter("changed").sort("probability", descending=True, maintain_order=True)
        top = moved.head(PREVIEW_ROW_COUNT)
        if top.is_empty():
            return ()
        columns = "gene", "contig", "strand", "old_position", "position", "codon"
        return format_frame(top.select(*columns, top["probability"].round(4)))


def _load_section_builder() -> SectionBuilder:
    from annot.gene_starts.report import build_starts_section

    return build_starts_section


GENE_STARTS = Subject(
    commands=[Starts], kinds=[STARTS_RESULT], reports=[Report(STARTS_RESULT, _load_section_builder)]
)
