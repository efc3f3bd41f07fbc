"""How figures label the classes and the positions of a sequence dataset."""

from dataclasses import dataclass, field
from typing import Self

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from annot.datasets.declarations import DATASET, SequenceSummary, SiteSummary
from annot.report import style
from annot.report.content import CatalogEntry
from annot.sequences.positional import SITE_KIND_BY_DINUCLEOTIDE, Anchor

_DINUCLEOTIDE_BY_SITE_KIND = {kind: bases for bases, kind in SITE_KIND_BY_DINUCLEOTIDE.items()}


@dataclass(frozen=True)
class WindowLayout:
    """The classes of a sequence dataset, and the site that its windows are aligned on.

    A shift is a position relative to that site. The defaults describe an unknown dataset.

    Attributes:
        class_names: The displayed name of each label, the positive class first.
        positive_label: The label of the positive class, if there are exactly two classes.
        site_kind: `donor`, `acceptor` or `tis`, if the sequences are windows around a site.
        site_position: The 1-based position of the site's first base in each window.
        max_length: The length of the longest sequence.
    """

    class_names: dict[str, str] = field(default_factory=dict)
    positive_label: str | None = None
    site_kind: str | None = None
    site_position: int | None = None
    max_length: int = 0

    @classmethod
    def from_dataset(cls, dataset: CatalogEntry) -> Self:
        """Return the layout of `dataset`, which must hold sequences."""
        summary = DATASET.get_summary(dataset)
        if isinstance(summary, SiteSummary):
            noun = "starts" if summary.site_kind == "tis" else f"{summary.site_kind}s"
            class_names = {"1": f"true {noun}", "0": f"false {noun}"}
            return cls(class_names, "1", summary.site_kind, summary.site, summary.longest)
        assert isinstance(summary, SequenceSummary)
        labels = sorted(summary.classes, key=lambda label: label != summary.positive_label)
        return cls(
            {label: label for label in labels},
            summary.positive_label if len(labels) == 2 else None,
            summary.site_kind,
            summary.site,
            summary.longest,
        )

    @property
    def labels(self) -> list[str]:
        """The class labels, the positive one first."""
        return list(self.class_names)

    @property
    def class_colors(self) -> dict[str, str]:
        """The colour of each label. The positive class is red, as in the heat maps."""
        if self.positive_label is None:
            return style.assign_colors(self.labels)
        return dict(zip(self.labels, (style.VERMILION, style.BLUE), strict=True))

    @property
    def dinucleotide(self) -> str | None:
        """The GT or AG of a splice site. Shifts do not count it, and the axis shows it at 0."""
        return _DINUCLEOTIDE_BY_SITE_KIND.get(self.site_kind or "")

    @property
    def anchor(self) -> Anchor | None:
        """The origin of the shifts, if the windows have a site."""
        if self.site_position and self.site_kind:
            return Anchor.from_site(self.site_position, self.site_kind)
        return None

    @property
    def axis_title(self) -> str:
        """The label of an axis of shifts."""
        if self.site_kind is None:
            return "Position"
        return f"Position relative to the {self.dinucleotide or 'start codon'} (nt)"

    def format_shift(self, shift: float) -> str:
        """Return the tick label of `shift`, with a sign if it is relative to a site."""
        if shift == 0:
            return self.dinucleotide or "0"
        return f"{shift:{'+' if self.site_kind else ''}.0f}".replace("-", "\N{MINUS SIGN}")

    def set_shift_ticks(self, axes: Axes, max_intervals: int = 10) -> None:
        """Label the x axis of `axes` with shifts, dividing it into up to `max_intervals` parts."""
        axes.xaxis.set_major_locator(
            MaxNLocator(max_intervals, integer=True, steps=[1, 2, 2.5, 5, 10], min_n_ticks=1)
        )
        axes.xaxis.set_major_formatter(FuncFormatter(lambda shift, _: self.format_shift(shift)))

    def draw_site_line(self, axes: Axes) -> None:
        """Draw a vertical line in `axes` at the site, if there is one."""
        if self.site_kind:
            axes.axvline(0, color=style.GREY, linewidth=0.5, linestyle=":", zorder=0)
