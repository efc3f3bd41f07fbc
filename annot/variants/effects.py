"""The changes in splice site probability that substitutions and short indels cause."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from annot.errors import InputError, format_names
from annot.genome.chunks import iter_padded_spans
from annot.genome.contig_names import match_contig_names
from annot.genome.sequence import BaseArray, Genome
from annot.numeric.arrays import Int64Array
from annot.parallel import Executor, ProgressCallback
from annot.sequences.site_sampling import SPLICE_SITE_KINDS
from annot.splicing.model import CONTEXT_RADIUS, SpliceModel, score_sequence
from annot.variants.declarations import EFFECT_COLUMNS, AlleleStatus

MAX_ALLELE_LENGTH = 100
# A smaller change is listed only if it is the allele's largest gain or loss of that site kind.
MIN_LISTED_CHANGE = 0.01

_ALLELES_PER_PARTITION = 16
# The sentinel distance of bases that serve only as context, where no site is reported.
_CONTEXT_ONLY = -(2**40)


class _Edit(NamedTuple):
    """An allele to score; `padded_reference` is `ref` with the genome's bases on both sides."""

    allele_index: int
    padded_reference: BaseArray
    ref: bytes
    alt: bytes


def compute_variant_effects(
    model: SpliceModel,
    genome: Genome,
    alleles: pl.DataFrame,
    max_distance: int,
    executor: Executor,
    progress: ProgressCallback,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Score the sequence around each allele with and without it, one allele at a time.

    Args:
        model: The splice model.
        genome: The reference sequence.
        alleles: One row per ALT allele, from `read_vcf`.
        max_distance: Sites up to this many bases from the REF allele are compared.
        executor: Scores batches of alleles.
        progress: Called with the numbers of submitted and of total alleles.

    Returns:
        The rows of `variant_effects` and of `variant_sites`.

    Raises:
        InputError: If no allele is on a contig of `genome`.
    """
    alleles = _locate_alleles(alleles, genome)
    scorable = alleles.filter(pl.col("status").is_null()).sort("ref_offset", maintain_order=True)
    ref_starts, margin = scorable["ref_offset"].to_numpy(), CONTEXT_RADIUS + max_distance
    ref_ends = ref_starts + scorable["ref"].str.len_bytes().to_numpy()
    padded_references = iter_padded_spans(genome, ref_starts, ref_ends, margin)
    rows = scorable.select(
        "allele", pl.col("ref", "alt").str.to_uppercase().cast(pl.Binary)
    ).iter_rows()
    mismatched_alleles: list[int] = []

    def iter_edits() -> Iterator[_Edit]:
        for submitted_count, (bases, (allele_index, ref, alt)) in enumerate(
            zip(padded_references, rows, strict=True)
        ):
            progress(submitted_count, scorable.height)
            if bases[margin:-margin].tobytes() == ref:
                yield _Edit(allele_index, bases, ref, alt)
            else:
                mismatched_alleles.append(allele_index)

    edits, shared = iter_edits(), (model, max_distance)
    batches = iter(lambda: list(islice(edits, _ALLELES_PER_PARTITION)), [])
    # The empty batch supplies the schema when no allele is scored.
    changes = pl.concat([_score_edits(shared, []), *executor.map(_score_edits, shared, batches)])
    progress(1, 1)
    final_status = (
        pl.when(pl.col("allele").is_in(mismatched_alleles))
        .then(pl.lit(AlleleStatus.REF_MISMATCH))
        .otherwise(pl.lit(AlleleStatus.SCORED))
    )
    alleles = alleles.with_columns(status=pl.coalesce("status", final_status))
    sites = alleles.join(changes, on="allele", maintain_order="left_right").with_columns(
        site_position=pl.col("position") + pl.col("distance")
    )
    return _add_largest_effects(alleles, changes), sites


def _locate_alleles(alleles: pl.DataFrame, genome: Genome) -> pl.DataFrame:
    """Add the index `allele`, the genome offset `ref_offset`, and a `status` if unscorable."""
    genome_contigs = genome.contigs["contig"]
    vcf_contigs = alleles["contig"].unique(maintain_order=True)
    alleles = alleles.with_columns(
        pl.col("contig").replace(match_contig_names(set(vcf_contigs), set(genome_contigs)))
    )
    if alleles.height and not alleles["contig"].is_in(genome_contigs.implode()).any():
        raise InputError(
            f"the variants are on {format_names(vcf_contigs)}, but the genome has "
            f"{format_names(genome_contigs)}"
        )
    is_supported = pl.all_horizontal(
        pl.col("ref", "alt").str.contains(f"(?i)^[ACGTN]{{1,{MAX_ALLELE_LENGTH}}}$")
    )
    is_supported &= ~pl.col("alt").str.contains("[Nn]")
    end_position = pl.col("position") + pl.col("ref").str.len_bytes() - 1
    status = (
        pl.when(pl.col("offset").is_null())
        .then(pl.lit(AlleleStatus.UNKNOWN_CONTIG))
        .when(~is_supported)
        .then(pl.lit(AlleleStatus.UNSUPPORTED))
        .when((pl.col("position") < 1) | (end_position > pl.col("length")))
        .then(pl.lit(AlleleStatus.REF_MISMATCH))
    )
    alleles = alleles.join(genome.contigs, on="contig", how="left", maintain_order="left")
    return alleles.with_columns(
        allele=pl.int_range(pl.len()),
        ref_offset=pl.col("offset") + pl.col("position") - 1,
        status=status,
    )


def _score_edits(shared: tuple[SpliceModel, int], edits: list[_Edit]) -> pl.DataFrame:
    """Return one row per allele and changed site, with the probabilities before and after.

    The reference and edited sequences of all `edits` are concatenated and scored in one call. A
    site's `distance` is from the variant's position, in reference coordinates.
    """
    model, max_distance = shared
    margin = CONTEXT_RADIUS + max_distance
    # The leading padding lets an empty batch be scored.
    sequences = [np.zeros(2 * CONTEXT_RADIUS, np.uint8)]
    distance_maps, allele_indices = [np.full(len(sequences[0]), _CONTEXT_ONLY)], []
    for allele_index, reference, ref, alt in edits:
        edited = np.concatenate(
            [reference[:margin], np.frombuffer(alt, np.uint8), reference[-margin:]]
        )
        for sequence, alignment in (
            (reference, np.arange(len(ref))),
            (edited, _align_alt_to_ref(ref, alt)),
        ):
            reported_distances = np.concatenate(
                [np.arange(-max_distance, 0), alignment, len(ref) + np.arange(max_distance)]
            )
            sequences.append(sequence)
            distance_maps.append(
                np.pad(reported_distances, CONTEXT_RADIUS, constant_values=_CONTEXT_ONLY)
            )
            allele_indices.append(allele_index)
    # These exclude the leading padding, so even indices are references and odd ones are edited.
    sequence_starts = np.cumsum([len(sequence) for sequence in sequences])
    distances, frames = np.concatenate(distance_maps), []
    for sites, positions, probabilities in score_sequence(model, np.concatenate(sequences)):
        is_reported = distances[positions] >= -max_distance
        positions, probabilities = positions[is_reported], probabilities[is_reported]
        sequence_indices = np.searchsorted(sequence_starts, positions, side="right") - 1
        columns = {
            "allele": np.array(allele_indices, np.int64)[sequence_indices],
            "distance": distances[positions],
            "ref_probability": probabilities * (sequence_indices % 2 == 0),
            "alt_probability": probabilities * (sequence_indices % 2 == 1),
        }
        frames.append(
            pl.DataFrame(columns).with_columns(
                kind=pl.lit(SPLICE_SITE_KINDS[sites.kind]), strand=pl.lit("+-"[sites.is_reverse])
            )
        )
    site_key, change = ["allele", "kind", "distance", "strand"], pl.col("change")
    rows = pl.concat(frames).group_by(site_key).max().sort(site_key)
    rows = rows.with_columns(change=pl.col("alt_probability") - pl.col("ref_probability"))
    is_extreme = (change == change.max().over("allele", "kind")) | (
        change == change.min().over("allele", "kind")
    )
    return rows.filter((change.abs() >= MIN_LISTED_CHANGE) | (is_extreme & (change != 0)))


def _align_alt_to_ref(ref: bytes, alt: bytes) -> Int64Array:
    """Return the index in `ref` of each base of `alt`; an insertion maps to the base before it."""
    suffix_length = 0
    while (
        suffix_length < min(len(ref), len(alt)) - (ref[0] == alt[0])
        and ref[-1 - suffix_length] == alt[-1 - suffix_length]
    ):
        suffix_length += 1
    prefix = np.minimum(np.arange(len(alt) - suffix_length), len(ref) - suffix_length - 1)
    return np.append(prefix, np.arange(len(ref) - suffix_length, len(ref)))


def _add_largest_effects(alleles: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Add each allele's largest gain and loss per site kind, their maximum, and its strand."""
    is_scored = pl.col("status") == AlleleStatus.SCORED
    for kind in SPLICE_SITE_KINDS:
        for effect, sign in ((f"{kind}_gain", 1), (f"{kind}_loss", -1)):
            magnitude = pl.col("change") * sign
            largest = (
                changes.filter(magnitude > 0, kind=kind)
                .sort(magnitude, descending=True, maintain_order=True)
                .unique("allele", keep="first")
                .select(
                    "allele",
                    magnitude.alias(effect),
                    pl.col("distance").alias(f"{effect}_distance"),
                )
            )
            alleles = alleles.join(largest, on="allele", how="left", maintain_order="left")
            alleles = alleles.with_columns(
                pl.when(is_scored).then(pl.col(effect).fill_null(0)).alias(effect)
            )
    largest = changes.sort(pl.col("change").abs(), descending=True, maintain_order=True).unique(
        "allele", keep="first"
    )
    alleles = alleles.join(
        largest["allele", "strand"], on="allele", how="left", maintain_order="left"
    )
    return alleles.with_columns(effect=pl.max_horizontal(EFFECT_COLUMNS))
