"""Sets of intervals of genome offsets, and the parser of `contig:start-end` regions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from annot.errors import InputError, UsageError, format_names
from annot.genome.sequence import Genome

# 0-based indices in a concatenated sequence.
OffsetArray = NDArray[np.int64]

_POSITION_PATTERN = r"\d{1,20}|\d{1,3}(,\d{3}){1,5}"
_REGION_WITH_RANGE = re.compile(
    f"(?P<contig>.+):(?P<start>{_POSITION_PATTERN})-(?P<end>{_POSITION_PATTERN})"
)


@dataclass(frozen=True)
class Intervals:
    """Sorted, disjoint, closed intervals.

    Attributes:
        starts: The first offset of each interval.
        ends: The last offset of each interval, inclusive.
    """

    starts: OffsetArray
    ends: OffsetArray

    @classmethod
    def from_overlapping(
        cls, starts: OffsetArray, ends: OffsetArray, merge_distance: int = 0
    ) -> "Intervals":
        """Build the union of closed intervals that may overlap and be in any order.

        Args:
            starts: The first offset of each interval.
            ends: The last offset of each interval, inclusive.
            merge_distance: The maximum distance from an end to the next start at which intervals
                are merged. 1 also merges adjacent intervals.
        """
        order = np.argsort(starts)
        starts, max_ends = starts[order], np.maximum.accumulate(ends[order])
        starts_interval = np.ones(len(starts), bool)
        starts_interval[1:] = starts[1:] > max_ends[:-1] + merge_distance
        return cls(starts[starts_interval], max_ends[np.roll(starts_interval, -1)])

    def find_preceding_indices(self, offsets: OffsetArray) -> OffsetArray:
        """Return the index of the last interval starting at or before each of `offsets`, or -1."""
        return np.searchsorted(self.starts, offsets, side="right") - 1

    def contains(self, offsets: OffsetArray) -> NDArray[np.bool_]:
        """Return whether each of `offsets` lies in an interval."""
        return self.find_preceding_indices(offsets) == np.searchsorted(self.ends, offsets)

    def overlaps(self, other: "Intervals") -> NDArray[np.bool_]:
        """Return whether each interval of `other` overlaps any of these intervals."""
        return self.find_preceding_indices(other.ends) >= np.searchsorted(self.ends, other.starts)

    def complement(self, max_offset: int) -> "Intervals":
        """Return the offsets from 0 to `max_offset` inclusive that lie in no interval."""
        starts, ends = np.append(0, self.ends + 1), np.append(self.starts - 1, max_offset)
        return Intervals(starts[starts <= ends], ends[starts <= ends])

    def intersection(self, other: "Intervals") -> "Intervals":
        """Return the offsets that lie both in these intervals and in `other`."""
        breakpoints = np.unique(
            np.concatenate([self.starts, self.ends + 1, other.starts, other.ends + 1])
        )
        is_in_both = self.contains(breakpoints[:-1]) & other.contains(breakpoints[:-1])
        return Intervals(breakpoints[:-1][is_in_both], breakpoints[1:][is_in_both] - 1)


def isin_sorted(offsets: OffsetArray, sorted_values: OffsetArray) -> NDArray[np.bool_]:
    """Return `np.isin(offsets, sorted_values)` by binary search.

    `sorted_values` must be strictly increasing: a repeated value is reported as absent.
    """
    return Intervals(sorted_values, sorted_values).contains(offsets)


def parse_regions(regions: Sequence[str], genome: Genome) -> Intervals:
    """Return the union of regions as genome offsets, or the entire genome if there are none.

    Args:
        regions: Each is `contig` or `contig:start-end`, with 1-based inclusive positions. An end
            beyond the contig is clipped.
        genome: Gives the contigs.

    Raises:
        UsageError: A region is malformed.
        InputError: A region names an unknown contig, or starts beyond its contig.
    """
    contigs = genome.contigs
    if not regions:
        return Intervals(np.array([0]), np.array([contigs["length"].sum() - 1]))
    bounds = np.array([_parse_region(region, contigs) for region in regions])
    return Intervals.from_overlapping(bounds[:, 0], bounds[:, 1])


def _parse_region(region: str, contigs: pl.DataFrame) -> tuple[int, int]:
    """Return the first and the last genome offset of `region`."""
    names = contigs["contig"]
    # A contig name can itself have the form `name:start-end`.
    match = None if region in names else _REGION_WITH_RANGE.fullmatch(region)
    name = match["contig"] if match else region
    if name not in names:
        if region.rpartition(":")[0] in names:
            raise UsageError(f"a region is `contig` or `contig:start-end`, not {region!r}")
        raise InputError(f"the genome has no sequence named {name!r}; it has {format_names(names)}")
    length, offset = contigs.filter(names == name).select("length", "offset").row(0)
    start, end = (
        (int(match[group].replace(",", "")) for group in ("start", "end")) if match else (1, length)
    )
    if not 1 <= start <= end:
        raise UsageError(f"region {region!r}: the start must be at least 1 and at most the end")
    if start > length:
        raise InputError(f"region {region!r} begins past the end of {name!r}, at {length:,}")
    return offset + start - 1, offset + min(end, length) - 1
