"""`annot train`, `annot load model`, and reading and exporting stored models."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, get_type_hints

import polars as pl

from annot.classifiers.metrics import MIN_RELIABLE_POSITIVE_COUNT
from annot.commands import CommandContext
from annot.commands.sources import create_run, get_source
from annot.errors import InputError
from annot.genome.chunks import split_into_spans
from annot.genome.commands.stored_genomes import read_genome
from annot.genome.declarations import GENOME
from annot.genome.intervals import Intervals, parse_regions
from annot.genome.sequence import Genome
from annot.io.text import require_file
from annot.parallel import limit_blas_threads
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.annotated_sites import AnnotatedSites
from annot.splicing.audit import TrainingCoverage
from annot.splicing.declarations import MODEL, LoadModel, ModelSummary, Train
from annot.splicing.model import CONTEXT_RADIUS, SpliceModel
from annot.splicing.serialization import DESIGN_VERSION, deserialize_model, serialize_model
from annot.splicing.training.trainer import TrainingResult, train_model
from annot.store.parts import add_missing_columns, get_column_types, read_rows
from annot.store.snapshot import Snapshot, StoredObject
from annot.store.staging import Staging, open_staging
from annot.store.transactions import read_store

logger = logging.getLogger(__name__)

_METADATA_KEY = "annot_splice_model"
_MAX_FILE_BYTES = 256 << 20
# From this length on, contigs of equal length are assumed to be the same whatever their names.
_MIN_IDENTIFYING_LENGTH = 100_000


def run_train(command: Train, context: CommandContext) -> pl.DataFrame:
    """Train and store the model of `command` in `context`, and return its held-out accuracy."""
    run = create_run(command)
    with read_store(context.layout) as snapshot:
        source, genome, annotated_sites = read_annotated_genome(snapshot, command.genome)
    with open_staging(context.layout, run, MODEL) as staging, limit_blas_threads():
        regions = parse_regions(command.region, genome)
        result = train_model(
            genome, annotated_sites, regions, command.seed, context.executor, context.progress
        )
        summary = _summarize_training(result)
        site_offsets, fingerprints = annotated_sites.compute_fingerprints(genome)
        _stage_model(
            staging,
            result.model,
            _to_contig_ranges(result.regions, genome),
            pl.Series(fingerprints[result.regions.contains(site_offsets)]),
            result.score_bins,
        )
        staging.commit(summary, [source])
    logger.info(
        "model %r: %s introns in %s bases",
        command.name,
        f"{summary.introns:,}",
        f"{summary.bases:,}",
    )
    if summary.min_held_out_count < MIN_RELIABLE_POSITIVE_COUNT:
        logger.warning(
            "with so few introns the model is weak and its accuracy estimates are imprecise; a "
            "model from a related genome may be better"
        )
    return _tabulate_accuracy(summary)


def _summarize_training(result: TrainingResult) -> ModelSummary:
    donors, acceptors = result.metrics
    return ModelSummary(
        design=DESIGN_VERSION,
        context=CONTEXT_RADIUS,
        introns=result.intron_count,
        bases=result.base_count,
        held_out_donors=donors.true_count,
        donor_average_precision=donors.average_precision,
        donor_rate=donors.true_rate,
        held_out_acceptors=acceptors.true_count,
        acceptor_average_precision=acceptors.average_precision,
        acceptor_rate=acceptors.true_rate,
    )


def _to_contig_ranges(regions: Intervals, genome: Genome) -> pl.DataFrame:
    """Split `regions` at contig ends, and return each piece's contig and 1-based positions."""
    starts, ends = split_into_spans(genome, regions, 2**62)
    contig_origin = pl.col("offset") - 1
    return genome.contigs[genome.get_contig_indices(starts)].with_columns(
        start_pos=pl.Series(starts) - contig_origin, end_pos=pl.Series(ends - 1) - contig_origin
    )


def read_annotated_genome(
    snapshot: Snapshot, name: str
) -> tuple[StoredObject, Genome, AnnotatedSites]:
    """Return the catalog entry, sequence and splice sites of the genome `name` in `snapshot`."""
    source = get_source(snapshot, name, GENOME)
    genome, _ = read_genome(snapshot, name)
    introns, transcripts = (
        read_rows(snapshot, table, name) for table in ("introns", "transcripts")
    )
    return source, genome, AnnotatedSites.from_annotation(genome, introns, transcripts)


def read_model(snapshot: Snapshot, name: str) -> tuple[StoredObject, SpliceModel]:
    """Return the catalog entry and the parameters of the model `name` in `snapshot`."""
    source = get_source(snapshot, name, MODEL)
    return source, deserialize_model(read_rows(snapshot, "model_parameters", name), repr(name))


def read_training_coverage(snapshot: Snapshot, name: str, genome: Genome) -> TrainingCoverage:
    """Return the training data of the model `name` in `snapshot`, located in `genome`.

    A contig matches a training contig of the same length, and if it is short, of the same name.
    """
    regions = read_rows(snapshot, "model_regions", name).rename({"contig": "training_contig"})
    regions = regions.join(genome.contigs, on="length").filter(
        (pl.col("contig") == pl.col("training_contig"))
        | (pl.col("length") >= _MIN_IDENTIFYING_LENGTH)
    )
    starts, ends = (
        (regions["offset"] + regions[column] - 1).to_numpy() for column in ("start_pos", "end_pos")
    )
    return TrainingCoverage(
        Intervals.from_overlapping(starts, ends), _read_fingerprints(snapshot, name).to_numpy()
    )


