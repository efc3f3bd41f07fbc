"""The catalog that a report is built from, and the sections that it consists of."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from annot.errors import UsageError, format_names
from annot.report.declaration import Report

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

MAX_TABLE_ROWS = 20


def require_reportable_kind(
    name: str, kind_name: str, reports: Mapping[str, Report], dependent_names: Sequence[str] = ()
) -> None:
    """Check that an object is of a kind that has a report.

    Args:
        name: The object's name.
        kind_name: The name of its kind.
        reports: The declared reports, by kind name.
        dependent_names: Reportable objects computed from it, which the error suggests instead.

    Raises:
        UsageError: The kind has no report.
    """
    if kind_name in reports:
        return
    message = f"{name!r} is a {kind_name}, not a result; `annot show` describes it"
    if dependent_names:
        message += f". Report on an object computed from it: {format_names(dependent_names)}"
    raise UsageError(message)


class QueryResult(NamedTuple):
    """The text of a query, which the page shows, and the rows that it returned."""

    sql: str
    frame: "pl.DataFrame"


class QueryRunner(Protocol):
    """A function that runs the report queries on one snapshot of a store."""

    def __call__(self, query_name: str, /, **values: Any) -> QueryResult:
        """Run `sql/report/<query_name>.sql` with `values` in place of its placeholders."""


@dataclass(frozen=True)
class CatalogEntry:
    """A stored object, with the run that created it.

    Attributes:
        failure: Why the last refresh failed to recompute the object, if it did.
        summary_json: The decoded summary. `ObjectKind.get_summary` gives its typed form.
        run: The id of the run.
        inputs: The hash of each input of the run.
        version: The version of annot that created the object.
        finished: When the run finished, in UTC.
        source_runs: For each object that this one was computed from, its run id at that time.
        table_names: The tables in which the object has rows.
    """

    name: str
    kind_name: str
    stale: bool
    failure: str | None
    summary_json: dict[str, Any]
    run: str
    command: str
    parameters: dict[str, Any]
    seed: int | None
    inputs: dict[str, str]
    version: str
    finished: datetime
    source_runs: dict[str, str]
    table_names: list[str]

    def is_current_with(self, source: "CatalogEntry") -> bool:
        """Return whether this object was computed from the current version of `source`."""
        return self.source_runs[source.name] == source.run


class ReportCatalog:
    """The objects of a store and their dependencies, as a section builder sees them.

    Attributes:
        run_query: Runs one of the queries in `sql/report/`.
        entries: All stored objects by name, oldest first.
    """

    def __init__(self, run_query: QueryRunner) -> None:
        self.run_query = run_query
        self.entries: dict[str, CatalogEntry] = {}
        for row in run_query("catalog_entries").frame.iter_rows(named=True):
            row |= {key: json.loads(row[key]) for key in ("summary_json", "parameters", "inputs")}
            row["source_runs"] = dict(row["source_runs"])
            self.entries[row["name"]] = CatalogEntry(**row)

    def get_source(self, entry: CatalogEntry, parameter: str) -> CatalogEntry:
        """Return the object that `entry` names in `parameter`, such as `dataset`."""
        return self.entries[entry.parameters[parameter]]

    def list_dependents(self, source: CatalogEntry) -> list[CatalogEntry]:
        """Return the objects that were computed directly from `source`, oldest first."""
        return [entry for entry in self.entries.values() if source.name in entry.source_runs]

    def iter_lineage(self, names: Sequence[str]) -> Iterator[CatalogEntry]:
        """Yield the objects in `names` and all their direct and indirect sources, oldest first."""
        visited, frontier = set(), set(names)
        while frontier:
            visited |= frontier
            sources = {source for name in frontier for source in self.entries[name].source_runs}
            frontier = sources - visited
        return (entry for name, entry in self.entries.items() if name in visited)


class SummaryParagraph(NamedTuple):
    """A paragraph of the verdict at the top of the page.

    Attributes:
        lead: The opening sentence, shown in bold.
        text: The rest of the paragraph.
        remedy_arguments: The arguments of an `annot` command to suggest, if any.
        is_caution: Whether the paragraph is highlighted as a warning.
    """

    lead: str
    text: str = ""
    remedy_arguments: Sequence[str] = ()
    is_caution: bool = False

    @property
    def remedy_command(self) -> str:
        """The suggested command, quoted for a shell."""
        return shlex.join(["annot", *self.remedy_arguments])


@dataclass(frozen=True)
class ReportItem:
    """A figure or a table. The attributes are the parameters of `Section.add_item`."""

    object_name: str
    key: str
    title: str
    caption: str
    content: "Figure | pl.DataFrame"
    queries: Sequence[QueryResult]


@dataclass
class Section:
    """The part of a page that shows one object, or compares several.

    Attributes:
        name: The heading, which is normally the object's name.
        description: One sentence on what the object is.
        verdict: The paragraphs at the top of the page.
        items: The figures and tables, in order.
        notes: Sentences that explain why a figure is missing.
        referenced_names: Objects that the section shows besides the object and its sources. They
            are listed in the page's provenance.
    """

    name: str
    description: str
    verdict: list[SummaryParagraph] = field(default_factory=list)
    items: list[ReportItem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    referenced_names: list[str] = field(default_factory=list)

    def add_item(
        self,
        key: str,
        title: str,
        caption: str,
        content: "Figure | pl.DataFrame",
        *queries: QueryResult,
        object_name: str | None = None,
    ) -> None:
        """Append a figure or a table.

        Args:
            key: Identifies the item among those of one object, and is part of a figure's file name.
            title: The heading.
            caption: The text below the item.
            content: The figure or the table. A column name in snake case is shown as capitalised
                words, and any other name unchanged.
            *queries: Every query whose rows the item shows.
            object_name: The start of a figure's file name. By default, the section's name.
        """
        self.items.append(
            ReportItem(object_name or self.name, key, title, caption, content, queries)
        )
