"""The options of `annot sites`, shared by the samplers of splice sites and of gene starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

from annot.errors import InputError, UsageError, require_integer

# The splice model identifies a kind by its index in this tuple.
SPLICE_SITE_KINDS = ("donor", "acceptor")
# Translation initiation site.
START_SITE_KIND = "tis"
SITE_KINDS = (*SPLICE_SITE_KINDS, START_SITE_KIND)

MIN_FLANK, MAX_FLANK = 3, 1000
# The limit on examples times window length, which gives about 2 GB of feature bits.
MAX_WINDOW_BASES = 800_000_000

_DEFAULT_SPLICE_FLANK, _DEFAULT_START_FLANK = 50, 100

# None selects the default of the site kind.
SampleSize = int | Literal["all"] | None


@dataclass(frozen=True)
class SiteRequest:
    """Which sites to sample. The field names are keys of `runs.parameters`.

    Attributes:
        kind: One of `SITE_KINDS`.
        flank: The number of bases on each side of the GT or AG, or of the start codon's 5' edge.
        positives: The number of true sites.
        negatives: The number of false sites.
        genetic_code: The NCBI translation table, for gene starts only.
        start_codons: The codons of candidate starts, for gene starts only.
    """

    kind: str
    flank: int
    positives: SampleSize
    negatives: SampleSize
    genetic_code: int | None = None
    start_codons: str | Sequence[str] | None = None

    @classmethod
    def from_options(
        cls,
        kind: str,
        flank: int | None,
        positives: SampleSize,
        negatives: SampleSize,
        genetic_code: int | None,
        start_codons: str | Sequence[str] | None,
    ) -> Self:
        """Create a request from its attributes; a `flank` of None selects the kind's default."""
        if flank is None:
            flank = _DEFAULT_START_FLANK if kind == START_SITE_KIND else _DEFAULT_SPLICE_FLANK
        return cls(kind, flank, positives, negatives, genetic_code, start_codons)

    def __post_init__(self) -> None:
        if not self.is_gene_start and (self.genetic_code, self.start_codons) != (None, None):
            raise UsageError("--genetic-code and --start-codons are for --kind tis")
        require_integer("flank", self.flank, MIN_FLANK, MAX_FLANK)
        for name, size in (("positives", self.positives), ("negatives", self.negatives)):
            if size not in (None, "all"):
                require_integer(name, size, 1, self.max_example_count)

    @property
    def is_gene_start(self) -> bool:
        """Whether the sites are gene starts rather than splice sites."""
        return self.kind == START_SITE_KIND

    @property
    def window_length(self) -> int:
        """The number of bases in an example: both flanks, and a splice site's dinucleotide."""
        return 2 * self.flank + (0 if self.is_gene_start else 2)

    @property
    def max_example_count(self) -> int:
        """The number of windows that fit in `MAX_WINDOW_BASES`."""
        return MAX_WINDOW_BASES // self.window_length


def resolve_sample_size(requested: int | Literal["all"], available_count: int, label: str) -> int:
    """Return the number of sites to draw.

    Args:
        requested: The value of `--positives` or `--negatives`.
        available_count: The number of usable sites.
        label: `true` or `false`, for the error message.

    Raises:
        InputError: If more sites are requested than are available.
    """
    if requested != "all" and requested > available_count:
        raise InputError(
            f"requested {requested:,} {label} sites, but only {available_count:,} are available; "
            "request fewer, or `all`"
        )
    return available_count if requested == "all" else requested
