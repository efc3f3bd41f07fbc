"""The declaration of a kind's report. This module does not import the plotting libraries."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from annot.store.kinds import ObjectKind

if TYPE_CHECKING:
    from annot.report.content import CatalogEntry, ReportCatalog, Section

SectionBuilder = Callable[["ReportCatalog", "CatalogEntry"], "Section"]
ComparisonBuilder = Callable[["ReportCatalog", Sequence["CatalogEntry"]], "Section"]


@dataclass(frozen=True)
class ObjectNode:
    """An object in the dependency graph of a store or of a pipeline file.

    Attributes:
        kind: The object's kind.
        command_name: The command that creates it, such as `load expression`; None if unknown.
        sources: The kind of each object that it is computed from, by name.
    """

    kind: ObjectKind
    command_name: str | None
    sources: Mapping[str, ObjectKind]


@dataclass(frozen=True)
class Report:
    """How `annot report` shows the objects of one kind.

    Attributes:
        kind: The kind of object.
        load_section_builder: Imports and returns the function that builds an object's section.
        load_comparison_builder: The same for the section that compares several objects, if any.
        find_related_objects: Given an object's name and the dependency graph, returns the names
            of the objects that its section also shows, other than its sources. A refresh rewrites
            the page when one of them changes. The graph may lack the object's sources.
    """

    kind: ObjectKind
    load_section_builder: Callable[[], SectionBuilder]
    load_comparison_builder: Callable[[], ComparisonBuilder] | None = None
    find_related_objects: Callable[[str, Mapping[str, ObjectNode]], set[str]] | None = None
