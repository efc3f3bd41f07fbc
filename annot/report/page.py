"""Rendering the sections of stored objects as one self-contained HTML page."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined

from annot.report.content import (
    CatalogEntry,
    QueryRunner,
    ReportCatalog,
    ReportItem,
    Section,
    SummaryParagraph,
    require_reportable_kind,
)
from annot.report.declaration import Report
from annot.report.file_names import make_figure_file_name
from annot.report.style import render_figure, use_report_style
from annot.version import __version__


@dataclass(frozen=True)
class _RenderedItem:
    """An item with its label, such as `Figure 2`, and for a figure its `<svg>` element."""

    item: ReportItem
    label: str
    svg: str | None

    @property
    def html_id(self) -> str:
        return self.label.lower().replace(" ", "-")


def render_report(
    names: Sequence[str],
    run_query: QueryRunner,
    file_format: str | None,
    reports: Mapping[str, Report],
) -> tuple[str, dict[str, bytes]]:
    """Render the report on some stored objects.

    Args:
        names: The objects, in the order of their sections.
        run_query: Runs the report queries on the store.
        file_format: `svg` or `png` to also get each figure as a file, or None.
        reports: The declared reports, by kind name.

    Returns:
        The HTML page, and the content of each figure file by its name.

    Raises:
        UsageError: An object is of a kind that has no report.
    """
    catalog = ReportCatalog(run_query)
    entries = [catalog.entries[name] for name in names]
    for entry in entries:
        dependents = catalog.list_dependents(entry)
        reportable = [dependent.name for dependent in dependents if dependent.kind_name in reports]
        require_reportable_kind(entry.name, entry.kind_name, reports, reportable)
    figure_numbers, table_numbers, figure_files = count(1), count(1), {}

    def render_item(item: ReportItem) -> _RenderedItem:
        if isinstance(item.content, pl.DataFrame):
            return _RenderedItem(item, f"Table {next(table_numbers)}", None)
        svg = render_figure(item.content, "svg")
        if file_format is not None:
            image = svg if file_format == "svg" else render_figure(item.content, file_format)
            figure_files[make_figure_file_name(item.object_name, item.key, file_format)] = image
        svg_element = svg[svg.index(b"<svg") :].decode()
        return _RenderedItem(item, f"Figure {next(figure_numbers)}", svg_element)

    with use_report_style():
        sections = [_build_section(catalog, entry, reports[entry.kind_name]) for entry in entries]
        sections = [*_build_comparison_sections(catalog, entries, reports), *sections]
        rendered_sections = [
            (section, list(map(render_item, section.items))) for section in sections
        ]
    shown_names = [*names, *(name for section in sections for name in section.referenced_names)]
    lineage = list(catalog.iter_lineage(shown_names))
    return _render_template(names=names, sections=rendered_sections, lineage=lineage), figure_files


def _build_section(catalog: ReportCatalog, entry: CatalogEntry, report: Report) -> Section:
    """Build the section of `entry`, headed by a warning if the object is stale."""
    section = report.load_section_builder()(catalog, entry)
    if entry.stale:
        cause = "One of its sources has changed since it was computed."
        lineage = catalog.iter_lineage([entry.name])
        if failed := [ancestor for ancestor in lineage if ancestor.failure is not None]:
            failed_name = "it" if failed[0] is entry else failed[0].name
            cause = f"The last refresh failed to recompute {failed_name} ({failed[0].failure})."
        text = (
            f"{cause} This page shows the earlier result; run annot {entry.command} again, or "
            "annot refresh."
        )
        section.verdict.insert(0, SummaryParagraph("Stale.", text, is_caution=True))
    return section


def _build_comparison_sections(
    catalog: ReportCatalog, entries: Sequence[CatalogEntry], reports: Mapping[str, Report]
) -> Iterator[Section]:
    """Yield a section for each kind that declares a comparison and has several `entries`."""
    for report in reports.values():
        entries_of_kind = [entry for entry in entries if report.kind.matches(entry)]
        if report.load_comparison_builder is not None and len(entries_of_kind) > 1:
            yield report.load_comparison_builder()(catalog, entries_of_kind)


def _render_template(**variables: Any) -> str:
    environment = Environment(
        loader=PackageLoader("annot.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "format_rows": _format_rows,
        "format_heading": _format_heading,
        "format_options": _format_options,
    }
    return environment.get_template("page.html").render(version=__version__, **variables)


def _format_heading(column_name: str) -> str:
    """Turn a snake-case name into words. Any other name may hold a user's label, and is kept."""
    is_snake_case = column_name.isidentifier() and column_name.islower()
    return column_name.replace("_", " ").capitalize() if is_snake_case else column_name


def _format_rows(table: pl.DataFrame) -> Iterator[tuple[str, ...]]:
    return zip(*map(_format_column, table), strict=True)


def _format_column(column: pl.Series) -> list[str]:
    """Return the text of each cell. All numbers share one format, chosen by the largest."""
    format_spec = ",d" if column.dtype.is_integer() else ""
    if column.dtype == pl.Boolean:
        column = column.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
    elif column.dtype.is_float():
        max_value = column.drop_nulls().abs().to_numpy().max(initial=0)
        format_spec = ",.0f" if max_value >= 1000 else ".1e" if 0 < max_value < 0.01 else ".3f"
    return ["" if value is None else format(value, format_spec) for value in column]


def _format_options(entry: CatalogEntry) -> str:
    """Return the parameters and the seed of the run as `key = value` pairs, without empty ones."""
    options = {**entry.parameters, "seed": entry.seed}
    return "; ".join(
        f"{key} = {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in options.items()
        if value not in (None, [])
    )
