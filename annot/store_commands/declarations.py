"""The commands that apply to stored objects of any kind, or to the whole store."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annot.commands import (
    Command,
    CommandContext,
    ObjectKind,
    Subject,
    WriteCommand,
    declare_argument,
    declare_option,
)
from annot.commands.subjects import Registry
from annot.errors import StoreError, UsageError, format_names
from annot.io.results import format_frame
from annot.report.declaration import ObjectNode
from annot.report.file_names import make_page_file_name

if TYPE_CHECKING:
    import polars as pl

DEFAULT_GRACE_HOURS = 24.0
FIGURE_FORMATS = ("svg", "png")
MAX_REPORT_OBJECTS = 12


@dataclass(frozen=True, kw_only=True)
class WriteReport(WriteCommand[Path]):
    """Write one HTML page with the verdict, figures, provenance and SQL, and print its path."""

    command_name = "report"
    example = "acc --figures figures"
    algorithm_version = 1

    names: Sequence[str] = declare_argument(
        "The results to show. Several signatures are also compared.", "NAME...", is_reference=True
    )
    output: Path | None = declare_option(None, "The page. Default: NAME.report.html.")
    figures: Path | None = declare_option(None, "Also save each figure in this directory.", "DIR")
    figure_format: str | None = declare_option(
        None, "The format of the saved figures. Default: svg.", choices=FIGURE_FORMATS
    )

    @classmethod
    def get_step_defaults(cls, step_name: str) -> dict[str, Any]:
        """Show the object `step_name`, in a page that is named after the step."""
        return {"names": step_name, "output": make_page_file_name([step_name])}

    def validate(self) -> None:
        """Also check the number of objects and the output paths."""
        super().validate()
        if (object_count := len(set(self.names))) > MAX_REPORT_OBJECTS:
            raise UsageError(
                f"a report shows up to {MAX_REPORT_OBJECTS} objects, not {object_count:,}"
            )
        page, figures = self.output, self.figures
        if page is not None and (page.suffix.lower() not in (".html", ".htm") or page.is_dir()):
            raise UsageError(f"--output must be a file that ends in .html, not {str(page)!r}")
        if figures is not None and figures.exists() and not figures.is_dir():
            raise UsageError(f"--figures must be a directory, and {figures} is a file")
        if self.figure_format is not None and figures is None:
            raise UsageError("--figure-format has no effect without --figures")

    def validate_source_kinds(self, kinds: Mapping[str, ObjectKind], registry: Registry) -> None:
        """Check that the kind of each object has a report."""
        from annot.report.content import require_reportable_kind

        for name in self.names:
            require_reportable_kind(name, kinds[name].name, registry.reports)

    def list_dependencies(self, nodes: Mapping[str, ObjectNode], registry: Registry) -> list[str]:
        """Add the related objects that the page shows, such as a signature's evaluations."""
        related_names: set[str] = set()
        for name in self.names:
            for report in registry.reports.values():
                # An object that `nodes` lacks could be of any kind.
                node = nodes.get(name, ObjectNode(report.kind, None, {}))
                if report.find_related_objects and node.kind is report.kind:
                    related_names |= report.find_related_objects(name, {**nodes, name: node})
        return [*self.names, *(name for name in nodes if name in related_names)]

    def run(self, context: CommandContext) -> Path:
        """Return the path of the page."""
        from annot.store_commands.reports import write_report

        return write_report(self, context)

    def format_result(self, result: Path, context: CommandContext) -> Iterable[str]:
        """Return the path of the page."""
        return [f"{result}\n"]


@dataclass(frozen=True, kw_only=True)
class Export(WriteCommand[None]):
    """Write a stored object to a file."""

    command_name = "export"
    example = "better corrected.gff3"
    algorithm_version = 1

    name: str = declare_argument("The object to export.", "NAME", is_reference=True)
    file: Path = declare_argument("The output file, which may end in .gz; `-` is standard output.")
    format: str | None = declare_option(
        None,
        "tsv, csv, json or parquet; for starts, also gff3 or proteins (.faa); for a scan, bed, "
        "gff3, bedgraph, bigwig or spsc; for an audit, bed or gff3; for variants, vcf. Default: "
        "the file's suffix.",
        "FORMAT",
    )

    def validate_source_kinds(self, kinds: Mapping[str, ObjectKind], registry: Registry) -> None:
        """Check that the object's kind can be written in the format."""
        from annot.store_commands.exports import resolve_export_format

        resolve_export_format(self, kinds[self.name])

    def run(self, context: CommandContext) -> None:
        """Write the file."""
        from annot.store_commands.exports import export_object

        export_object(self, context)


@dataclass(frozen=True, kw_only=True)
class ListObjects(Command["pl.DataFrame"]):
    """List the objects in the store."""

    command_name = "list"
    example = ""

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return one row for each object."""
        from annot.store_commands.inventory import list_objects

        return list_objects(context.layout)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the table of objects."""
        return format_frame(result)


@dataclass(frozen=True, kw_only=True)
class Show(Command["pl.DataFrame"]):
    """Show the summary and the provenance of a stored object."""

    command_name = "show"
    example = "acc"

    name: str = declare_argument("The object.", "NAME", is_reference=True)

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return rows of `field` and `value`."""
        from annot.store_commands.inventory import describe_object

        return describe_object(context.layout, self.name)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterable[str]:
        """Return the table of fields."""
        return format_frame(result)


@dataclass(frozen=True, kw_only=True)
class Drop(Command["pl.DataFrame"]):
    """Remove stored objects, with their history."""

    command_name = "drop"
    example = "acc acceptors"

    names: Sequence[str] = declare_argument(
        "Objects that no remaining object depends on.", "NAME", is_reference=True
    )

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the remaining objects."""
        from annot.store_commands.inventory import drop_and_list_objects

        return drop_and_list_objects(self, context)


@dataclass(frozen=True, kw_only=True)
class Check(Command["pl.DataFrame"]):
    """Verify every stored file against its checksum."""

    command_name = "check"
    example = ""

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return one row for each problem."""
        from annot.store_commands.maintenance import check_store

        return check_store(context.layout)

    def format_result(self, result: pl.DataFrame, context: CommandContext) -> Iterator[str]:
        """Yield the table of any problems, then raise `StoreError` to set the exit code."""
        if result.height:
            yield from format_frame(result)
            names = result["name"].drop_nulls().unique(maintain_order=True)
            raise StoreError(f"restore these files, or recompute or drop {format_names(names)}")


@dataclass(frozen=True, kw_only=True)
class CollectGarbage(Command["pl.DataFrame"]):
    """Remove the files that the store no longer refers to."""

    command_name = "gc"
    example = "--grace-hours 1"

    grace_hours: float = declare_option(
        DEFAULT_GRACE_HOURS,
        "Keep the files that were in use within this time, since a reader may still need them.",
        "HOURS",
        bounds=(0, math.inf),
    )

    def run(self, context: CommandContext) -> pl.DataFrame:
        """Return the path and the size of each removed file."""
        from annot.store_commands.maintenance import collect_garbage

        return collect_garbage(context.layout, self.grace_hours)


STORE_COMMANDS = Subject(
    commands=[WriteReport, Export, ListObjects, Show, Drop, Check, CollectGarbage]
)
