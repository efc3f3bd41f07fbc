"""Sampling true and false splice sites as labelled windows.

The rules are in the section "Sites" of docs/splice-signatures.md.
"""

import zlib
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.errors import InputError
from annot.genome.intervals import Intervals, OffsetArray, isin_sorted
from annot.genome.sequence import Genome, GenomeSegment, reverse_complement, to_strings
from annot.parallel import Executor, ProgressCallback
from annot.parallel.seeds import create_rng
from annot.sequences.site_sampling import SampleSize, SiteRequest, resolve_sample_size
from annot.splicing.site_map import SiteMap, StrandMap

# The default sample sizes; the number of true sites is that of the published protocol.
DEFAULT_POSITIVE_COUNT = 3000
NEGATIVES_PER_POSITIVE = 6

# By kind and strand, a site's dinucleotide as it reads on the forward strand.
_DINUCLEOTIDES = {"donor": {"+": b"GT", "-": b"AC"}, "acceptor": {"+": b"AG", "-": b"CT"}}
_CANDIDATE_DTYPE = np.dtype(
    [("priority", np.uint64), ("offset", np.int64), ("is_reverse", np.bool_)]
)


@dataclass(frozen=True)
class _SamplingPlan:
    """The input that all genome segments share.

    Attributes:
        contig_ends: The offset after each contig's last base.
        contig_keys: A hash of the seed and each contig's name.
        reservoir_sizes: The number of candidates to retain, by label (`true` or `false`).
    """

    request: SiteRequest
    strands: dict[str, StrandMap]
    regions: Intervals
    contig_offsets: OffsetArray
    contig_ends: OffsetArray
    contig_keys: NDArray[np.uint64]
    reservoir_sizes: dict[str, int]