def _read_fingerprints(snapshot: Snapshot, name: str) -> pl.Series:
    return read_rows(snapshot, "model_sites", name, "fingerprint").to_series()


def write_model_file(snapshot: Snapshot, model: StoredObject, file: BinaryIO) -> None:
    """Write `model` from `snapshot` to `file`, as Parquet that `annot load model` reads.

    The rows are the parameters. The summary and the other tables are JSON in the file's metadata.
    """
    metadata = {
        "summary": MODEL.get_summary(model).to_json_object(),
        "regions": read_rows(snapshot, "model_regions", model.name).drop("model").rows(),
        "scores": read_rows(snapshot, "model_scores", model.name).drop("model").rows(),
        "sites": _read_fingerprints(snapshot, model.name).to_list(),
    }
    read_rows(snapshot, "model_parameters", model.name).drop("model").write_parquet(
        file, metadata={_METADATA_KEY: json.dumps(metadata)}
    )


def load_model(command: LoadModel, context: CommandContext) -> pl.DataFrame:
    """Store the model file of `command` in `context`, and return its held-out accuracy.

    Raises:
        InputError: If the file is too large, damaged, or of another design version.
    """
    path = command.file
    require_file(path)
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over the limit of {_MAX_FILE_BYTES >> 20} MB for a model")
    run = create_run(command)
    try:
        content = path.read_bytes()
        metadata = json.loads(pl.read_parquet_metadata(content)[_METADATA_KEY])
        # Checked first, because another design may have other fields, tables and columns.
        _check_design_version(metadata["summary"]["design"], path)
        summary = _parse_untrusted_summary(metadata["summary"])
        regions = _to_table_frame("model_regions", metadata["regions"])
        score_bins = _to_table_frame("model_scores", metadata["scores"])
        fingerprints = pl.Series(metadata["sites"], dtype=pl.Int64)
        parameters = pl.read_parquet(content).select(
            "parameter", pl.col("numbers").cast(pl.List(pl.Float64))
        )
    except InputError:  # A subclass of ValueError.
        raise
    except (pl.exceptions.PolarsError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not a model from `annot export`") from error
    with open_staging(context.layout, run, MODEL) as staging:
        model = deserialize_model(parameters, str(path))
        _stage_model(staging, model, regions, fingerprints, score_bins)
        staging.commit(summary)
    logger.info("loaded the model %r", command.name)
    return _tabulate_accuracy(summary)


def _check_design_version(design: object, path: Path) -> None:
    """Raise `InputError` unless `design` is `DESIGN_VERSION`, or `TypeError` if not an integer."""
    if type(design) is not int:
        raise TypeError(f"design must be an int, not {design!r}")
    if design != DESIGN_VERSION:
        remedy = "it needs a newer annot" if design > DESIGN_VERSION else "train the model again"
        raise InputError(
            f"{path} is a model of design {design}, but this version of annot reads design "
            f"{DESIGN_VERSION}; {remedy}"
        )


def _parse_untrusted_summary(json_object: Mapping[str, Any]) -> ModelSummary:
    """Parse a file's summary; raise `KeyError` or `TypeError` for a missing or mistyped field."""
    for name, field_type in get_type_hints(ModelSummary).items():
        if type(json_object[name]) not in (int, field_type):
            raise TypeError(f"{name} must be a {field_type.__name__}, not {json_object[name]!r}")
    return ModelSummary.from_json_object(json_object)


def _to_table_frame(table: str, rows: list[list]) -> pl.DataFrame:
    """Return `rows` with the column types of `table`, except its `model` column."""
    schema = {name: dtype for name, dtype in get_column_types(table).items() if name != "model"}
    return pl.DataFrame(rows, schema, orient="row")


def _stage_model(
    staging: Staging,
    model: SpliceModel,
    regions: pl.DataFrame,
    fingerprints: pl.Series,
    score_bins: pl.DataFrame,
) -> None:
    """Write the four tables of a model."""
    staging.write("model_sites", fingerprints.to_frame("fingerprint"))
    staging.write("model_parameters", serialize_model(model))
    staging.write("model_regions", add_missing_columns("model_regions", regions))
    staging.write("model_scores", score_bins)


def _tabulate_accuracy(summary: ModelSummary) -> pl.DataFrame:
    """Return the held-out metrics of `summary`, with one row per site kind."""
    precisions = summary.donor_average_precision, summary.acceptor_average_precision
    return pl.DataFrame(
        {
            "kind": SPLICE_SITE_KINDS,
            "held_out_sites": [summary.held_out_donors, summary.held_out_acceptors],
            "rate": [float(summary.donor_rate), float(summary.acceptor_rate)],
            "average_precision": [float(precision) for precision in precisions],
        }
    )
