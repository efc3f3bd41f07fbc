"""The `model`, `scan` and `audit` kinds, their commands, and `annot sites`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from annot.commands import (
    REQUIRED,
    CommandContext,
    CreateCommand,
    Exporter,
    ObjectKind,
    ParallelCommand,
    Report,
    Subject,
    Summary,
    declare_argument,
    declare_option,
)
from annot.commands.base import PREVIEW_ROW_COUNT
from annot.commands.common_options import declare_name, declare_seed
from annot.datasets.declarations import DATASET
from annot.genome.declarations import (
    declare_genetic_code,
    declare_genome,
    declare_region,
    declare_start_codons,
)
from annot.io.results import format_frame
from annot.report.declaration import SectionBuilder
from annot.sequences.site_sampling import SITE_KINDS, SiteRequest

if TYPE_CHECKING:
    import polars as pl

DEFAULT_MIN_PROBABILITY = 0.01


@dataclass(frozen=True, kw_only=True)
class ModelSummary(Summary):
    """The size of a splice model's training data, and its accuracy on the held-out genes.

    Attributes:
        design: The version of the model's architecture.
        context: A score depends on no base further than this from its site.
        introns: The number of GT-AG and GC-AG introns in the sampled regions.
        bases: The total length of those regions, whose held-out part is included.
        held_out_donors: The number of annotated donors that were held out.
        donor_rate: The share of the held-out donor candidates that are annotated.
        held_out_acceptors: The same as `held_out_donors`, for acceptors.
        acceptor_rate: The same as `donor_rate`, for acceptors.
    """

    design: int
    context: int
    introns: int
    bases: int
    held_out_donors: int
    donor_average_precision: float
    donor_rate: float
    held_out_acceptors: int
    acceptor_average_precision: float
    acceptor_rate: float

    @property
    def min_held_out_count(self) -> int:
        """The number of held-out annotated sites of the rarer kind."""
        return min(self.held_out_donors, self.held_out_acceptors)


@dataclass(frozen=True, kw_only=True)
class ScanSummary(Summary):
    """The numbers of stored sites, and the model's share of true sites among the candidates."""

    donors: int
    acceptors: int
    donor_rate: float
    acceptor_rate: float


@dataclass(frozen=True, kw_only=True)
class AuditSummary(Summary):
    """Counts of an audit's results.

    Attributes:
        introns: The audited introns.
        doubtful: Those with a doubt of at least `MIN_DOUBTFUL_SCORE`.
        unannotated_sites: The probable sites in genes that no intron uses.
        refitted_models: The models trained to score the genes in the model's training data.
    """

    introns: int
    doubtful: int
    unannotated_sites: int
    refitted_models: int


def _load_model_exporters() -> Mapping[str, Exporter]:
    from annot.splicing.commands.models import write_model_file

    return {"parquet": write_model_file}


def _load_scan_exporters() -> Mapping[str, Exporter]:
    from annot.splicing.commands import exports

    return {
        "bed": exports.write_scan_bed,
        "gff3": exports.write_scan_gff3,
        "bedgraph": exports.write_scan_bedgraph,
        "bigwig": exports.write_scan_bigwig,
        "spsc": exports.write_scan_spsc,
    }


def _load_audit_exporters() -> Mapping[str, Exporter]:
    from annot.splicing.commands import exports

    return {"bed": exports.write_audit_bed, "gff3": exports.write_audit_gff3}


MODEL = ObjectKind("model", ModelSummary.from_json_object, load_exporters=_load_model_exporters)
SCAN = ObjectKind("scan", ScanSummary.from_json_object, "site_scores", _load_scan_exporters)
AUDIT = ObjectKind("audit", AuditSummary.from_json_object, "intron_doubts", _load_audit_exporters)


def declare_model() -> Any:
    """Declare `--model`."""
    return declare_option(REQUIRED, "A model from `annot train` or `annot load model`.", kind=MODEL)