def sample_splice_sites(
    genome: Genome,
    site_map: SiteMap,
    request: SiteRequest,
    regions: Intervals,
    seed: int,
    executor: Executor,
    progress: ProgressCallback,
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Draw a uniform sample of true and of false sites, in one pass and in bounded memory.

    This is bottom-k sampling: each candidate's priority is a hash of the seed, its contig's name
    and its position, and the lowest priorities are retained. The contigs' order has no effect.

    Args:
        genome: The sequence.
        site_map: The annotated sites of the requested kind.
        request: The site kind, the flank and the sample sizes.
        regions: The offsets from which to sample.
        seed: Seeds the priorities.
        executor: Scans the genome's segments.
        progress: Called with the numbers of scanned and of total bases.

    Returns:
        The rows of `examples`, and the `site_counts` of the dataset's summary.

    Raises:
        InputError: If there are too few sites, or the sample exceeds the size limit.
    """
    plan = _create_plan(genome, site_map, request, regions, seed)
    counts: Counter[str] = Counter()
    reservoirs = {label: np.empty(0, _CANDIDATE_DTYPE) for label in plan.reservoir_sizes}
    genome_length = int(plan.contig_ends[-1])
    for candidates, segment_counts, segment_end in executor.map(
        _scan_segment, plan, genome.iter_segments(request.window_length)
    ):
        counts.update(segment_counts)
        for label, size in plan.reservoir_sizes.items():
            reservoirs[label] = _select_lowest_priorities(
                np.concatenate([reservoirs[label], candidates[label]]), size
            )
        progress(min(segment_end, genome_length), genome_length)
    counts["skipped_non_canonical"] = sum(
        int(regions.contains(np.setdiff1d(strand.annotated_sites, strand.true_sites)).sum())
        for strand in site_map.strands.values()
    )
    positive_count, negative_count = _resolve_sample_sizes(request, counts)
    samples = [
        _select_lowest_priorities(reservoirs["true"], positive_count),
        _select_lowest_priorities(reservoirs["false"], negative_count),
    ]
    labels = np.repeat([True, False], [positive_count, negative_count])
    return _build_examples(np.concatenate(samples), labels, genome, site_map, request), dict(counts)


def _create_plan(
    genome: Genome, site_map: SiteMap, request: SiteRequest, regions: Intervals, seed: int
) -> _SamplingPlan:
    """Size the reservoirs, and derive each contig's hash key from `seed`."""

    def get_max_size(requested: SampleSize, default: int) -> int:
        return request.max_example_count if requested == "all" else requested or default

    salt = create_rng(seed).integers(2**64, dtype=np.uint64)
    name_hashes = np.array(
        [zlib.crc32(name.encode()) for name in genome.contigs["contig"]], np.uint64
    )
    offsets = genome.contigs["offset"].to_numpy()
    true_site_count = sum(len(strand.true_sites) for strand in site_map.strands.values())
    positive_count = min(get_max_size(request.positives, DEFAULT_POSITIVE_COUNT), true_site_count)
    reservoir_sizes = {
        "true": positive_count,
        "false": get_max_size(request.negatives, NEGATIVES_PER_POSITIVE * positive_count),
    }
    ends = offsets + genome.contigs["length"].to_numpy()
    contig_keys = _hash_splitmix64(name_hashes ^ salt)
    return _SamplingPlan(
        request, site_map.strands, regions, offsets, ends, contig_keys, reservoir_sizes
    )


def _scan_segment(
    plan: _SamplingPlan, segment: GenomeSegment
) -> tuple[dict[str, NDArray], Counter[str], int]:
    """Return a segment's lowest-priority candidates by label, its site counts and its end."""
    request, bases = plan.request, segment.bases
    flank, window_length = request.flank, request.window_length
    first_bases, second_bases = bases[flank : -flank - 1], bases[flank + 1 : -flank]
    ambiguous_indices = np.flatnonzero(
        (bases != ord("A")) & (bases != ord("C")) & (bases != ord("G")) & (bases != ord("T"))
    )
    counts: Counter[str] = Counter()
    usable: dict[str, list[NDArray]] = {"true": [], "false": []}
    for strand, dinucleotide in _DINUCLEOTIDES[request.kind].items():
        strand_map = plan.strands[strand]
        window_indices = np.flatnonzero(
            (first_bases == dinucleotide[0]) & (second_bases == dinucleotide[1])
        )
        offsets = window_indices + segment.offset + _get_index_in_window(request, strand == "-")
        is_eligible = strand_map.gene_spans.contains(offsets) & plan.regions.contains(offsets)
        window_indices, offsets = window_indices[is_eligible], offsets[is_eligible]
        window_offsets = window_indices + segment.offset
        contigs = np.searchsorted(plan.contig_offsets, offsets, side="right") - 1
        contig_offsets = plan.contig_offsets[contigs]
        is_within_contig = (window_offsets >= contig_offsets) & (
            window_offsets + window_length <= plan.contig_ends[contigs]
        )
        is_unambiguous = np.searchsorted(ambiguous_indices, window_indices) == np.searchsorted(
            ambiguous_indices, window_indices + window_length
        )
        candidates = np.empty(len(offsets), _CANDIDATE_DTYPE)
        candidates["offset"], candidates["is_reverse"] = offsets, strand == "-"
        candidates["priority"] = _hash_splitmix64(
            plan.contig_keys[contigs] + (offsets - contig_offsets).view("u8")
        )
        label_masks = {
            "true": isin_sorted(offsets, strand_map.true_sites),
            "false": ~isin_sorted(offsets, strand_map.possible_sites),
        }
        for label, has_label in label_masks.items():
            counts[f"skipped_{label}_at_contig_ends"] += int((has_label & ~is_within_contig).sum())
            counts[f"skipped_{label}_with_n"] += int(
                (has_label & is_within_contig & ~is_unambiguous).sum()
            )
            is_usable = has_label & is_within_contig & is_unambiguous
            counts[f"available_{label}"] += int(is_usable.sum())
            usable[label].append(candidates[is_usable])
    reservoirs = {
        label: _select_lowest_priorities(np.concatenate(usable[label]), size)
        for label, size in plan.reservoir_sizes.items()
    }
    return reservoirs, counts, segment.offset + len(bases)


def _get_index_in_window(request: SiteRequest, is_reverse: bool | NDArray[np.bool_]) -> OffsetArray:
    """Return the forward-strand index, within a window, of the intron's terminal base."""
    return request.flank + np.not_equal(request.kind == "acceptor", is_reverse).astype(np.int64)


def _hash_splitmix64(values: NDArray) -> NDArray[np.uint64]:
    """Apply SplitMix64's output function, a bijection that decorrelates consecutive integers."""
    values = values * np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def _select_lowest_priorities(candidates: NDArray, count: int) -> NDArray:
    """Return the `count` candidates with the lowest priorities, in no particular order."""
    if len(candidates) <= count:
        return candidates
    return candidates[np.argpartition(candidates["priority"], count)[:count]]


def _resolve_sample_sizes(request: SiteRequest, counts: Counter[str]) -> tuple[int, int]:
    """Return the numbers of true and of false sites to draw, given the available `counts`."""

    def resolve_size(label: str, requested: SampleSize, default: int) -> int:
        available_count = counts[f"available_{label}"]
        if not available_count:
            reason = _describe_skipped_sites(label, counts)
            raise InputError(f"found no usable {label} {request.kind} site: {reason}")
        if requested is None:
            return min(default, available_count)
        return resolve_sample_size(requested, available_count, label)

    positive_count = resolve_size("true", request.positives, DEFAULT_POSITIVE_COUNT)
    negative_count = resolve_size(
        "false", request.negatives, NEGATIVES_PER_POSITIVE * positive_count
    )
    if positive_count + negative_count > request.max_example_count:
        raise InputError(
            f"{positive_count + negative_count:,} examples are over the limit of "
            f"{request.max_example_count:,} for a flank of {request.flank}; request fewer"
        )
    return positive_count, negative_count


def _describe_skipped_sites(label: str, counts: Counter[str]) -> str:
    """Explain why no site with `label` is usable."""
    reasons = {
        f"skipped_{label}_at_contig_ends": "too near a contig end",
        f"skipped_{label}_with_n": "with N in the window",
        "skipped_non_canonical": "of introns that are not GT-AG",
    }
    skipped = [f"{counts[key]:,} {reason}" for key, reason in reasons.items() if counts[key]]
    return f"skipped {', '.join(skipped)}" if skipped else "the region or genome contains none"


def _build_examples(
    candidates: NDArray,
    labels: NDArray[np.bool_],
    genome: Genome,
    site_map: SiteMap,
    request: SiteRequest,
) -> pl.DataFrame:
    """Return each sampled candidate's coordinates, label, window and locus."""
    offsets, is_reverse = candidates["offset"].copy(), candidates["is_reverse"].copy()
    window_offsets = offsets - _get_index_in_window(request, is_reverse)
    windows = genome.read_windows(window_offsets, request.window_length)
    windows[is_reverse] = reverse_complement(windows[is_reverse])
    contigs = genome.contigs[genome.get_contig_indices(offsets)]
    contig_origin = pl.col("offset") - 1

    def to_positions(genome_offsets: OffsetArray) -> pl.Expr:
        return pl.lit(pl.Series(genome_offsets)) - contig_origin

    locus_indices = site_map.loci.find_preceding_indices(offsets)
    return contigs.select(
        "contig",
        position=to_positions(offsets),
        strand=pl.when(pl.Series(is_reverse)).then(pl.lit("-")).otherwise(pl.lit("+")),
        start_pos=to_positions(window_offsets),
        end_pos=to_positions(window_offsets + request.window_length - 1),
        positive=pl.Series(labels),
        sequence=to_strings(windows),
        group_id=pl.format(
            "{}:{}-{}",
            "contig",
            to_positions(site_map.loci.starts[locus_indices]),
            to_positions(site_map.loci.ends[locus_indices]),
        ),
    )
