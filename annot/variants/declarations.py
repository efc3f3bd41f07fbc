"""The `variant_set` kind and `annot variants`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from annot.commands import (
    CommandContext,
    Exporter,
    ObjectKind,
    ParallelCommand,
    Report,
    Subject,
    Summary,
    declare_argument,
    declare_option,
    inline_fields,
)
from annot.commands.base import PREVIEW_ROW_COUNT
from annot.commands.common_options import declare_name
from annot.genome.declarations import declare_genome
from annot.io.results import format_frame
from annot.report.declaration import SectionBuilder
from annot.splicing.declarations import declare_model

if TYPE_CHECKING:
    import polars as pl

DEFAULT_DISTANCE = 100
MAX_DISTANCE = 2_000
EFFECT_COLUMNS = ("donor_gain", "donor_loss", "acceptor_gain", "acceptor_loss")


class AlleleStatus:
    """The values of `variant_effects.status`."""

    SCORED = "scored"
    REF_MISMATCH = "ref mismatch"
    UNKNOWN_CONTIG = "unknown contig"
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True, kw_only=True)
class VariantSetSummary(Summary):
    """The number of alleles, in total and for each `status` that occurs."""

    alleles: int
    status_counts: Mapping[str, int] = inline_fields()

    @property
    def scored_count(self) -> int:
        """The number of alleles that were scored."""
        return self.status_counts.get(AlleleStatus.SCORED, 0)


def _load_exporters() -> Mapping[str, Exporter]:
    from annot.variants.commands.exports import write_variants_vcf

    return {"vcf": write_variants_vcf}


VARIANT_SET = ObjectKind(
    "variant_set", VariantSetSummary.from_json_object, "variant_effects", _load_exporters
)


@dataclass(frozen=True, kw_only=True)
class Variants(ParallelCommand):
    """Find the splice sites that variants create and destroy."""

    command_name = "variants"
    example = "effects calls.vcf.gz --model splicing --genome ath"
    result_kind = VARIANT_SET
    algorithm_version = 1

    name: str = declare_name("result")
    model: str = declare_model()
    genome: str = declare_genome()
    vcf: Path = declare_argument("Substitutions and short indels.", "VCF")
    distance: int = declare_option(
        DEFAULT_DISTANCE, "Score the sites within N bases of a variant.", bounds=(2, MAX_DISTANCE)
    )

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the rows of `variant_effects`."""
        from annot.variants.commands.variants import run_variants

        return run_variants(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the alleles with the largest effects."""
        ranked = result.drop_nulls("effect").sort("effect", descending=True, maintain_order=True)
        top = ranked.head(PREVIEW_ROW_COUNT)
        alleles = (top[column].str.head(12) for column in ("ref", "alt"))
        effects = (top[column].round(3) for column in EFFECT_COLUMNS)
        return format_frame(top.select("contig", "position", *alleles, "strand", *effects))


def _load_section_builder() -> SectionBuilder:
    from annot.variants.report import build_variants_section

    return build_variants_section


VARIANTS = Subject(
    commands=[Variants], kinds=[VARIANT_SET], reports=[Report(VARIANT_SET, _load_section_builder)]
)