@dataclass(frozen=True, kw_only=True)
class Sites(ParallelCommand):
    """Create a dataset of true and false splice sites, or of gene starts."""

    command_name = "sites"
    example = "acceptors --genome ath --kind acceptor"
    result_kind = DATASET
    algorithm_version = 1

    name: str = declare_name("dataset")
    genome: str = declare_genome()
    kind: str = declare_option(
        REQUIRED,
        "The 5' or 3' end of an intron, or a translation initiation site.",
        choices=SITE_KINDS,
    )
    flank: int | None = declare_option(
        None,
        "Bases on each side of the GT or AG, or of the start codon's left edge. Default: 50, or "
        "100 for tis.",
    )
    positives: int | Literal["all"] | None = declare_option(
        None, "Number of true sites. Default: at most 3,000; all for tis.", "N|all"
    )
    negatives: int | Literal["all"] | None = declare_option(
        None, "Number of false sites. Default: six per true site; all for tis.", "N|all"
    )
    genetic_code: int | None = declare_genetic_code()
    start_codons: str | Sequence[str] | None = declare_start_codons()
    region: Sequence[str] = declare_region()
    seed: int = declare_seed()

    def create_request(self) -> SiteRequest:
        """Return the validated sampling options, with the default `flank` of the site kind."""
        return SiteRequest.from_options(
            self.kind,
            self.flank,
            self.positives,
            self.negatives,
            self.genetic_code,
            self.start_codons,
        )

    def validate(self) -> None:
        """Also check the sampling options."""
        super().validate()
        self.create_request()

    def get_parameters(self) -> dict[str, Any]:
        """Record the effective `flank`."""
        return super().get_parameters() | asdict(self.create_request())

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the dataset's rows of `examples`."""
        from annot.splicing.commands.sites import run_sites

        return run_sites(self, context)


@dataclass(frozen=True, kw_only=True)
class Train(ParallelCommand):
    """Train a model of donor and acceptor sites on a genome's annotation."""

    command_name = "train"
    example = "splicing --genome ath"
    result_kind = MODEL
    algorithm_version = 1

    name: str = declare_argument("Name of the model to create.", "MODEL")
    genome: str = declare_genome()
    region: Sequence[str] = declare_region()
    seed: int = declare_seed()

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the model's accuracy on the held-out genes."""
        from annot.splicing.commands.models import run_train

        return run_train(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the table of accuracy."""
        return format_frame(result.with_columns(result["rate"].round_sig_figs(3)))


@dataclass(frozen=True, kw_only=True)
class LoadModel(CreateCommand):
    """Load a splice model that was exported from another store."""

    command_name = "load model"
    example = "splicing splicing.parquet"
    result_kind = MODEL
    algorithm_version = 1

    name: str = declare_name("model")
    file: Path = declare_argument("A file written by `annot export MODEL`.")

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the model's accuracy on the genes that its training held out."""
        from annot.splicing.commands.models import load_model

        return load_model(self, context)


@dataclass(frozen=True, kw_only=True)
class Scan(ParallelCommand):
    """Compute the splice site probability of every GT, GC and AG on both strands."""

    command_name = "scan"
    example = "scores --model splicing --genome ath"
    result_kind = SCAN
    algorithm_version = 1

    name: str = declare_name("result")
    model: str = declare_model()
    genome: str = declare_genome()
    region: Sequence[str] = declare_region()
    min_probability: float = declare_option(
        DEFAULT_MIN_PROBABILITY,
        "Store the sites with at least this probability. Annotated sites are always stored.",
        "P",
        bounds=(0, 1),
    )

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the counts of the stored sites."""
        from annot.splicing.commands.scans import run_scan

        return run_scan(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the table of counts."""
        return format_frame(result)


@dataclass(frozen=True, kw_only=True)
class Audit(ParallelCommand):
    """Rank the annotated introns by doubt, and list strong sites that the annotation lacks."""

    command_name = "audit"
    example = "doubts --model splicing --genome ath"
    result_kind = AUDIT
    algorithm_version = 1

    name: str = declare_name("result")
    model: str = declare_model()
    genome: str = declare_genome()
    region: Sequence[str] = declare_region()
    seed: int = declare_seed()

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the rows of `intron_doubts`, the most doubtful first."""
        from annot.splicing.commands.scans import run_audit

        return run_audit(self, context)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the most doubtful introns, each with its suggested correction."""
        top = result.head(PREVIEW_ROW_COUNT)
        intron = "contig", "start_pos", "end_pos", "strand", "motif", top["doubt"].round(3)
        correction = "doubtful_end", "shift", top["better_probability"].round(3), "keeps_frame"
        return format_frame(top.select(*intron, *correction))


def _load_model_section_builder() -> SectionBuilder:
    from annot.splicing.report.models import build_model_section

    return build_model_section


def _load_scan_section_builder() -> SectionBuilder:
    from annot.splicing.report.models import build_scan_section

    return build_scan_section


def _load_audit_section_builder() -> SectionBuilder:
    from annot.splicing.report.audits import build_audit_section

    return build_audit_section


SPLICING = Subject(
    commands=[LoadModel, Sites, Train, Scan, Audit],
    kinds=[MODEL, SCAN, AUDIT],
    reports=[
        Report(MODEL, _load_model_section_builder),
        Report(SCAN, _load_scan_section_builder),
        Report(AUDIT, _load_audit_section_builder),
    ],
)
